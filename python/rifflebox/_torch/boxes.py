"""The derivatives of the operators on boxes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import forward_ad

from rifflebox._torch.dispatch import needs_gradient
from rifflebox._torch.operands import list_like
from rifflebox._torch.operator import Operator, keep
from rifflebox._torch.overlap import slopes

if TYPE_CHECKING:
    from torch import Tensor

    from rifflebox._torch.operator import Arguments


class BoxIou(Operator):
    name = "box_iou"

    @classmethod
    def prepare(cls, arguments: Arguments) -> None:
        for name, other in [("a", "b"), ("b", "a")]:
            if not isinstance(arguments[name], torch.Tensor):
                model = arguments[other]
                rows = list_like(cls.name, name, arguments[name], model)
                arguments[name] = rows.reshape(0, *model.shape[1:]) if rows.shape == (0,) else rows

    @classmethod
    def expect_gradients_exist(cls, arguments: Arguments) -> None:
        for name in "ab":
            if needs_gradient(arguments[name]):
                _expect_upright(name, arguments[name])

    @classmethod
    def save(
        cls,
        ctx: Any,
        _: Any,
        a: Tensor,
        b: Tensor,
        box_format: Any,
        overlap: str,
        legacy_plus_one: bool,
        aligned: bool,
    ) -> None:
        if ctx.is_plain:
            _expect_upright("a" if a.requires_grad else "b", a)
        ctx.options = box_format, overlap, legacy_plus_one, aligned
        keep(ctx, a, b)

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        a, b = ctx.saved_tensors
        _expect_upright("a", a)
        of_a, of_b = (grad[..., None] * each for each in slopes(a, b, *ctx.options))
        if grad.ndim == 2:
            of_a, of_b = of_a.sum(1), of_b.sum(0)
        return {"a": of_a.to(a.dtype), "b": of_b.to(b.dtype)}

    @classmethod
    def tangent(cls, ctx: Any, /, *, a: Tensor, b: Tensor, **_: Any) -> Any:
        primal_a, primal_b = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
        _expect_upright("a", primal_a)
        by_a, by_b = slopes(primal_a, primal_b, *ctx.options)
        return (by_a * (a if by_a.ndim == 2 else a[:, None]) + by_b * b).sum(-1)


def _expect_upright(name: str, boxes: Tensor) -> None:
    if (boxes.ndim == 2 and boxes.shape[1] > 4) or boxes.shape[1:] == (4, 2):
        raise ValueError(
            f"box_iou: {name} requires a gradient, but only upright boxes have one: "
            f"pass {name}.detach()"
        )
