"""The functions of the native module, for calls that PyTorch must see.

`torch.compile` reads all of this.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from rifflebox import _native
from rifflebox._torch import boxes, functions, pairwise, rearranging, selecting  # noqa: F401
from rifflebox._torch.accumulating import Adder, adder_of
from rifflebox._torch.dispatch import call, call_into
from rifflebox._torch.operands import adopted, adopted_values
from rifflebox._torch.operator import OPERATORS, Arguments, Operator, arrays_of
from rifflebox._torch.state import is_compiling
from rifflebox._torch.without_gradient import GIVE_INDICES, WithoutGradient


def _call(operator: type[Operator], adder: type[Adder] | None, /, **given: Any) -> Any:
    if is_compiling() and not _has_tensor(operator, given):
        return getattr(_native, operator.name)(**given)
    arguments = {**operator.defaults, **given}
    out = arguments.pop("out", None)
    _adopt_inputs(operator, arguments, may_promote=out is None)
    operator.prepare(arguments)
    if adder is not None and arguments["accumulate"]:
        return adder.add(arguments, out)
    return call(operator, arguments) if out is None else call_into(operator, arguments, out)


def _has_tensor(operator: type[Operator], arguments: Arguments) -> bool:
    return any([isinstance(value, torch.Tensor) for value in arrays_of(operator, arguments)])


def _adopt_inputs(operator: type[Operator], arguments: Arguments, *, may_promote: bool) -> None:
    for name, contents in operator.inputs:
        value = arguments[name]
        if name in operator.lists and value is not None:
            shown, items = operator.public_names[name], enumerate(value)
            value = [adopted_values(operator.name, f"{shown}[{at}]", each) for at, each in items]
            arguments[name] = _promoted(value) if may_promote else value
        elif contents in ("Integers", "Labels") or operator.name in GIVE_INDICES:
            arguments[name] = adopted(value)
        else:
            arguments[name] = adopted_values(operator.name, name, value)
    if operator.has_one_dtype and may_promote:
        names = [name for name, contents in operator.inputs if contents != "Labels"]
        for name, value in zip(names, _promoted([arguments[name] for name in names]), strict=True):
            arguments[name] = value


def _promoted(operands: list[Any]) -> list[Any]:
    """Operands that must have one dtype. Autocast mixes floats, so under it the widest wins."""
    floats = [each for each in operands if _is_float(each)]
    if all([each.dtype == floats[0].dtype for each in floats]):
        return operands
    if floats[0].is_meta or not torch.is_autocast_enabled(floats[0].device.type):
        return operands
    widest = floats[0].dtype
    for each in floats:
        widest = torch.promote_types(widest, each.dtype)
    return [each.to(widest) if _is_float(each) else each for each in operands]


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def recorder(name: str) -> Callable[..., Any] | None:
    """What the native module calls if reverse-mode autograd alone must see a call, if anything."""
    operator = OPERATORS[name]
    if name in GIVE_INDICES:
        return operator.run
    return None if issubclass(operator, WithoutGradient) else functions.plain(operator)


def _define_all() -> None:
    for name in _native.OPERATORS:
        if name not in OPERATORS:
            base = Operator if name in GIVE_INDICES else WithoutGradient
            type(name.title().replace("_", ""), (base,), {"name": name})
        operator = OPERATORS[name]
        adder = adder_of(operator) if "accumulate" in operator.names else None
        globals()[name] = partial(_call, operator, adder)


_define_all()
