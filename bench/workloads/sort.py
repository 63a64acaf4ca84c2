"""Stable sorts: rows that fit a group, long rows, very short ones, and one whole tensor."""

from workload import Tensor, Workload


def argsort(type: str, rows: int, columns: int) -> Workload:
    # PyTorch does not sort 8-bit floats.
    torch = "" if type == "f8e4m3" else "torch.argsort(x, dim=-1, stable=True)"
    return Workload(f"argsort {type} {rows}x{columns}", "y = argsort(x)",
                    {"rows": rows, "columns": columns}, {"x": Tensor(type, "rows columns")},
                    torch, "jnp.argsort(x, axis=-1, stable=True)", whole="columns", ulps=0)


WORKLOADS = [
    *(argsort(type, 16384, 1024) for type in ("f32", "bf16", "f8e4m3")),
    *(argsort(type, 64, 131072) for type in ("f32", "bf16", "f8e4m3")),
    argsort("f32", 1 << 21, 8),
    argsort("f32", 1, 1 << 22),
]
