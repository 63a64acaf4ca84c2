"""Turns run.py's JSON into the tables and the chart of docs/performance.md."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]


def best_peer(row: Json) -> float | None:
    return min((time for name, time in row["seconds"].items() if name != "mslgen"), default=None)


def heading(run: Json) -> list[str]:
    versus = [*run["peers"], "speed-up"] if run["peers"] else []
    return ["workload (ms)", "mslgen", "floor", "of floor", *versus, "check"]


def workload_cells(run: Json, row: Json) -> list[str]:
    seconds, floor = row["seconds"], row["bytes"] / run["copy_rate"]
    ours, best = seconds["mslgen"], best_peer(row)
    cells = [row["name"], f"{ours * 1e3:.4f}", f"{floor * 1e3:.4f}"]
    cells.append(f"{row['flops'] / ours / 1e12:.1f} TF/s" if row["flops"] else f"{floor / ours:.1%}")
    cells += [f"{seconds[peer] * 1e3:.4f}" if peer in seconds else "-" for peer in run["peers"]]
    if run["peers"]:
        cells.append(f"{best / ours:.3f}" if best else "-")
    return [*cells, row["check"]]


def latency_cells(row: Json) -> list[str]:
    ours, other = row["ours"], row["other"]
    versus = [f"{other:.4g} {row['unit']}", f"{ours / other:.3g}"] if other else ["-", "-"]
    return [row["name"], f"{ours:.3g} {row['unit']}", *versus]
