"""The operators on two arrays of boxes, and their derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from rifflebox._routing import route
from rifflebox._torch.operands import list_like
from rifflebox._torch.operator import Arguments, Operator, keep
from rifflebox._torch.overlap import upright_slopes
from rifflebox._torch.state import is_in_forward_mode
from rifflebox._torch.without_gradient import WithoutGradient

_OPTIONS = ("box_format", "angle", "overlap", "legacy_plus_one", "aligned")


class _TakesLists(Operator):
    @classmethod
    def prepare(cls, arguments: Arguments) -> None:
        super().prepare(arguments)
        inputs = [(name, contents) for name, contents in cls.inputs if contents != "Labels"]
        tensors = [arguments[name] for name, _ in inputs if torch.is_tensor(arguments[name])]
        for name, contents in inputs:
            if tensors and not isinstance(arguments[name], torch.Tensor):
                model = tensors[-1]
                rows = list_like(cls.name, name, arguments[name], model)
                has_no_boxes = contents == "Boxes" and rows.shape == (0,)
                arguments[name] = rows.reshape(0, *model.shape[1:]) if has_no_boxes else rows


class BoxIou(_TakesLists):
    name = "box_iou"

    @classmethod
    def save(
        cls,
        ctx: Any,
        _: Any,
        a: Tensor,
        b: Tensor,
        box_format: str | None,
        angle: str | None,
        overlap: str,
        legacy_plus_one: bool,
        aligned: bool,
    ) -> None:
        values = box_format, angle, overlap, legacy_plus_one, aligned
        ctx.options = dict(zip(_OPTIONS, values, strict=True))
        keep(ctx, a, b)

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        a, b = ctx.saved_tensors
        if (torch.is_grad_enabled() or is_in_forward_mode()) and _is_upright(a):
            # A higher order may follow, which the native operator does not have.
            of_a, of_b = upright_slopes(a, b, **_without_angle(ctx.options), weights=grad)
            if grad.ndim == 2:
                of_a, of_b = of_a.sum(1), of_b.sum(0)
        else:
            wanted = ctx.needs_input_grad[:2]
            of_a, of_b = route().box_iou_backward(grad=grad, a=a, b=b, **ctx.options, wanted=wanted)
        # Autograd rounds them to the boxes' dtype.
        return {"a": of_a, "b": of_b}

    @classmethod
    def tangent(cls, ctx: Any, /, *, a: Tensor, b: Tensor, **_: Any) -> Any:
        primal_a, primal_b = (forward_ad.unpack_dual(each).primal for each in ctx.saved_tensors)
        by_a, by_b = _slopes(primal_a, primal_b, ctx.options)
        a, b = _in_rows(a), _in_rows(b)
        return (by_a * (a if by_a.ndim == 2 else a[:, None]) + by_b * b).sum(-1)


class BoxIouBackward(_TakesLists):
    name = "box_iou_backward"

    @classmethod
    def to_schema(cls, arguments: Arguments) -> Arguments:
        return {**arguments, "wanted": arguments["wanted"] or [True, True]}

    @classmethod
    def backward(cls, ctx: Any, /, *grads: Any) -> Arguments:
        raise ValueError(
            f"{cls.name}: the results have no gradient: only box_iou of upright boxes has second "
            "derivatives"
        )

    @classmethod
    def tangent(cls, ctx: Any, /, **tangents: Any) -> Any:
        return cls.backward(ctx)


class OverlappingPairs(_TakesLists, WithoutGradient):
    name = "overlapping_pairs"
    choosing = ("groups_a", "groups_b")


def _is_upright(boxes: Tensor) -> bool:
    return bool(boxes.ndim == 2 and boxes.shape[1] == 4)


def _without_angle(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _OPTIONS if name != "angle"}


def _in_rows(boxes: Tensor) -> Tensor:
    return boxes if boxes.ndim == 2 else boxes.reshape(-1, 8)


def _slopes(a: Tensor, b: Tensor, options: dict[str, Any]) -> Sequence[Tensor]:
    """For each pair, how its overlap changes with the numbers of `a`, and with those of `b`."""
    if _is_upright(a):
        return upright_slopes(a, b, **_without_angle(options))
    a, b = _in_rows(a), _in_rows(b)
    a, b = torch.broadcast_tensors(a if options["aligned"] else a[:, None], b)
    rows_a, rows_b = a.reshape(-1, a.shape[-1]), b.reshape(-1, a.shape[-1])
    ones = torch.ones(rows_a.shape[0], dtype=a.dtype, device=a.device)
    slopes = route().box_iou_backward(grad=ones, a=rows_a, b=rows_b, **options | {"aligned": True})
    return [each.reshape(a.shape) for each in slopes]
