"""Matrix products: squares that are bound by arithmetic, and rows that are bound by memory."""

from workload import Sizes, Tensor, Workload, example

SQUARE = {"m": 4096, "n": 4096, "k": 4096}
ROW = {"m": 1, "n": 16384, "k": 16384}
MXFP4 = {"w": Tensor("f4e2m1", "n k"), "s": Tensor("f8e8m0", "n k/32", "abs(x) + 0.25")}


def flops(sizes: Sizes) -> int:
    return 2 * sizes["m"] * sizes["n"] * sizes["k"]


def product(
    name: str, source: str, sizes: Sizes, inputs: dict[str, Tensor], peer: str = "", xla: str = ""
) -> Workload:
    is_exact = inputs["x"].type == "i8"
    return Workload(name, source, sizes, inputs, peer, xla or peer, whole="k", output_axes="m n",
                    flops=flops if sizes["m"] > 8 else None, tolerance=0 if is_exact else 1e-4)


def plain(name: str, type_name: str, sizes: Sizes, weights: str) -> Workload:
    inputs = {"x": Tensor(type_name, "m k"), "w": Tensor(type_name, weights)}
    if weights == "k n":
        return product(name, "y = matmul(x, w)", sizes, inputs, "x @ w")
    return product(name, "y = matmul_t(x, w)", sizes, inputs, "x @ w.T")


X = Tensor("bf16", "m k")

WORKLOADS = [
    plain("matmul bf16", "bf16", SQUARE, "k n"),
    plain("matmul_t bf16", "bf16", SQUARE, "n k"),
    plain("matmul f32", "f32", SQUARE, "k n"),
    plain("matmul_t f32", "f32", SQUARE, "n k"),
    product("matmul_t i8", "y = matmul_t(x, w)", SQUARE,
            {"x": Tensor("i8", "m k", "x * 20"), "w": Tensor("i8", "n k", "x * 20")}),
    product("linear and gelu bf16", example("linear_gelu"), SQUARE,
            {"x": X, "w": Tensor("bf16", "n k"), "bias": Tensor("bf16", "n")},
            "F.gelu(F.linear(x, w, bias))", "jax.nn.gelu(x @ w.T + bias, approximate=False)"),
    product("matmul_t bf16 by MXFP4", "y = bf16(matmul_t(x, scaled(w, s)))", SQUARE,
            {"x": X, **MXFP4}),
    plain("row matmul bf16", "bf16", ROW, "k n"),
    plain("row matmul_t bf16", "bf16", ROW, "n k"),
    plain("8 rows matmul_t bf16", "bf16", {**ROW, "m": 8}, "n k"),
    product("row matmul_t bf16 by MXFP4", "y = bf16(matmul_t(x, scaled(w, s)))", ROW,
            {"x": X, **MXFP4}),
]
