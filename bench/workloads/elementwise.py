"""Elementwise kernels: cheap and costly functions, broadcasts, views, and one small launch."""

from workload import N, Tensor, Workload, example

FLAT = {"n": N}
BF16, F32 = Tensor("bf16", "n"), Tensor("f32", "n")
MATRIX = Tensor("bf16", "rows columns")
PER_CHANNEL = Tensor("bf16", "channels 1 1")
ADAMW = """
m = 0.9 * m + 0.1 * g
v = 0.999 * v + 0.001 * g * g
p * (1 - lr * decay) - lr * ((m / bias1) / ({}.sqrt(v / bias2) + 1e-8)), m, v
"""

WORKLOADS = [
    Workload("add f32", "y = a + b", FLAT, {"a": F32, "b": F32}, "a + b", "a + b", ulps=0),
    Workload("exp bf16", "y = exp(x)", FLAT, {"x": BF16}, "torch.exp(x)", "jnp.exp(x)"),
    Workload("sin bf16", "y = sin(x)", FLAT, {"x": BF16}, "torch.sin(x)", "jnp.sin(x)"),
    Workload("log1p(abs) bf16", "y = log1p(abs(x))", FLAT, {"x": BF16},
             "torch.log1p(torch.abs(x))", "jnp.log1p(jnp.abs(x))"),
    Workload("gelu bf16", "y = gelu(x)", FLAT, {"x": BF16},
             "F.gelu(x)", "jax.nn.gelu(x, approximate=False)"),
    Workload("mish bf16", "y = mish(x)", FLAT, {"x": BF16}, "F.mish(x)", "jax.nn.mish(x)"),
    Workload("hypot bf16", example("hypot"), FLAT, {"gx": BF16, "gy": BF16},
             "torch.hypot(gx, gy)", "jnp.hypot(gx, gy)"),
    Workload("pow bf16", "y = pow(a, b)", FLAT, {"a": Tensor("bf16", "n", "abs(x)"), "b": BF16},
             "torch.pow(a, b)", "jnp.power(a, b)"),
    Workload("remainder bf16", "y = a % b", FLAT, {"a": BF16, "b": BF16},
             "torch.remainder(a, b)", "jnp.remainder(a, b)"),
    Workload("swiglu bf16", example("swiglu"), FLAT, {"x": BF16, "up": BF16},
             "F.silu(x) * up", "jax.nn.silu(x) * up"),
    Workload("gelu(x + bias) bf16", "y = gelu(x + bias)", {"rows": 32768, "columns": 8192},
             {"x": MATRIX, "bias": Tensor("bf16", "columns")},
             "F.gelu(x + bias)", "jax.nn.gelu(x + bias, approximate=False)"),
    Workload("per-channel x * s + b bf16", "y = x * s + b",
             {"batch": 256, "channels": 256, "height": 57, "width": 57},
             {"x": Tensor("bf16", "batch channels height width"),
              "s": PER_CHANNEL, "b": PER_CHANNEL},
             "x * s + b", "x * s + b", ulps=0),
    Workload("a + transposed b bf16", "y = a + b", {"rows": 16384, "columns": 16384},
             {"a": MATRIX, "b": Tensor("bf16", "rows columns", stored="columns rows")},
             "a + b", "a + b", ulps=0),
    Workload("where bf16", "y = where(c, a, b)", FLAT,
             {"c": Tensor("bool", "n", "x > 0"), "a": BF16, "b": BF16},
             "torch.where(c, a, b)", "jnp.where(c, a, b)", ulps=0),
    Workload("quantise bf16 to f8e4m3", "y = f8e4m3(x * scale)", FLAT, {"x": BF16, "scale": 12.5},
             "(x * scale).to(torch.float8_e4m3fn)", "(x * scale).astype(jnp.float8_e4m3fn)",
             ulps=0),
    Workload("adamw f32", example("adamw"), {"n": N // 4},
             {"p": F32, "m": F32, "v": Tensor("f32", "n", "abs(x)"), "g": F32,
              "lr": 0.001, "decay": 0.01, "bias1": 0.65, "bias2": 0.01},
             ADAMW.format("torch"), ADAMW.format("jnp"), ulps=0),
    Workload("odd slice a + b bf16", "y = a + b", {"rows": 32768, "columns": 8192},
             {"a": Tensor("bf16", "rows columns", skip=1), "b": MATRIX}, "a + b", "a + b", ulps=0),
    Workload("rank-5 permutation bf16", "y = x", {"a": 16, "b": 32, "c": 64, "d": 64, "e": 128},
             {"x": Tensor("bf16", "a e c b d", stored="a b c d e")},
             "x.contiguous()", "x", ulps=0),
    Workload("dequantise f8e4m3 to bf16", "y = bf16(f32(x) * scale)", FLAT,
             {"x": Tensor("f8e4m3", "n"), "scale": 0.08},
             "x.to(torch.bfloat16) * scale", "x.astype(jnp.bfloat16) * scale", ulps=0),
    Workload("small swiglu bf16", example("swiglu"), {"n": 1 << 16}, {"x": BF16, "up": BF16},
             "F.silu(x) * up", "jax.nn.silu(x) * up"),
]
