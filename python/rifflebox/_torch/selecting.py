"""The derivatives of the operators that select values along an axis."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

import rifflebox
from rifflebox._gradients import of_selection
from rifflebox._torch.operator import Arguments, Operator, indices_beside, keep, kept


class _Selection(Operator):
    """Its results are values of `x`, and their indices along `axis`."""

    @classmethod
    def save(cls, ctx: Any, pair: Any, x: Tensor, axis: Any) -> None:
        ctx.shape = shape = x.shape
        ctx.axis = None if axis is None else int(axis) % len(shape)
        keep(ctx, pair[1])
        if ctx.is_plain:
            # Autograd would otherwise fill a tensor with the zero gradients of the indices.
            ctx.set_materialize_grads(False)

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor | None, _: Any, /) -> Arguments:
        if grad is None:
            return {}
        return {"x": of_selection(grad, kept(ctx)[0], ctx.shape, ctx.axis)}

    @classmethod
    def tangent(cls, ctx: Any, /, *, x: Tensor, **_: Any) -> Any:
        (indices,) = kept(ctx)
        if ctx.axis is None:
            return rifflebox.take(x.reshape(-1), indices, check=False), None
        return _picked(x, indices, ctx.axis), None


def _picked(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The elements that `select_backward` places at `indices`, or zeros where it places none."""
    size = x.shape[axis]
    if size == 0:
        return x.new_zeros(indices.shape)
    places = indices.long() if indices.ndim == x.ndim else indices.long().unsqueeze(axis)
    is_inside = (places >= -size) & (places < size)
    return torch.where(is_inside, x.gather(axis, places % size), 0).reshape(indices.shape)


class Min(_Selection):
    name = "min"


class Max(_Selection):
    name = "max"


class Topk(_Selection):
    name = "topk"


class SelectBackward(Operator):
    name = "select_backward"

    @classmethod
    def save(cls, ctx: Any, placed: Tensor, indices: Any, axis: Any, keepdims: bool) -> None:
        ctx.axis, ctx.size, ctx.keepdims = int(axis) % placed.ndim, placed.shape[axis], keepdims
        keep(ctx, indices_beside(indices, placed))

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        return {"grad": _picked(grad, kept(ctx)[0], ctx.axis)}

    @classmethod
    def tangent(cls, ctx: Any, /, *, grad: Tensor, **_: Any) -> Any:
        return rifflebox.select_backward(
            grad, kept(ctx)[0], ctx.size, ctx.axis, keepdims=ctx.keepdims, check=False
        )
