// Installs from the source archive and from a clone, then builds and runs the examples against
// that install, outside the checkout. Where a GPU is missing, the doubles stand in for it.
#include "tests/support/command.h"

#include <stdlib.h>
#include <string.h>

// The tests go in order, and share one scratch folder.
#define INSTALLED                                                                                  \
    "set -e; prefix=\"$PWD/my prefix\"; PATH=\"$prefix/bin:$PATH\"\n"                              \
    "export PKG_CONFIG_PATH=\"$prefix/lib/pkgconfig\" CMAKE_PREFIX_PATH=\"$prefix\"\n"
#define MAKE "make -s -j2 BUILD=build CFLAGS=-O0 "
#define CMAKE(name, options)                                                                       \
    "cmake -S 'my examples/" name "' -B " name " " options " > log\n"                              \
    "cmake --build " name " > log\n"
#ifdef __APPLE__
#define METAL ""
#else
#define METAL "-DMETAL_LIBRARIES=\"$PWD/libmetal.so\" " // CMake links it by name
#endif

static void require_tools(void) {
    if (shell(NULL, "command -v cmake && command -v pkg-config && command -v git") != 0)
        skip_without("cmake, pkg-config and git");
}

static void require_metal(void) {
    require_tools();
    mslgen_device_close(open_or_skip("sim:metal:apple7"));
    expect_success("ln -sf \"$BUILT/tests/doubles/metal.so\" libmetal.so");
}

static void test_install_from_the_archive(void **state) {
    (void)state;
    expect_success("make -s -C \"$ROOT\" dist BUILD=\"$BUILT\"\n"
                   "tar -xzf \"$BUILT/mslgen-" MSLGEN_VERSION ".tar.gz\"\n"
                   "mv mslgen-" MSLGEN_VERSION " archive; test ! -e archive/build\n" MAKE
                   "-C archive install PREFIX=\"$PWD/my prefix\"\n"
                   "cp -R archive/examples 'my examples'; mv archive moved");
    expect_script(0, "=" MSLGEN_VERSION "\n", INSTALLED "pkg-config --modversion mslgen");
    expect_script(0, "mslgen " MSLGEN_VERSION, "cat 'my prefix/share/man/man1/mslgen.1'");
    // An unpacked archive makes the same archive.
    expect_success(MAKE "-C moved dist; tar -tzf moved/build/*.tar.gz | sort > again\n"
                        "tar -tzf \"$BUILT/mslgen-" MSLGEN_VERSION
                        ".tar.gz\" | sort | cmp - again");
}

// A script plays Apple's tar, which has other options for the owner.
static void test_the_archive_with_apples_tar(void **state) {
    (void)state;
    write_string("tar", "#!/bin/sh\n"
                        "case \"$*\" in\n"
                        "    --version) exec echo bsdtar 3.5.3 - libarchive 3.5.3 ;;\n"
                        "    *--owner* | *--group*) exit 1 ;;\n"
                        "esac\n"
                        "PATH=${PATH#*:}\n"
                        "tar --version | grep -q bsdtar ||\n"
                        "    set -- $(echo \"$*\" | sed 's/--uid/--owner/; s/--gid/--group/')\n"
                        "exec tar \"$@\"\n");
    expect_script(0, "/Makefile\n",
                  "set -e; mkdir apple; mv tar apple; chmod +x apple/tar\n"
                  "PATH=$PWD/apple:$PATH make -s -C moved dist BUILD=../apple\n"
                  "tar -tzf apple/*.tar.gz");
}

static void test_staging_and_uninstalling(void **state) {
    (void)state;
#define STAGED "DESTDIR=\"$PWD/it's staged\" 'PREFIX=/opt/a&b c' LIBDIR=lib64"
    expect_script(0, "=prefix=/opt/a&b\\ c\n",
                  MAKE "-C moved install " STAGED " > log; head -1 it*/opt/*/lib64/pkgconfig/*");
    expect_script(0, "=it's staged/opt/a&b c/bin/other\n",
                  "touch \"it's staged/opt/a&b c/bin/other\"\n" MAKE "-C moved uninstall " STAGED
                  " && find it* ! -type d");
}

