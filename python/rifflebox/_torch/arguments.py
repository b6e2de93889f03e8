"""Arguments as the types of a schema. `torch.compile` reads all of this."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rifflebox._routing import is_exporting_onnx
from rifflebox._torch.operator import Arguments, Operator
from rifflebox._torch.state import is_compiling


def legible(tensor: Tensor) -> Tensor:
    """The compiler cannot read the dtype or device of torchvision's subclasses, only of a view."""
    return tensor.view_as(tensor) if is_compiling() and type(tensor) is not torch.Tensor else tensor


def named_operands(operator: type[Operator], arguments: Arguments) -> list[tuple[str, Any]]:
    """The arguments that stand for arrays, with the names that errors give them."""
    named = []
    for name, _ in operator.inputs:
        if arguments[name] is not None and name in operator.lists:
            shown = operator.public_names.get(name, name)
            named += [(f"{shown}[{place}]", item) for place, item in enumerate(arguments[name])]
        elif arguments[name] is not None:
            named.append((name, arguments[name]))
    return named


def for_dispatcher(operator: type[Operator], arguments: Arguments) -> list[Any]:
    """Convert what the dispatcher would refuse in its own words, or would let through."""
    operands = named_operands(operator, arguments)
    tensors = [(name, legible(each)) for name, each in operands if isinstance(each, torch.Tensor)]
    leader, device = tensors[0][0], tensors[0][1].device
    for name, tensor in tensors:
        if tensor.is_nested or tensor.layout != torch.strided:
            raise TypeError(f"{operator.name}: {name} is sparse or nested, but must be dense")
        if tensor.device != device:
            raise ValueError(
                f"{operator.name}: {name} is on {tensor.device}, but {leader} is on {device}"
            )
    given = operator.to_schema(arguments)
    return [
        _converted(operator.name, kind, operator.public_names.get(name, name), given[name], device)
        for kind, name in operator.parameters
    ]


def _converted(operator: str, kind: str, name: str, value: Any, device: Any) -> Any:
    if kind.endswith("?"):
        return None if value is None else _converted(operator, kind[:-1], name, value, device)
    if kind.endswith("[]"):
        if not hasattr(value, "__getitem__") or isinstance(value, str):
            raise wrong_type(operator, name, value, "a sequence")
        return [_converted(operator, kind[:-2], name, item, device) for item in value]
    if kind.startswith("Tensor"):
        return _as_tensor(operator, name, value, device)
    if isinstance(value, np.generic):
        value = value.item()
    # A limit may be of any size, but the dispatcher's integers have 64 bits.
    if name in ("max_output", "max_candidates") and not is_compiling() and type(value) is int:
        value = min(value, 2**63 - 1)
    accepted, expected = _OPTIONS[kind]
    if isinstance(value, accepted):
        return value
    if isinstance(value, torch.Tensor) and is_exporting_onnx():
        raise TypeError(
            f"{operator}: {name} is a traced tensor, which the export would fix at the example's "
            "value: pass Python's numbers, or use dynamo=True for a size that follows a shape"
        )
    if kind in ("int", "SymInt") and hasattr(value, "__index__"):
        return int(value)
    if kind == "float" and hasattr(value, "__float__"):
        return float(value)
    raise wrong_type(operator, name, value, expected)


_OPTIONS: dict[str, tuple[Any, str]] = {
    "bool": (bool, "True or False"),
    "int": (int, "an integer"),
    "SymInt": ((int, torch.SymInt), "an integer"),
    "float": ((int, float), "a number"),
    "Scalar": ((int, float, torch.SymInt, torch.SymFloat), "a number"),
    "str": (str, "a string"),
}


def _as_tensor(operator: str, name: str, value: Any, device: Any) -> Tensor:
    if isinstance(value, torch.Tensor):
        return value
    if name == "groups" and device.type == "cpu":
        value = _numbered(operator, value)
    if not isinstance(value, (list, tuple, range, int, float, np.generic)):
        raise wrong_type(operator, name, value, "an array, a list or a tuple")
    tensor = wide_tensor(value, device)
    return tensor.long() if name == "indices" and tensor.numel() == 0 else tensor


def _numbered(operator: str, groups: Any) -> Any:
    """Groups with a number in place of each name, which no tensor can hold."""
    numbers: dict[Any, int] = {}

    def has_names(value: Any) -> bool:
        if isinstance(value, (list, tuple)):
            return any([has_names(item) for item in value])
        return isinstance(value, (str, bytes))

    def replaced(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [replaced(item) for item in value]
        if not isinstance(value, (str, bytes, int)):
            raise wrong_type(operator, "an item of groups", value, "a string or an integer")
        if value not in numbers:
            numbers[value] = len(numbers)
        return numbers[value]

    # Any other array has become a tensor by now.
    if isinstance(groups, np.ndarray):
        return replaced(groups.tolist())
    return replaced(groups) if isinstance(groups, (list, tuple)) and has_names(groups) else groups


def wide_tensor(values: Any, device: Any) -> Tensor:
    """A list as NumPy reads it, with floats in float64."""
    tensor = torch.as_tensor(values, device=device)
    if tensor.is_floating_point():
        return torch.as_tensor(values, dtype=torch.float64, device=device)
    return tensor


def wrong_type(operator: str, name: str, value: Any, expected: str) -> TypeError:
    return TypeError(f"{operator}: {name} has type {type(value).__name__}, but must be {expected}")
