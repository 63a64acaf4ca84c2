"""Quantised formats and GGUF files, against the gguf package, MLX and NumPy."""

import pytest

import mslgen
from conftest import BUILT, ROOT, need, need_device, run
from gguf_files import FORMATS, block, decode, gguf, ml_dtypes, np, random_weights, write

EXAMPLES = ROOT / "examples" / "formats"


@pytest.fixture(params=["cpu", "sim:metal"])
def device(request):
    return need_device(request.param)


def assert_is_product(y, x, weights):
    x, weights = x.astype(np.float64), weights.astype(np.float64)
    assert (abs(y - x @ weights.T) <= 2**-20 * (abs(x) @ abs(weights).T)).all()


@pytest.mark.parametrize("format", FORMATS)
def test_gguf_formats_on_random_bytes(device, format):
    elements, length = block(format)
    data = np.random.default_rng(1).integers(0, 256, (24, 512 // elements * length), np.uint8)
    kernel = mslgen.kernel(
        "import gguf\nkernel k(w: u8[n, bytes], scalar width: i32) -> (y: f32[n, c = width]) {"
        f" y = {format}(w, n, c) }}",
        device=device,
    )
    got, want = kernel(data, 512), decode(format, data)
    # Only mxfp4 reaches the subnormals, which Apple's GPUs flush, along with its two least scales.
    flushed = 2.0**-123 if device.name != "cpu" else 0
    np.testing.assert_allclose(got, want, rtol=0, atol=flushed)


# One row is taken in long runs. Their loads are aligned to the tensor and not to its blocks, where
# its ends are aligned too: with 16 rows, and not with 15 or from the second on.
@pytest.mark.parametrize("format", [*FORMATS, "tq2_0"])
def test_one_row_by_each_format(format):
    rng, device = np.random.default_rng(5), need_device("sim:metal")
    source = (
        "import gguf\nkernel k(x: f32[m, c], w: u8[n, bytes]) -> (y: f32[m, n]) {"
        f" y = sum(x * {format}(w, n, c), c) }}"
    )
    source = source if format in FORMATS else EXAMPLES / "ternary.kern"
    kernel = mslgen.kernel(source, device=device)
    x, w = rng.normal(size=(1, 768)).astype(np.float32), random_weights(rng, format, (16, 768), 1)
    for rows in w, w[:15], w[1:]:
        assert_is_product(kernel(x, rows), x, decode(format, rows))


# A run's scale is applied to its sum. That must lose no small term, make no overflow of its own,
# and hide none of an element's. The rows are long enough to pass through a group's memory in parts.
def test_one_row_by_scales_of_any_size():
    rng, device = np.random.default_rng(7), need_device("sim:metal")
    kernel = mslgen.kernel(
        "import gguf\nkernel k(x: f32[m, c], w: u8[n, bytes]) -> (y: f32[m, n]) {"
        " y = sum(x * mxfp4(w, n, c), c) }",
        device=device,
    )
    blocks = rng.integers(0, 256, (8, 130, 17), np.uint8)
    sizes = rng.uniform(1, 2, (1, 4160)).astype(np.float32)
    for x_power, w_power in (-120, 15), (-120, 100), (110, 0), (120, -110), (-60, -60), (-99, 127):
        blocks[..., 0] = w_power + 127 - rng.integers(0, 2, (8, 130))
        x, w = np.ldexp(sizes, x_power), blocks.reshape(8, -1)
        if w_power < 127:
            assert_is_product(kernel(x, w), x, decode("mxfp4", w))
        else:
            assert np.isnan(kernel(x, w)).all()  # of infinities with both signs


# A fraction of so small a scale is rounded, so it cannot wait for the sum. HIP keeps subnormals.
@pytest.mark.parametrize("code", ["f32(bitcast<f16>(w[n, c]))", "(f32(w[n, c] & 1) - 0.5)"])
def test_one_row_rounds_its_subnormal_weights(code):
    kernel = mslgen.kernel(
        "kernel k(x: f32[m, c], w: u16[n, c], s: f32[n, g]) -> (y: f32[m, n]) {"
        f" y = sum(x * ({code} * s[n, c // 64]), c) }}",
        device=need_device("sim:hip"),
    )
    x, s = np.full((1, 64), 2.0**90, np.float32), np.full((8, 1), 3 * 2.0**-149, np.float32)
    w = np.full((8, 64), 0x3801, np.uint16)  # half, or just over
    assert (kernel(x, w, s) == 64 * 2.0**90 * (2 * 2.0**-149)).all()


def test_experts_in_signed_bytes(device):
    rng, ids = np.random.default_rng(6), np.int32([2, 0, 2])
    x, w = rng.normal(size=(3, 64)).astype(np.float32), random_weights(rng, "q4_0", (3, 5, 64), 1)
    kernel = mslgen.kernel(
        "import gguf\nkernel k(x: f32[t, c], ids: i32[t], w: i8[rows, bytes]) -> (y: f32[t, n = 5])"
        " { y = sum(x * q4_0(w, ids * size(n) + n, c), c) }",
        device=device,
    )
    y = kernel(x, ids, w.reshape(15, -1).view(np.int8))
    for token, expert in enumerate(ids):
        assert_is_product(y[token], x[token], decode("q4_0", w[expert]))


def test_the_command_reads_what_gguf_writes(tmp_path):
    rng, tensors = np.random.default_rng(2), {}
    plain = dict(f64="f8", f32="f4", f16="f2", i8="i1", i16="i2", i32="i4", i64="i8")
    known = {each.name.lower() for each in gguf.GGML_QUANT_SIZES} & {*FORMATS, *plain, "bf16"}
    others = "q8_k iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq3_xxs iq3_s tq1_0 tq2_0 mxfp4".split()
    for format in sorted({*known, *others}):
        tensors[format] = format, rng.integers(0, 64, (2, 3, 4 * block(format)[1]), np.uint8)
    path = write(tmp_path / "a.gguf", {"words": ["a", "bc"], "ratios": [0.5, 2.0]}, tensors)
    for name, (_, data) in tensors.items():
        body = "y = bitcast<u16>(x)" if name == "bf16" else "y = x"
        options = "--in", path, "--bind", f"x={name}", "--out", tmp_path / "y.npy"
        run(BUILT / "mslgen", "run", "--device", "cpu", "-e", body, *options)
        want = data.view((plain | {"bf16": "u2"}).get(name, "u1"))
        np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), want, strict=True)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_mlx_affine(device, bits):
    mx, rng = need("mlx.core"), np.random.default_rng(bits)
    x = rng.normal(size=(3, 192)).astype(np.float32)
    parts = mx.quantize(mx.array(rng.normal(size=(5, 192)).astype(np.float16)), 64, bits)
    w, scales, biases = map(np.array, parts)
    wide = [mx.array(part.astype(np.float32)) for part in (scales, biases)]
    kernel = mslgen.kernel(EXAMPLES / "mlx_affine.kern", name=f"linear_{bits}bit", device=device)
    weights = np.array(mx.dequantize(parts[0], *wide, 64, bits))
    assert_is_product(kernel(x, w, scales, biases), x, weights)