// Swift imports C through clang's modules, as Objective-C does.
static void test_the_module_map(void **state) {
    (void)state;
    if (shell(NULL, "command -v clang") != 0)
        skip_without("clang");
    write_string("import.m", "@import mslgen;\nint puts(const char *);\n"
                             "int main(void) { return puts(mslgen_version()) < 0; }\n");
#define IMPORT(prefix, flags)                                                                      \
    "set -e; clang -fmodules -fmodules-cache-path=modules -Werror -I '" prefix "/include' " flags  \
    " -c import.m\n"                                                                               \
    "clang import.o '" prefix "/lib/libmslgen.a' -L '" prefix "/lib' -lm -ldl -lpthread -o app\n"  \
    "./app"
    expect_script(0, "=" MSLGEN_VERSION "\n", IMPORT("my prefix", ""));

    // Another package's map is neither replaced nor removed.
    expect_success(
        "mkdir -p taken/include; echo 'module other {}' > taken/include/module.modulemap\n" MAKE
        "-C moved install PREFIX=../taken");
    expect_script(1, "module 'mslgen' not found", IMPORT("taken", ""));
    expect_script(0, "=" MSLGEN_VERSION "\n",
                  IMPORT("taken", "-fmodule-map-file=taken/include/mslgen.modulemap"));
    expect_script(0, "=module other {}\n",
                  MAKE "-C moved uninstall PREFIX=../taken && cat taken/include/*");
}

// A build for this system, in which the files that ask are told that it is iOS.
static void test_what_ios_lacks_is_an_error(void **state) {
    (void)state;
    expect_success("cd moved; cp -Rp build build-ios\n"
                   "changed=$(grep -rl ON_IOS api verify runtime | sed -n '/c$/s/^/-W /p')\n" MAKE
                   "$changed BUILD=build-ios CPPFLAGS=-DON_IOS=1; mv build-ios ../ios");
#define ON_IOS(device)                                                                             \
    "unset MSLGEN_HIPRTC MSLGEN_HIP_RUNTIME\n"                                                     \
    "ios/mslgen run -e 'y = x + 1' x=i32:41 --device " device " || exit 1"
    expect_script(0, "42", ON_IOS("cpu"));
    expect_script(1, "starts a compiler, which iOS forbids", ON_IOS("sim:metal"));
    if (shell(NULL, "mslgen devices | grep -q '^hip'") != 0)
        expect_script(1, "iOS does not have", ON_IOS("hip"));
}

static void test_jit_and_golden_examples(void **state) {
    (void)state;
    require_tools();
    expect_script(0, ": 0 wrong\n",
                  INSTALLED "make -s -C 'my examples/jit'; 'my examples/jit/jit'");
    expect_script(0, "=100 steps on cpu: 0 wrong\n", INSTALLED CMAKE("jit", "") "jit/jit cpu");
    require_metal();
    expect_script(0, "golden files that match: 2", INSTALLED "make -C 'my examples/golden-ci'");
}

static void test_metal_examples(void **state) {
    (void)state;
    require_metal();
    expect_script(0, "=blend_packs: 0 wrong\nblend_tiled: 0 wrong\n",
                  INSTALLED CMAKE("build-time", METAL) "build-time/blend_metal");
    expect_success("nm -u build-time/blend_metal > symbols; ! grep mslgen symbols");
    expect_script(0,
                  "=hypot on the app's own MTLBuffer: 0 wrong\n"
                  "hypot in the app's own encoder: 0 wrong\n",
                  INSTALLED CMAKE("metal-host", METAL) //
                  "[ $(uname) = Darwin ] || export MSLGEN_METAL_LIBRARY=\"$PWD/libmetal.so\"\n"
                  "metal-host/metal_host");
    // A change to the kernel is built again, and the example's check can fail.
    expect_script(1, "blend_packs: 9999 wrong",
                  "cd 'my examples/build-time'; sed 's/(b - a)/b/' blend.kern > new\n"
                  "cat new > blend.kern; cd ../..\n"
                  "cmake --build build-time > log && build-time/blend_metal");
}

