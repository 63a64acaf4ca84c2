name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 45
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$PWD" && bash .ci/run

  macos:
    runs-on: macos-15 # arm64
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: make deps all
      - name: Apple's compiler builds every golden file
        run: |
          build() {
            for file in tests/golden/*."$1".metal; do
              echo "$file"
              xcrun -sdk macosx metal -std="$2" -fno-fast-math "$file" -o "$RUNNER_TEMP/k.metallib"
            done
          }
          build metal-apple7 metal3.1
          build metal-mac2 metal3.0
      - name: Every op and type on the GPU
        run: build/mslgen devices && build/mslgen selftest --device metal
      - name: The tests, where NVRTC and hiprtc are skips
        run: env -u CI make test test-slow