def test_fp8_blocks(device):
    rng = np.random.default_rng(3)
    x, scales = (rng.normal(size=shape).astype(np.float32) for shape in [(2, 260), (2, 3)])
    w = rng.normal(0, 50, (130, 260)).astype(ml_dtypes.float8_e4m3fn)
    weights = w.astype(np.float64) * np.kron(scales, np.ones((128, 128)))[:130, :260]
    y = mslgen.kernel(EXAMPLES / "fp8_blocks.kern", device=device)(x, w, scales)
    assert_is_product(y, x, weights)


@pytest.mark.parametrize(("bits", "name"), [(4, "float4_e2m1fn"), (8, "float8_e4m3fn")])
def test_a_scale_that_is_rounded_up_never_clips(device, bits, name):
    rng, dtype = np.random.default_rng(4), getattr(ml_dtypes, name)
    most = np.float32(ml_dtypes.finfo(dtype).max)
    x = np.ldexp(rng.uniform(-1, 1, (64, 32)), rng.integers(-90, 90, (64, 1))).astype(np.float32)
    x *= rng.uniform(1, 2, (64, 1)).astype(np.float32)
    x[:4] = 0
    x[:3, 0] = most, -np.nextafter(most, np.inf, dtype=np.float32), np.finfo(np.float32).max
    kernel = mslgen.kernel(EXAMPLES / "mx_round_up.kern", name=f"mxfp{bits}_round_up")
    q, s = kernel(mslgen.view(x, device))
    scales = s.numpy().astype(np.float64)
    powers = 2.0 ** np.arange(-127, 128)
    least = powers[np.searchsorted(powers * most, abs(x).max(axis=1, keepdims=True))]
    np.testing.assert_array_equal(scales, least)
    want = (x / least).astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(mslgen.kernel("y = f32(q)")(q).numpy(), want)