// The double takes the launches as the driver would, and runs nothing.
static void test_the_cuda_example_over_the_double(void **state) {
    (void)state;
    require_metal();
    expect_script(1, "=blend_packs: 10000 wrong\nblend_tiled: 10000 wrong\n",
                  INSTALLED
                  "cp -R moved/examples/build-time double; cd double\n"
                  "make -s CUDA_LIBRARIES=\"'$BUILT/tests/doubles/gpu.so'\"; ./blend_cuda");
}

static void test_the_cuda_example(void **state) {
    (void)state;
    mslgen_device_close(open_or_skip("cuda"));
    expect_script(0, "=blend_packs: 0 wrong\nblend_tiled: 0 wrong\n",
                  INSTALLED "cp -R moved/examples/build-time gpu; make -s -C gpu; gpu/blend_cuda");
}

// A script records how Apple's compiler would be called.
static void test_a_moved_package_and_its_options(void **state) {
    (void)state;
    require_tools();
    expect_success("mkdir options; cp -R 'my prefix' elsewhere; cp moved/examples/*.kern options");
    write_string("options/xcrun", "#!/bin/sh\nfor last; do :; done\necho \"$*\" > \"$last\"\n");
    write_string("options/main.cpp", "#include \"hypot_cuda.h\"\n#include \"swiglu_metal.h\"\n"
                                     "#include <mslgen.h>\n#include <stdio.h>\n"
                                     "int main() { puts(my_swiglu_bf16_entries[0]); "
                                     "return !*my_hypot_cuda_source || !mslgen_version(); }\n");
    write_string(
        "options/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.19)\nproject(options CXX)\n"
        "find_package(mslgen 99 QUIET)\n"
        "if(mslgen_FOUND)\n  message(FATAL_ERROR found)\nendif()\n"
        "find_package(mslgen " MSLGEN_VERSION " EXACT REQUIRED)\n"
        "set(CMAKE_OSX_SYSROOT macosx)\nset(CMAKE_OSX_DEPLOYMENT_TARGET 15.2)\n"
        "add_executable(app main.cpp)\n"
        "target_link_libraries(app mslgen::static)\n"
        "mslgen_add_kernels(app SOURCES swiglu.kern TYPES T=bf16 PREFIX my_ METALLIB)\n"
        "mslgen_add_kernels(app SOURCES hypot.kern TARGETS cuda PREFIX my_ MATH fast ENTRIES flat "
        "wide)\n"
        "mslgen_add_kernels(app OPS erf hypot TYPES bf16 TARGETS hip)\n"
        "mslgen_add_kernels(app SOURCES adamw.kern TARGETS hip FUNCTIONS SCALARS decay=0)\n");
    expect_script(
        0,
        "my_swiglu_bf16_flat\n-sdk macosx metal -target air64-apple-macos15.2 -std=metal3.1 "
        "-fno-fast-math /",
        "set -e; mv 'my prefix' away; trap 'mv away \"my prefix\"' EXIT\n"
        "chmod +x options/xcrun; cmake -S options -B options/b \\\n"
        "    -DCMAKE_PREFIX_PATH=\"$PWD/elsewhere\" -DMSLGEN_XCRUN=\"$PWD/options/xcrun\"\n"
        "cmake --build options/b\n"
        "options/b/app; cat options/b/app_kernels/swiglu_metal.metallib");
    expect_success(
        "cd options/b/app_kernels; test $(grep -c __global__ hypot_cuda.cu) = 4\n"
        "grep -q ' hypot_bf16(' ops_hip.hip; grep -q 'float lr, float bias1' adamw_hip.hip");
#define METALLIB(target, settings)                                                                 \
    "mslgen emit options/swiglu.kern --type bf16 --target " target                                 \
    " --manifest k.json > k.metal\n"                                                               \
    "cmake -DXCRUN=options/xcrun -DBASE=k " settings                                               \
    " -P elsewhere/lib/cmake/mslgen/mslgenMetallib.cmake; cat k.metallib"
    expect_script(0, "-sdk macosx metal -target air64-apple-macos13.0 -std=metal3.0 ",
                  METALLIB("metal:mac2", "-DSYSTEM=Darwin -DSDK= -DDEPLOYMENT_TARGET="));
    expect_script(0, "-sdk iphoneos metal -target air64-apple-ios17.0 -std=metal3.1 ",
                  METALLIB("metal", "-DSYSTEM=iOS -DSDK= -DDEPLOYMENT_TARGET=15"));
    expect_script(
        0, "-sdk /x/iPhoneSimulator.sdk metal -target air64-apple-ios18.1-simulator ",
        METALLIB("metal", "-DSYSTEM=iOS -DSDK=/x/iPhoneSimulator.sdk -DDEPLOYMENT_TARGET=18.1"));
}

