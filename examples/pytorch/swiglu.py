"""Runs a kernel on PyTorch's own tensors, in PyTorch's own stream, with no copy.

Usage: python3 swiglu.py [path/to/libmslgen.so] [cuda|cpu]
"""

from __future__ import annotations

import ctypes as c
import sys
from typing import Any

import torch

KERNEL = b"""
kernel swiglu(x: bf16, up: bf16) -> (y: bf16) {
    y = x * sigmoid(x) * up
}
"""
TYPE_NAMES = {torch.float32: b"f32", torch.float16: b"f16", torch.bfloat16: b"bf16"}


class DeviceOptions(c.Structure):
    _fields_ = [
        ("native_device", c.c_void_p),
        ("native_queue", c.c_void_p),
        ("default_stream", c.c_bool),
        ("no_disk_cache", c.c_bool),
        ("cache_dir", c.c_char_p),
        ("cache_bytes", c.c_uint64),
        ("reserved", c.c_uint64 * 8),
    ]


class Arg(c.Structure):
    _fields_ = [
        ("type", c.c_int),
        ("buffer", c.c_void_p),
        ("rank", c.c_int),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("offset", c.c_int64),
        ("value", c.c_uint64),
        ("reserved", c.c_uint64 * 2),
    ]


class Kernel:
    """A compiled kernel that works in the stream that is current when it is made."""

    def __init__(self, library: str, text: bytes, device: torch.device) -> None:
        self.library = c.CDLL(library)
        name, options = "cpu", DeviceOptions()
        if device.type == "cuda":
            stream = torch.cuda.current_stream(device)
            name = f"{'hip' if torch.version.hip else 'cuda'}:{stream.device.index}"
            options.native_queue = stream.cuda_stream
            options.default_stream = not stream.cuda_stream
        self.device = self.handle("device_open", name.encode(), c.byref(options))
        module = self.handle("parse", text, None)
        self.program = self.handle("compile", self.device, module, None)
        self.library.mslgen_module_free(module)

    def call(self, name: str, result: Any, *args: Any) -> Any:
        """Calls a function whose last parameter is the error, and raises that."""
        function = self.library[f"mslgen_{name}"]
        function.restype = result
        error = c.c_void_p()
        value = function(*args, c.byref(error))
        if error:
            self.library.mslgen_error_message.restype = c.c_char_p
            message = self.library.mslgen_error_message(error).decode()
            self.library.mslgen_error_free(error)
            raise RuntimeError(message)
        return value

    def handle(self, name: str, *args: Any) -> c.c_void_p:
        return c.c_void_p(self.call(name, c.c_void_p, *args))

    def adopt(self, tensor: torch.Tensor) -> Arg:
        """A view is its storage, strides and offset, just as PyTorch holds it."""
        storage = tensor.untyped_storage()
        sizes = c.c_int64 * tensor.dim()
        memory = c.c_void_p(storage.data_ptr()), c.c_size_t(storage.nbytes())
        return Arg(
            type=self.call("find_type", c.c_int, TYPE_NAMES[tensor.dtype]),
            buffer=self.handle("buffer_adopt", self.device, *memory),
            rank=tensor.dim(),
            shape=sizes(*tensor.shape),
            strides=sizes(*tensor.stride()),
            offset=tensor.storage_offset(),
        )

    def __call__(self, *tensors: torch.Tensor) -> None:
        """Queues the kernel and returns, as a PyTorch op does."""
        args = (Arg * len(tensors))(*map(self.adopt, tensors))
        try:
            self.call("launch", c.c_bool, self.program, args, c.c_size_t(len(args)), None)
        finally:
            for arg in args:
                self.library.mslgen_buffer_free(c.c_void_p(arg.buffer))

    def close(self) -> None:
        self.library.mslgen_program_free(self.program)
        self.library.mslgen_device_close(self.device)


def count_wrong(library: str, device: torch.device, rows: int) -> int:
    """Only the stream orders PyTorch's work before and after the kernel: nothing waits."""
    kernel = Kernel(library, KERNEL, device)
    wrong = 0
    for _ in range(3):  # the first launch compiles, which would hide a race
        both = torch.randn(rows, 2 * 1024, device=device, dtype=torch.bfloat16)
        x, up = both.chunk(2, dim=1)  # strided views, the second at an offset
        y = torch.full_like(x, torch.nan)
        kernel(x, up, y)
        got = y.double()
        want = torch.nn.functional.silu(x.double()) * up.double()
        ulp = torch.exp2(torch.frexp(want).exponent.double() - 8)
        wrong += int((~((got - want).abs() <= 0.51 * ulp)).sum())
    kernel.close()
    return wrong


def main(library: str = "libmslgen.so.0", device_name: str = "cuda") -> int:
    device = torch.device(device_name)
    if device.type == "cuda":
        wrong = {"the default stream": count_wrong(library, device, 16384)}
        with torch.cuda.stream(torch.cuda.Stream(device)):
            wrong["a side stream"] = count_wrong(library, device, 16384)
    else:
        wrong = {"cpu": count_wrong(library, device, 8)}
    for place, count in wrong.items():
        print(f"swiglu in {place}: {count} wrong")
    return int(any(wrong.values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
