"""Arrays that know nothing but DLPack, and keep a record of what is asked of them."""

import ctypes
import sys
from ctypes import POINTER, Structure, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from ctypes import c_void_p as pointer
from types import SimpleNamespace

import numpy as np
import torch

CPU, CUDA, CUDA_PINNED, CUDA_MANAGED = 1, 2, 3, 13
READ_ONLY, IS_COPIED = 1, 2
CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}

Deleter = ctypes.CFUNCTYPE(None, pointer)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, ctypes.c_char_p, pointer)(
    ("PyCapsule_New", ctypes.pythonapi)
)
LEGACY_NAME, VERSIONED_NAME = b"dltensor", b"dltensor_versioned"


class Tensor(Structure):
    _fields_ = (
        *[("data", pointer), ("device", c_int32 * 2), ("ndim", c_int32)],
        *[("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)],
        *[("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)],
    )


class Legacy(Structure):
    _fields_ = (("tensor", Tensor), ("context", pointer), ("deleter", Deleter))


class Versioned(Structure):
    _fields_ = (
        *[("version", c_uint32 * 2), ("context", pointer), ("deleter", Deleter)],
        *[("flags", c_uint64), ("tensor", Tensor)],
    )


def contents(capsule):
    """Those of a versioned capsule, which must outlive them."""
    prototype = ctypes.PYFUNCTYPE(POINTER(Versioned), ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, VERSIONED_NAME).contents


# An export keeps its array alive until the deleter is called, by the export's address.
LENDERS = {}


@Deleter
def delete(address):
    array = LENDERS.pop(address)
    array.deletions.append(array.on_delete and array.on_delete())


class Bare:
    """Lends a NumPy or CuPy array. `fields` replace those of DLPack's tensor, and a `version` of
    None gives a legacy capsule."""

    def __init__(self, inner, *, version=(1, 0), flags=0, on=None, on_delete=None, **fields):
        self.inner, self.version, self.flags, self.fields = inner, version, flags, fields
        self.is_on_host = isinstance(inner, np.ndarray)
        self.on = on or ((CPU, 0) if self.is_on_host else (CUDA, inner.device.id))
        self.requests, self.exports, self.deletions, self.on_delete = [], [], [], on_delete

    def __dlpack_device__(self):
        return self.on

    def __dlpack__(self, **request):
        self.requests.append(request)
        inner = self.inner
        if not self.is_on_host:
            inner.__dlpack__(stream=request["stream"])
        lengths = c_int64 * inner.ndim
        address = inner.ctypes.data if self.is_on_host else inner.data.ptr
        fields = {
            "data": address - self.fields.get("byte_offset", 0),
            "device": self.on,
            "ndim": inner.ndim,
            "code": CODES[inner.dtype.kind],
            "bits": inner.itemsize * 8,
            "lanes": 1,
            "shape": lengths(*inner.shape),
            "strides": lengths(*(step // inner.itemsize for step in inner.strides)),
        }
        tensor = Tensor(**fields | self.fields)
        if self.version is None or "max_version" not in request:
            managed, name = Legacy(tensor, None, delete), LEGACY_NAME
        else:
            flags = self.flags | (READ_ONLY if self.is_on_host and not inner.flags.writeable else 0)
            managed = Versioned(self.version, None, delete, flags, tensor)
            name = VERSIONED_NAME
        capsule = new_capsule(ctypes.addressof(managed), name, None)
        self.exports.append((capsule, managed))
        LENDERS[ctypes.addressof(managed)] = self
        return capsule


class Lent:
    """Passes the protocol on to another library's array, and keeps no record."""

    def __init__(self, inner):
        self.__dlpack__, self.__dlpack_device__ = inner.__dlpack__, inner.__dlpack_device__


class Unwrapped(Lent):
    """Its library takes a result as it comes, with only DLPack's methods."""

    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=lambda result: result)


class Plain(Bare):
    """An array of the smallest library that has a namespace, which is this module."""

    def __array_namespace__(self):
        return sys.modules[__name__]

    def __getitem__(self, index):
        part = self.inner[index]
        return Plain(part) if isinstance(part, type(self.inner)) else part

    def __len__(self):
        return len(self.inner)

    def reshape(self, *shape):
        return Plain(self.inner.reshape(*shape))

    def item(self):
        return self.inner.item()

    def tolist(self):
        return self.inner.tolist()

    T = property(lambda self: Plain(self.inner.T))
    dtype = property(lambda self: self.inner.dtype)
    shape = property(lambda self: self.inner.shape)


def from_dlpack(array):
    if array.__dlpack_device__()[0] == CUDA:
        return Plain(sys.modules["cupy"].from_dlpack(array))
    tensor = torch.from_dlpack(array)
    if tensor.dtype == torch.bfloat16:
        return Plain(tensor.view(torch.int16).numpy().view("bfloat16"))
    return Plain(tensor.numpy())
