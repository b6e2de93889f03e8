"""The derivatives of `minimum`, `maximum` and their backward passes.

One of the operands `a` and `b` may be a number, or outside a tracer a list. It stays one, so that
the native module gives it the other's dtype as it always does.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar

import torch
from torch import Tensor

from rifflebox._routing import route
from rifflebox._torch.dispatch import is_traced
from rifflebox._torch.operands import SCALARS, list_like
from rifflebox._torch.operator import Arguments, Operator, keep, kept, shape_of


class _WithNumber(Operator):
    """In the schema, an operand that is no tensor is None, and its value is `number`."""

    backward_name: ClassVar[str]

    @classmethod
    def schema_parameters(cls, described: list[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
        place = described.index(("Tensor", "a"))
        operands = [("Tensor?", "a"), ("Tensor?", "b"), ("Scalar?", "number")]
        return (*described[:place], *operands, *described[place + 2 :])

    @classmethod
    def to_schema(cls, arguments: Arguments) -> Arguments:
        given = {**arguments, "number": None, "wanted": arguments["wanted"] or [True, True]}
        for name in "ab":
            if not isinstance(given[name], torch.Tensor):
                given[name], given["number"] = None, given[name]
        return given

    @classmethod
    def from_schema(cls, arguments: Arguments) -> Arguments:
        number = arguments.pop("number")
        return arguments | {name: number for name in "ab" if arguments[name] is None}

    @classmethod
    def prepare(cls, arguments: Arguments) -> None:
        given = [arguments[name] for name, _ in cls.inputs]
        model, has_number = next(each for each in given if isinstance(each, torch.Tensor)), False
        for name, _ in cls.inputs:
            value = arguments[name]
            if isinstance(value, torch.Tensor):
                continue
            may_stay = isinstance(value, SCALARS) or not is_traced([model])
            if name != "grad" and may_stay and not has_number:
                has_number = True
            else:
                arguments[name] = list_like(cls.name, name, value, model)

    @classmethod
    def save(cls, ctx: Any, _: Any, a: Any, b: Any, ties: str, wanted: Any) -> None:
        constants = None
        if not (isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)):
            constants = [_constant(a), _constant(b)]
            a, b = (each if isinstance(each, torch.Tensor) else None for each in (a, b))
        ctx.backward_name, ctx.ties = cls.backward_name, ties
        ctx.wanted, ctx.constants = wanted, constants
        keep(ctx, a, b)


def _constant(operand: Any) -> Any:
    if isinstance(operand, torch.Tensor):
        return None
    return deepcopy(operand) if type(operand) is list else operand


def _operands(ctx: Any) -> Any:
    if ctx.constants is None:
        return kept(ctx)
    pairs = zip(kept(ctx), ctx.constants, strict=True)
    return [constant if tensor is None else tensor for tensor, constant in pairs]


def _gradients(ctx: Any, grad: Tensor, a: Any, b: Any, wanted: Sequence[bool] | None) -> Any:
    """The backward pass. It spends nothing on a gradient that is unwanted, which is None."""
    return getattr(route(), ctx.backward_name)(grad=grad, a=a, b=b, ties=ctx.ties, wanted=wanted)


def _chosen(ctx: Any, for_a: Tensor | None, for_b: Tensor | None) -> Tensor:
    """At each place, the winner's value, or at a tie the mix that the rule for ties gives."""
    model = for_a if for_a is not None else for_b
    assert model is not None
    operands = _operands(ctx)
    shape = torch.broadcast_shapes(*map(shape_of, operands))
    a, b = (each.expand(shape) if isinstance(each, torch.Tensor) else each for each in operands)
    ones = torch.ones((), dtype=model.dtype, device=model.device).expand(shape)
    # A number's share would be summed, so it is taken from a tensor's.
    is_a_whole = isinstance(a, torch.Tensor)
    if not is_a_whole and not isinstance(b, torch.Tensor):
        a, is_a_whole = list_like(ctx.backward_name, "a", a, ones).expand(shape), True
    of_a, of_b = _gradients(ctx, ones, a, b, [is_a_whole, not is_a_whole])
    shares = (of_a, 1 - of_a) if is_a_whole else (1 - of_b, of_b)
    # The loser's value may be infinite.
    terms = [
        torch.where(share != 0, share * value, 0)
        for share, value in zip(shares, (for_a, for_b), strict=True)
        if value is not None
    ]
    return terms[0] if len(terms) == 1 else terms[0] + terms[1]


class _Pairwise(_WithNumber):
    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        a, b = _operands(ctx)
        of_a, of_b = _gradients(ctx, grad, a, b, ctx.needs_input_grad[:2])
        return {"a": of_a, "b": of_b}

    @classmethod
    def tangent(cls, ctx: Any, /, *, a: Tensor | None, b: Tensor | None, **_: Any) -> Any:
        return _chosen(ctx, a, b)


class Minimum(_Pairwise):
    name, backward_name = "minimum", "minimum_backward"


class Maximum(_Pairwise):
    name, backward_name = "maximum", "maximum_backward"


class _PairwiseBackward(_WithNumber):
    """Both gradients are constant in `a` and `b`."""

    @classmethod
    def backward(cls, ctx: Any, /, *grads: Tensor | None) -> Arguments:
        if not ctx.needs_input_grad[0]:
            return {}
        pairs = zip(grads, ctx.wanted or [True, True], strict=True)
        return {"grad": _chosen(ctx, *[each if is_wanted else None for each, is_wanted in pairs])}

    @classmethod
    def tangent(cls, ctx: Any, /, *, grad: Tensor, **_: Any) -> Any:
        a, b = _operands(ctx)
        return _gradients(ctx, grad, a, b, ctx.wanted)


class MinimumBackward(_PairwiseBackward):
    name = backward_name = "minimum_backward"


class MaximumBackward(_PairwiseBackward):
    name = backward_name = "maximum_backward"
