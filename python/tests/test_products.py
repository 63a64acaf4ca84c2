"""Products with computed operands, against NumPy. Small whole numbers make every sum exact."""

import pytest

import mslgen
from conftest import need, need_device, refused

np, ml_dtypes = need("numpy"), need("ml_dtypes")
BF16, E8M0 = ml_dtypes.bfloat16, ml_dtypes.float8_e8m0fnu


@pytest.fixture(params=["cpu", "sim:metal", "sim:hip"])
def device(request):
    return need_device(request.param)


def whole(*shape, dtype=np.float32, low=-4, high=5):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def exact(*arrays):
    return [array.astype(np.float64) for array in arrays]


def assert_equal(got, want):
    assert got.shape == want.shape
    np.testing.assert_array_equal(got.astype(np.float64), want)


NIBBLES = """
kernel k(x: f32[m, c], w: u32[n, words], s: f16[n, g], bias: f32[n]) -> (y: f32[m, n]) {
    y = relu(sum(x * (f32(w[n, c // 8] >> u32(c % 8 * 4) & 15) * f32(s[n, c // 64])), c) + bias)
}"""


def test_packed_weights_with_any_number_of_rows_and_terms(device):
    kernel = mslgen.kernel(NIBBLES, device=device)
    for m, n, k in [(1, 70, 256), (1, 9, 72), (1, 5, 61), (7, 33, 128), (70, 67, 136), (9, 9, 0)]:
        x, bias, s = whole(m, k), whole(n), whole(n, -(-k // 64), dtype=np.float16)
        w = whole(n, -(-k // 8), dtype=np.uint32, low=0, high=2**32)
        c = np.arange(k)
        weights = (w[:, c // 8] >> c % 8 * 4 & 15) * s[:, c // 64].astype(np.float64)
        assert_equal(kernel(x, w, s, bias), np.maximum(x @ weights.T + bias, 0))


@pytest.mark.parametrize("name", ["sim:hip:gfx942", "cuda"])
def test_a_matrix_unit_takes_unpacked_weights(name):
    try:
        device = mslgen.Device(name)
    except mslgen.Error:
        device = pytest.skip("there is no CUDA GPU") if name == "cuda" else need_device(name)
    kernel = mslgen.kernel(
        "kernel k(x: bf16[m, c], w: u32[n, words]) -> (y: bf16[m, n]) {"
        " y = sum(x * bf16(w[n, c // 8] >> u32(c % 8 * 4) & 15), c) }",
        device=device,
    )
    # A split K with a narrow output, and on a GPU the tall tiles too.
    for m, n, k in [(10, 21, 2504), *[(2100, 2100, 448)] * device.is_gpu]:
        x, w = whole(m, k, dtype=BF16), whole(n, k // 8, dtype=np.uint32, low=0, high=2**32)
        c = np.arange(k)
        want = x.astype(np.float64) @ (w[:, c // 8] >> c % 8 * 4 & 15).T
        assert_equal(kernel(x, w), want.astype(BF16).astype(np.float64))


def test_each_row_has_its_own_expert(device):
    kernel = mslgen.kernel(
        "kernel k(x: f32[t, c], ids: i32[t], w: i8[e, n, c]) -> (y: f32[t, n]) {"
        " y = sum(x * f32(w[ids, n, c]), c) }",
        device=device,
    )
    x, w, ids = whole(5, 128), whole(3, 20, 128, dtype=np.int8), np.int32([2, 0, 7, 2, -1])
    want = np.einsum("tc,tnc->tn", *exact(x, w[ids % 3])) * ((ids >= 0) & (ids < 3))[:, None]
    assert_equal(kernel(x, ids, w), want)


def test_heads_that_share_their_keys(device):
    kernel = mslgen.kernel(
        "kernel k(q: f16[..., h, i, d], keys: f16[..., g, j, d]) -> (y: f16[..., h, i, j]) {"
        " y = sum(q * keys[..., h // 2, j, d], d) }",
        device=device,
    )
    q, keys = whole(2, 4, 10, 16, dtype=np.float16), whole(2, 11, 16, dtype=np.float16)
    assert_equal(kernel(q, keys), np.einsum("bhid,hjd->bhij", *exact(q, keys.repeat(2, 0))))


def test_a_convolution_sums_along_three_axes(device):
    kernel = mslgen.kernel(
        "kernel k(x: f32[c, i, j], w: f32[o, c, u, v]) -> (y: f32[o, i, j]) {"
        " y = sum(x[c, i + u - 1, j + v - 1] * w, c, u, v) }",
        device=device,
    )
    x, w = whole(4, 6, 7), whole(10, 4, 3, 3)
    patches = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), (1, 1), (1, 1)]), (3, 3), (1, 2)
    )
    assert_equal(kernel(x, w), np.einsum("cijuv,ocuv->oij", *exact(patches, w)))


def test_operands_of_matmul_broadcast(device):
    kernel = mslgen.kernel("y = matmul(relu(a) * gain, f32(b) * scale) + bias", device=device)
    for shapes in [
        [(10, 16), (16,), (16, 12), (12,), (12,)],
        [(2, 1, 10, 16), (3, 10, 1), (16, 12), (16, 1), (10, 1)],
        [(1, 16), (), (2, 16, 5), (2, 1, 1), ()],
        [(16,), (9, 1), (16, 1), (4,), (1, 1)],
        [(3, 0), (1,), (0, 2), (2,), (2,)],
    ]:
        a, gain, b, scale, bias = (whole(*shape) for shape in shapes)
        want = (np.maximum(a, 0) * gain) @ (b * scale) + bias
        assert_equal(kernel(a=a, gain=gain, b=b.astype(np.int8), scale=scale, bias=bias), want)


def test_one_tensor_in_every_part(device):
    source = "kernel k(x: i32, inout y: i32) { y = matmul(abs(x), x - 1) * x + y }"
    x, y = whole(12, 12, dtype=np.int32), whole(12, 12, dtype=np.int32, high=99)
    want = abs(x) @ (x - 1) * x + y
    mslgen.kernel(source, device=device)(x, y)
    assert_equal(y, want)


def test_a_narrow_operand_is_rounded_as_if_it_were_stored(device):
    x, w = whole(9, 32, dtype=BF16, high=256), whole(10, 32, dtype=BF16)
    y = mslgen.kernel("y = f32(matmul_t(x * 3, w))", device=device)(x=x, w=w)
    rounded, w = exact((x.astype(np.float32) * 3).astype(BF16), w)
    assert_equal(y, rounded @ w.T)


@pytest.mark.parametrize(
    "source",
    [
        "y = matmul_t(relu(x), scaled(f, s))",
        "kernel k(x: f32[m, c], f: f4e2m1[n, c], s: f8e8m0[n, g]) -> (y: f32[m, n]) {"
        " y = sum(relu(x) * scaled(f, s), c) }",
    ],
)
def test_scaled_is_an_operand_like_any_other(device, source):
    kernel = mslgen.kernel(source, device=device)
    x, w = whole(1, 128), whole(6, 128)
    s = (2.0 ** whole(6, 4)).astype(E8M0)
    f = mslgen.kernel("f = f4e2m1(w)")(mslgen.view(w, device))
    want = np.maximum(x, 0) @ (w * s.astype(np.float64).repeat(32, 1)).T
    assert_equal(kernel(x=mslgen.view(x, device), f=f, s=s).numpy(), want)
    with refused(r"scales of \[.., K / 32\]"):
        kernel(x=x, f=f, s=s[:, :2])
