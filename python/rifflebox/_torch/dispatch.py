"""The way that a call takes through PyTorch. `torch.compile` reads all of this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from rifflebox import _native
from rifflebox._torch import functions
from rifflebox._torch.arguments import for_dispatcher, named_operands, wrong_type
from rifflebox._torch.operator import Arguments, Operator, arrays_of
from rifflebox._torch.state import is_compiling, is_in_forward_mode, is_in_transform


def call(operator: type[Operator], arguments: Arguments) -> Any:
    """Run an operator so that autograd, the transforms and the tracers all see it."""
    if is_compiling():
        # The dispatcher would drop a tangent, and fails in a transform. An error breaks the graph.
        if is_in_forward_mode():
            raise ValueError(f"{operator.name}: forward-mode gradients cannot be compiled")
        if is_in_transform():
            raise ValueError(f"{operator.name}: torch.func transforms cannot be compiled")
        return _call_registered(operator, arguments)
    if is_in_transform():
        return functions.apply(operator, arguments, run, call)
    if not is_in_forward_mode(if_unknown=True) and is_traced(arrays_of(operator, arguments)):
        return _call_registered(operator, arguments)
    return functions.apply(operator, arguments, run, None)


def run(operator: type[Operator], arguments: Arguments) -> Any:
    """As `call`, where no gradient is wanted."""
    if is_traced(arrays_of(operator, arguments)):
        return _call_registered(operator, arguments)
    return operator.run(**arguments)


def is_traced(inputs: Sequence[Any]) -> bool:
    """Whether a call on `inputs` must pass through the dispatcher."""
    return is_compiling() or _native.is_traced(inputs)


def registered(operator: type[Operator]) -> Any:
    import rifflebox.torch  # noqa: F401

    return getattr(torch.ops.rifflebox, operator.name)


def _call_registered(operator: type[Operator], arguments: Arguments) -> Any:
    results = registered(operator)(*for_dispatcher(operator, arguments))
    if arguments.get("wanted") is None:
        return results
    pairs = zip(results, arguments["wanted"], strict=True)
    return tuple([result if is_wanted else None for result, is_wanted in pairs])


def needs_gradient(value: Any) -> bool:
    """Whether autograd, in either direction, expects results to depend on `value`."""
    if not isinstance(value, torch.Tensor):
        return False
    if value.requires_grad and torch.is_grad_enabled():
        return True
    return is_in_forward_mode() and forward_ad.unpack_dual(value).tangent is not None


def expect_no_gradients(operator: str, operands: Sequence[tuple[str, Any]]) -> None:
    for name, value in operands:
        if needs_gradient(value):
            raise ValueError(
                f"{operator}: {name} requires a gradient, but a call with out has none: "
                f"pass {name}.detach()"
            )


def call_into(operator: type[Operator], arguments: Arguments, out: Any) -> Any:
    """As `call`, but copy the results to `out`."""
    if operator.may_skip_results and operator.results is not None:
        expect_items(operator.name, out, len(operator.results))
        arguments["wanted"] = [each is not None for each in out]
    if operator.is_differentiable:
        expect_no_gradients(operator.name, named_operands(operator, arguments))
    results = call(operator, arguments)
    if isinstance(results, torch.Tensor):
        copies = [("out", out, results)]
    else:
        expect_items(operator.name, out, len(results))
        copies = [
            (f"out[{place}]", out[place], result)
            for place, result in enumerate(results)
            if not (operator.may_skip_results and out[place] is None)
        ]
    for name, target, result in copies:
        _expect_room(operator.name, name, target, result)
    for _, target, result in copies:
        target.copy_(result)
    return out


def expect_items(operator: str, out: Any, count: int) -> None:
    if not isinstance(out, (list, tuple)):
        raise wrong_type(operator, "out", out, "a list or a tuple")
    if len(out) != count:
        raise ValueError(f"{operator}: out has length {len(out)}, but must have {count} items")


def _expect_room(operator: str, name: str, target: Any, result: Tensor) -> None:
    """`copy_` would convert, broadcast and move."""
    if not isinstance(target, torch.Tensor):
        raise wrong_type(operator, name, target, "a PyTorch tensor")
    expect_no_gradients(operator, [(name, target)])
    if target.dtype != result.dtype:
        raise TypeError(f"{operator}: {name} is {target.dtype}, but the result is {result.dtype}")
    if target.device != result.device:
        raise ValueError(
            f"{operator}: {name} is on {target.device}, but the result is on {result.device}"
        )
    if target.shape != result.shape:
        raise ValueError(
            f"{operator}: {name} has shape {list(target.shape)}, but must have {list(result.shape)}"
        )