// An archive is no repository, so there its files are first made into one.
static void test_install_from_a_clone(void **state) {
    (void)state;
    require_tools();
    expect_success("origin=$ROOT\n"
                   "if [ ! -e \"$ROOT/.git\" ]; then\n"
                   "    origin=$PWD/moved; git -C moved init -q; git -C moved add .\n"
                   "    git -C moved -c user.name=test -c user.email= commit -qm archive\n"
                   "fi\n"
                   "git clone -q --depth 1 \"file://$origin\" clone\n"
                   "rm -rf 'my prefix' 'my examples' jit build-time\n" MAKE
                   "-C clone install PREFIX='../my prefix'; cp -R clone/examples 'my examples'\n"
                   "mv clone/build built");
    test_jit_and_golden_examples(state);
    expect_script(0, "blend_tiled: 0 wrong\n",
                  INSTALLED CMAKE("build-time", METAL) "build-time/blend_metal");
}

static void test_the_demo(void **state) {
    (void)state;
#define DEMO "cd \"$ROOT\"; sh examples/demo.sh \"$BUILT/mslgen\""
    expect_script(0, "is not checked",
                  "export MSLGEN_CLANG=/absent MSLGEN_LIBCLANG=/absent; " DEMO);
    require_metal();
    expect_script(0, "precise::exp", "(" DEMO ") > demo && cat demo");
    expect_success(
        "grep 'No errors' demo; grep '^y = bf16.5.: ' demo; test $(wc -l < demo) -lt 80");
}

// A sanitizer's build gains nothing here: the installs are plain ones, and cannot load its doubles.
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_install_from_the_archive),
        cmocka_unit_test(test_the_archive_with_apples_tar),
        cmocka_unit_test(test_staging_and_uninstalling),
        cmocka_unit_test(test_the_module_map),
        cmocka_unit_test(test_what_ios_lacks_is_an_error),
        cmocka_unit_test(test_jit_and_golden_examples),
        cmocka_unit_test(test_metal_examples),
        cmocka_unit_test(test_the_cuda_example_over_the_double),
        cmocka_unit_test(test_the_cuda_example),
        cmocka_unit_test(test_a_moved_package_and_its_options),
        cmocka_unit_test(test_install_from_a_clone),
        cmocka_unit_test(test_the_demo),
    };
    const char *flags = getenv("CFLAGS");
    if (flags && strstr(flags, "-fsanitize")) {
        print_message("skipped under a sanitizer\n");
        return 0;
    }
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
