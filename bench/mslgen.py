"""The part of mslgen.h that the benchmarks use, through ctypes."""

from __future__ import annotations

import ctypes as c
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

INPUT, INOUT, SCALAR, OUTPUT = range(4)
FLOATING = 3
LAST_AXIS, GIVEN_AXIS, ALL_AXES = range(3)


def struct(**fields: Any) -> Any:
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Reserved, Sizes, Text = c.c_uint64 * 8, c.POINTER(c.c_int64), c.c_char_p
TypeInfo = struct(name=Text, kind=c.c_int, bits=c.c_int, exponent=c.c_int, mantissa=c.c_int)
ParseOptions = struct(path=Text, length=c.c_size_t, body=c.c_bool, reserved=Reserved)
Param = struct(name=Text, role=c.c_int, type=c.c_int)
Signature = struct(name=Text, count=c.c_size_t, params=c.POINTER(c.POINTER(Param)))
Binding = struct(name=Text, type=c.c_int, literal=Text, reserved=c.c_uint64 * 2)
KernelOptions = struct(
    name=Text, bindings=c.POINTER(Binding), binding_count=c.c_size_t, math=c.c_int,
    stepwise=c.c_bool, force_library=c.c_bool, reserved=Reserved,
)
CompileOptions = struct(kernel=KernelOptions, eager=c.c_bool, reserved=Reserved)
DeviceOptions = struct(
    native_device=c.c_void_p, native_queue=c.c_void_p, default_stream=c.c_bool,
    no_disk_cache=c.c_bool, cache_dir=Text, cache_bytes=c.c_uint64, reserved=Reserved,
)
DeviceInfo = struct(name=Text, description=Text, target=Text)
Arg = struct(
    type=c.c_int, buffer=c.c_void_p, rank=c.c_int, shape=Sizes, strides=Sizes, offset=c.c_int64,
    value=c.c_uint64, reserved=c.c_uint64 * 2,
)
LaunchOptions = struct(rows=c.c_int, axis=c.c_int, reserved=Reserved)
Shape = struct(rank=c.c_int, sizes=c.c_int64 * 8)


class Library:
    def __init__(self, path: str) -> None:
        self.c = c.CDLL(path)
        self.c.mslgen_error_message.restype = Text
        self.c.mslgen_describe_type.restype = c.POINTER(TypeInfo)
        self.c.mslgen_describe_device.restype = c.POINTER(DeviceInfo)
        self.c.mslgen_program_signature.restype = c.POINTER(Signature)

    def call(self, name: str, *args: Any, result: Any = c.c_bool) -> Any:
        """Calls a function whose last parameter is the error, and raises that."""
        function = getattr(self.c, f"mslgen_{name}")
        function.restype = result
        error = c.c_void_p()
        value = function(*args, c.byref(error))
        if error:
            message = self.c.mslgen_error_message(error).decode()
            self.c.mslgen_error_free(error)
            raise RuntimeError(message)
        return value

    def handle(self, name: str, *args: Any) -> c.c_void_p:
        return c.c_void_p(self.call(name, *args, result=c.c_void_p))

    def type_id(self, name: str) -> int:
        return int(self.call("find_type", name.encode(), result=c.c_int))

    def describe(self, name: str) -> Any:
        return self.c.mslgen_describe_type(self.type_id(name)).contents

    def byte_count(self, type_name: str, elements: int) -> int:
        return int(elements * self.describe(type_name).bits + 7) // 8


class Device:
    handle = None

    def __init__(self, library: Library, name: str, default_stream: bool = False) -> None:
        self.library = library
        options = DeviceOptions(default_stream=default_stream)
        self.handle = library.handle("device_open", name.encode(), c.byref(options))
        info = library.c.mslgen_describe_device(self.handle).contents
        self.name: str = info.name.decode()
        self.description: str = info.description.decode()
        self.is_gpu = self.name != "cpu" and not self.name.startswith("sim:")

    def __del__(self) -> None:
        self.library.c.mslgen_device_close(self.handle)

    def wait(self) -> None:
        self.library.call("device_wait", self.handle)

    def time(self, call: Callable[[], object], count: int) -> float:
        """Seconds a call. One untimed call keeps a GPU busy while the timer starts."""
        seconds = c.c_double()
        call()
        self.library.call("timer_start", self.handle)
        for _ in range(count):
            call()
        self.library.call("timer_stop", self.handle, c.byref(seconds))
        return seconds.value / count


