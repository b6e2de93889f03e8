"""Lists and other libraries' arrays as tensors. `torch.compile` reads all of this."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rifflebox import _native
from rifflebox._torch.arguments import legible, wide_tensor
from rifflebox._torch.dispatch import call, is_traced, needs_gradient, registered
from rifflebox._torch.operator import Operator
from rifflebox._torch.state import is_compiling

SCALARS = (int, float, np.generic, torch.SymInt, torch.SymFloat)


def adopted(value: Any) -> Any:
    """An array of another library as a tensor, so that it cannot decide the result's library."""
    if isinstance(value, np.ndarray):
        return _from_numpy(value)
    if isinstance(value, torch.Tensor):
        return legible(value)
    # Not every version of the compiler can ask a symbolic number for an attribute.
    if value is None or isinstance(value, SCALARS):
        return value
    is_arrow = hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")
    if is_arrow or not hasattr(value, "__dlpack__"):
        return _from_numpy(np.asanyarray(value)) if hasattr(value, "__array__") else value
    if not hasattr(value, "ndim"):  # DLPack alone does not tell the rank beforehand.
        transposed = _native.transpose(value)
        return torch.from_dlpack(_native.transpose(transposed))
    return torch.from_dlpack(_copied(value))


def _copied(array: Any) -> Any:
    """PyTorch has no negative strides, and the caller may change an array before the backward."""
    return _native.transpose(array, range(array.ndim))


def _from_numpy(array: Any) -> Any:
    if is_compiling():
        return torch.from_numpy(array)
    if (
        array.dtype.kind in "USTO"
    ):  # The native module takes these for groups, and else says why not.
        return array
    copy = _copied(array)
    if copy.dtype.name == "bfloat16":
        return torch.from_numpy(copy.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(copy.astype(copy.dtype.newbyteorder("="), copy=False))


def adopted_values(operator: str, name: str, value: Any) -> Any:
    """As `adopted`, for an operand that the result's gradient could reach."""
    if isinstance(value, (list, tuple)) and _holds_gradient(value):
        raise TypeError(
            f"{operator}: {name} is a list of tensors that require a gradient: use torch.stack"
        )
    # The compiler shows NumPy's scalars as arrays.
    if isinstance(value, np.ndarray) and is_compiling() and value.ndim == 0:
        return value
    return adopted(value)


def _holds_gradient(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(_holds_gradient(item) for item in value)
    return needs_gradient(value)


class ListLike(Operator):
    """The native module's conversion, with its rounding and its errors."""

    name = "list_like"
    is_capturable = False
    names = ("values", "model", "operator", "name")
    inputs = (("values", "Ordered"), ("model", "Ordered"))
    parameters = tuple(zip(["Tensor", "Tensor", "str", "str"], names, strict=True))

    @staticmethod
    def run(values: Any, model: Tensor, operator: str, name: str) -> Any:
        numbers = values.tolist() if isinstance(values, torch.Tensor) else values
        return _native.list_like(numbers, model, operator, name)

    @classmethod
    def fake(cls, *, values: Tensor, model: Tensor, **_: Any) -> Any:  # type: ignore[override]
        return model.new_empty(values.shape)


def list_like(operator: str, name: str, values: Any, model: Tensor) -> Any:
    """A list or a scalar with the dtype and device of the tensor beside it."""
    arguments = {"values": values, "model": model.detach(), "operator": operator, "name": name}
    if is_traced([model]):
        # They stay on the host, where the operator reads them without waiting for a GPU.
        return registered(ListLike)(**{**arguments, "values": wide_tensor(values, "cpu")})
    return call(ListLike, arguments)
