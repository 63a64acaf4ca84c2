"""Reductions: a row in registers, long rows, short rows, whole tensors and columns."""

from workload import N, Tensor, Workload, example

BF16, F32 = Tensor("bf16", "rows columns"), Tensor("f32", "rows columns")
WEIGHTS = Tensor("bf16", "columns")
USUAL = {"rows": 65536, "columns": 4096}
SQUARE = {"rows": 16384, "columns": 16384}
SOFTMAX = "torch.softmax(x, -1)", "jax.nn.softmax(x.astype(jnp.float32)).astype(x.dtype)"
RMSNORM = """
f = x.astype(jnp.float32)
(f * jax.lax.rsqrt(jnp.mean(f * f, -1, keepdims=True) + 1e-6) * w).astype(x.dtype)
"""
LAYERNORM = """
f = x.astype(jnp.float32)
c = f - jnp.mean(f, -1, keepdims=True)
(c * jax.lax.rsqrt(jnp.mean(c * c, -1, keepdims=True) + eps) * w + b).astype(x.dtype)
"""

WORKLOADS = [
    Workload("softmax bf16 4096", example("softmax"), USUAL, {"x": BF16}, *SOFTMAX,
             whole="columns"),
    Workload("softmax bf16 131072", example("softmax"), {"rows": 2048, "columns": 131072},
             {"x": BF16}, *SOFTMAX, whole="columns"),
    Workload("softmax bf16 50257", example("softmax"), {"rows": 4096, "columns": 50257},
             {"x": BF16}, *SOFTMAX, whole="columns"),
    Workload("rmsnorm bf16 4096", example("rmsnorm"), USUAL, {"x": BF16, "w": WEIGHTS},
             "F.rms_norm(x, w.shape, w, 1e-6)", RMSNORM, whole="columns"),
    Workload("layernorm bf16 4096", example("layernorm"), USUAL,
             {"x": BF16, "w": WEIGHTS, "b": WEIGHTS, "eps": 1e-5},
             "F.layer_norm(x, w.shape, w, b, eps)", LAYERNORM, whole="columns", tolerance=1e-5),
    Workload("normalize f32 3", "y = normalize(x)", {"rows": N // 8, "columns": 3}, {"x": F32},
             "F.normalize(x, dim=-1)", "x / jnp.linalg.norm(x, axis=-1, keepdims=True)",
             whole="columns", ulps=4),
    Workload("sum f32", "y = sum(x)", {"n": N}, {"x": Tensor("f32", "n", "abs(x)")},
             "x.sum()", "x.sum()", axis="all", whole="n", tolerance=1e-5),
    Workload("column sum f32", "y = sum(x)", SQUARE, {"x": F32}, "x.sum(0)", "x.sum(0)", axis=0,
             whole="rows", tolerance=1e-5),
    Workload("column sum bf16", "y = sum(x)", SQUARE, {"x": BF16}, "x.sum(0)", "x.sum(0)", axis=0,
             whole="rows", tolerance=1e-5),
    Workload("argmax bf16 4096", "y = argmax(x)", USUAL, {"x": BF16}, "x.argmax(-1)",
             "x.argmax(-1)", whole="columns"),
]