class Buffer:
    """New memory, or with an address, someone else's."""

    handle = None

    def __init__(
        self, device: Device, size: int, data: bytes | None = None, address: int | None = None
    ) -> None:
        self.library, self.size = device.library, size
        if address is None:
            self.handle = self.library.handle("buffer_new", device.handle, c.c_size_t(size), data)
        else:
            memory = c.c_void_p(address), c.c_size_t(size)
            self.handle = self.library.handle("buffer_adopt", device.handle, *memory)

    def __del__(self) -> None:
        self.library.c.mslgen_buffer_free(self.handle)

    def read(self, offset: int, size: int) -> bytes:
        data = c.create_string_buffer(size)
        self.library.call("buffer_read", self.handle, c.c_size_t(offset), data, c.c_size_t(size))
        return data.raw

    def write(self, offset: int, data: bytes) -> None:
        size = c.c_size_t(len(data))
        self.library.call("buffer_write", self.handle, c.c_size_t(offset), data, size)

    def copy_from(self, source: Buffer, size: int, offset: int = 0) -> None:
        to, start = c.c_size_t(offset), c.c_size_t(0)
        self.library.call("buffer_copy", self.handle, to, source.handle, start, c.c_size_t(size))


@dataclass
class View:
    type: str
    buffer: Buffer
    shape: Sequence[int]
    strides: Sequence[int] | None = None
    offset: int = 0


Values = Mapping[str, "View | float"]


class Program:
    """A kernel, or a bare body, compiled for the types of some inputs."""

    handle = None

    def __init__(self, device: Device, source: str, inputs: Values) -> None:
        self.library = library = device.library
        body = not any(line.startswith("kernel ") for line in source.splitlines())
        bindings = [
            Binding(name.encode(), library.type_id(value.type))
            if isinstance(value, View)
            else Binding(name.encode(), 0, repr(value).encode())
            for name, value in inputs.items()
            if body or isinstance(value, View)
        ]
        kernel = KernelOptions(None, (Binding * len(bindings))(*bindings), len(bindings))
        module = library.handle("parse", source.encode(), c.byref(ParseOptions(body=body)))
        try:
            options = c.byref(CompileOptions(kernel))
            self.handle = library.handle("compile", device.handle, module, options)
        finally:
            library.c.mslgen_module_free(module)
        signature = library.c.mslgen_program_signature(self.handle).contents
        params = [param.contents for param in signature.params[: signature.count]]
        self.roles: dict[str, int] = {p.name.decode(): p.role for p in params}
        self.types: dict[str, str] = {
            p.name.decode(): library.c.mslgen_describe_type(p.type).contents.name.decode()
            for p in params
        }

    def __del__(self) -> None:
        self.library.c.mslgen_program_free(self.handle)

    def request(self, values: Values, axis: int | str | None) -> tuple[Any, ...]:
        args = (Arg * len(self.types))()
        for arg, (name, type_name) in zip(args, self.types.items()):
            arg.type, value = self.library.type_id(type_name), values.get(name)
            if isinstance(value, View):
                sizes = c.c_int64 * len(value.shape)
                arg.buffer, arg.offset = value.buffer.handle, value.offset
                arg.rank, arg.shape = len(value.shape), sizes(*value.shape)
                arg.strides = sizes(*value.strides) if value.strides else None
            elif value is not None:
                bits = c.c_uint64()
                self.library.call("parse_value", repr(value).encode(), arg.type, c.byref(bits))
                arg.value = bits.value
        if isinstance(axis, int):
            options = LaunchOptions(GIVEN_AXIS, axis)
        else:
            options = LaunchOptions(ALL_AXES if axis == "all" else LAST_AXIS)
        return self.handle, args, c.c_size_t(len(args)), c.byref(options)

    def output_shape(self, name: str, inputs: Values, axis: int | str | None) -> list[int]:
        shape, index = Shape(), c.c_size_t(list(self.types).index(name))
        self.library.call("output_shape", *self.request(inputs, axis), index, c.byref(shape))
        return list(shape.sizes[: shape.rank])

    def launcher(self, values: Values, axis: int | str | None = None) -> Callable[[], None]:
        """A call that launches with its arguments ready. It lasts as long as they do."""
        request, launch = self.request(values, axis), self.library.c.mslgen_launch
        launch.restype = c.c_bool

        def call() -> None:
            if not launch(*request, None):
                self.library.call("launch", *request)  # again, to learn why

        return call
