"""Sets latency.c's figures beside what they are measured against."""

from __future__ import annotations

import importlib
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from workload import FOLDER

# What is compared, our figure, the one it is divided by, and their unit with its size.
RATIOS = [
    ("new text to first result / CuPy", "first_cold", "cupy", "ms", 1e-3),
    ("the same from the disk cache / CuPy", "first_cached", "cupy", "ms", 1e-3),
    ("mslgen_launch / cuLaunchKernel", "launch", "bare_launch", "us", 1e-6),
    ("text to source / NVRTC's compile", "emit", "nvrtc", "ms", 1e-3),
    ("time of 200,000 ops / 20,000", "large_seconds", "small_seconds", "ms", 1e-3),
    ("memory of 200,000 ops / 20,000", "large_bytes", "small_bytes", "MB", 1e6),
    ("stripped shared library", "library_bytes", "", "MB", 1e6),
]


def cupy_first_result(device: str) -> float:
    """A new constant in each kernel defeats the caches of CuPy, NVRTC and the driver."""
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
    cupy = importlib.import_module("cupy")
    cupy.cuda.Device(int(device.partition(":")[2])).use()
    x, up, y = (cupy.ones(4096, "float32") for _ in range(3))
    seconds = []
    for _ in range(8):
        text = f"y = x / (1.0f + expf(-x)) * up + {random.randrange(1 << 23)}.5f"
        start = time.perf_counter()
        cupy.ElementwiseKernel("float32 x, float32 up", "float32 y", text, "fresh")(x, up, y)
        y.get()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def measure_latency(library: Path, device: str, with_cupy: bool) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        swiglu = FOLDER.parent / "examples" / "swiglu.kern"
        command = [str(library.with_name("bench-latency")), device, str(swiglu), folder]
        lines = subprocess.check_output(command, text=True).splitlines()
        figures = {name: float(value) for name, value in map(str.split, lines)}
        stripped = shutil.copyfile(library, Path(folder) / "stripped")
        subprocess.run(["strip", "-x", "-S", str(stripped)], check=True)
        figures["library_bytes"] = os.path.getsize(stripped)
    if with_cupy:
        try:
            figures["cupy"] = cupy_first_result(device)
        except Exception as error:
            print(f"cupy: {error}")
    return [
        {"name": name, "unit": unit, "ours": figures[ours] / size,
         "other": figures[other] / size if other in figures else None}
        for name, ours, other, unit, size in RATIOS
        if ours in figures
    ]
