"""The C API through ctypes. The package's native module has it too, so no other file is needed."""

import ctypes as c

import numpy as np

import rifflebox
from rifflebox._native import OPERATORS, HandOver

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
CPU, CUDA = 1, 2


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Lengths = c.POINTER(c.c_int64)
DataType = struct(code=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16)
Tensor = struct(
    data=c.c_void_p,
    device=c.c_int32 * 2,
    ndim=c.c_int32,
    dtype=DataType,
    shape=Lengths,
    strides=Lengths,
    byte_offset=c.c_uint64,
)
Argument = struct(private=c.c_uint64 * 6)
Call = struct(name=c.c_char_p, arguments=c.POINTER(Argument), count=c.c_size_t, stream=c.c_void_p)
Spec = struct(dtype=DataType, ndim=c.c_int32, shape=c.c_int64 * 32, bytes=c.c_size_t)

library = c.CDLL(rifflebox.onnx.library_path())
library.rifflebox_last_error.restype = library.rifflebox_version.restype = c.c_char_p
for maker in ["none", "tensor", "tensors", "integer", "integers", "number", "numbers", "text"]:
    getattr(library, f"rifflebox_{maker}").restype = Argument


class Failure(Exception):
    pass


def check(status):
    if status:
        raise Failure(f"{status} {library.rifflebox_last_error().decode()}")


def listed(kind, items):
    return (kind * len(items))(*items)


def tensor(array):
    """Of an array of NumPy's or CuPy's."""
    is_on_cpu = isinstance(array, np.ndarray)
    return Tensor(
        array.ctypes.data if is_on_cpu else array.data.ptr,
        (CPU if is_on_cpu else CUDA, 0),
        array.ndim,
        DataType(CODES[array.dtype.kind], 8 * array.itemsize, 1),
        listed(c.c_int64, array.shape),
        listed(c.c_int64, [stride // array.itemsize for stride in array.strides]),
    )


class Prepared:
    """A call, with all that it points to. An array may be given as a `Tensor`."""

    def __init__(self, name, stream=None, /, **arguments):
        self.name, self.kept = name, [arguments]
        made = listed(Argument, [self.argument(key.encode(), x) for key, x in arguments.items()])
        self.call = c.pointer(Call(name.encode(), made, len(made), stream))

    def argument(self, name, value):
        first = value[0] if isinstance(value, list | tuple) and value else value
        items = value if isinstance(value, list | tuple) else None
        if value is None:
            maker, parts = "none", ()
        elif isinstance(value, str):
            maker, parts = "text", (value.encode(),)
        elif hasattr(first, "ndim"):
            tensors = [x if isinstance(x, Tensor) else tensor(x) for x in items or [value]]
            self.kept.append(tensors)
            maker, parts = "tensor", (listed(Tensor, tensors),)
        else:
            is_float = isinstance(first, float)
            maker, kind = ("number", c.c_double) if is_float else ("integer", c.c_int64)
            parts = (kind(value) if items is None else listed(kind, items),)
        if items is not None:
            maker, parts = maker + "s", (*parts, c.c_size_t(len(items)))
        self.kept.append((name, parts))
        return getattr(library, f"rifflebox_{maker}")(name, *parts)

    def specs(self, capacity=8):
        specs, count = (Spec * capacity)(), c.c_size_t()
        check(
            library.rifflebox_result_specs(self.call, specs, c.c_size_t(capacity), c.byref(count))
        )
        found = []
        for spec in specs[: count.value]:
            kind = next(kind for kind, code in CODES.items() if code == spec.dtype.code)
            found.append((spec.shape[: spec.ndim], np.dtype(f"{kind}{spec.dtype.bits // 8}")))
            assert spec.bytes == np.prod(found[-1][0]) * found[-1][1].itemsize
        return found

    def into(self, results):
        """A function that runs the call, and returns its rows."""
        pointers = [None if each is None else c.pointer(tensor(each)) for each in results]
        pointers, rows = listed(c.POINTER(Tensor), pointers), c.c_size_t()
        arguments = pointers, c.c_size_t(len(results)), c.byref(rows)

        def run():
            check(library.rifflebox_run(self.call, *arguments))
            return rows.value

        return run

    def run(self, empty=np.empty):
        results = [empty(*spec) for spec in self.specs()]
        rows, counted = self.into(results)(), OPERATORS[self.name]["counted_results"]
        return [each[:rows] if place < counted else each for place, each in enumerate(results)]


def through_c(function, arrays, stream=None, empty=np.empty):
    """Call one of the package's functions, but have the C API do the work."""

    def run(name, arguments):
        def unwrapped(value):
            if isinstance(value, list | tuple):
                return [*map(unwrapped, value)]
            return value.array if isinstance(value, Diverted) else value

        del arguments["wanted"], arguments["out"]
        results = Prepared(name, stream, **{k: unwrapped(v) for k, v in arguments.items()}).run(
            empty
        )
        return results[0] if OPERATORS[name]["results"] == ["result"] else results

    class Diverted:
        def __init__(self, array):
            self.array, self.ndim = array, array.ndim

        def __dlpack__(self):
            raise HandOver(run)

        __dlpack_device__ = __dlpack__

    return function(*map(Diverted, arrays))
