"""The derivatives of the operators that rearrange. Each is linear, so it is its own tangent."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

import rifflebox
from rifflebox._gradients import of_transpose
from rifflebox._torch.operator import Arguments, Operator, indices_beside, keep, kept, shape_of


class Transpose(Operator):
    name = "transpose"

    @classmethod
    def save(cls, ctx: Any, _: Any, axes: Any) -> None:
        ctx.axes = axes if axes is None or type(axes) is tuple else [*map(int, axes)]

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        return {"x": of_transpose(grad, ctx.axes)}

    @classmethod
    def tangent(cls, ctx: Any, /, *, x: Tensor, **_: Any) -> Any:
        return rifflebox.transpose(x, ctx.axes)


class Concat(Operator):
    name = "concat"

    @classmethod
    def save(cls, ctx: Any, _: Any, arrays: Sequence[Any], axis: Any) -> None:
        ctx.axis = int(axis)
        ctx.shapes = [shape_of(array) for array in arrays]
        ctx.wanted = [getattr(array, "requires_grad", False) for array in arrays]

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        sizes = [shape[ctx.axis] for shape in ctx.shapes]
        if all(ctx.wanted):
            return {"arrays": rifflebox.split(grad, sizes, ctx.axis)}
        # Constant pieces at either end, such as a long cache, are not copied.
        starts = [0, *accumulate(sizes)]
        first, end = ctx.wanted.index(True), len(sizes) - ctx.wanted[::-1].index(True)
        part = grad.narrow(ctx.axis, starts[first], starts[end] - starts[first])
        pieces = rifflebox.split(part, sizes[first:end], ctx.axis)
        return {"arrays": [pieces[at - first] if w else None for at, w in enumerate(ctx.wanted)]}

    @classmethod
    def tangent(cls, ctx: Any, /, *, arrays: Sequence[Tensor | None], **_: Any) -> Any:
        model = next(array for array in arrays if array is not None)
        pieces = [
            model.new_zeros(shape) if array is None else array
            for array, shape in zip(arrays, ctx.shapes, strict=True)
        ]
        return rifflebox.concat(pieces, ctx.axis)


class Split(Operator):
    name = "split"

    @classmethod
    def save(cls, ctx: Any, pieces: Sequence[Tensor], axis: Any) -> None:
        ctx.axis = int(axis)
        ctx.sizes = None if ctx.is_plain else [piece.shape[ctx.axis] for piece in pieces]

    @classmethod
    def backward(cls, ctx: Any, grads: Sequence[Tensor], /) -> Arguments:
        return {"x": rifflebox.concat(grads, ctx.axis)}

    @classmethod
    def tangent(cls, ctx: Any, /, *, x: Tensor, **_: Any) -> Any:
        return rifflebox.split(x, ctx.sizes, ctx.axis)


class Take(Operator):
    name = "take"

    @classmethod
    def save(cls, ctx: Any, taken: Tensor, x: Any, indices: Any, axis: Any) -> None:
        shape = shape_of(x)
        ctx.axis, ctx.size = int(axis) % len(shape), shape[axis]
        keep(ctx, indices_beside(indices, taken))

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        (indices,), is_complex = kept(ctx), grad.is_complex()
        parts = torch.view_as_real(grad.resolve_conj()) if is_complex else grad
        sums = rifflebox.take_backward(parts, indices, ctx.size, ctx.axis, check=False)
        return {"x": torch.view_as_complex(sums) if is_complex else sums}

    @classmethod
    def tangent(cls, ctx: Any, /, *, x: Tensor, **_: Any) -> Any:
        return rifflebox.take(x, kept(ctx)[0], ctx.axis, check=False)


class TakeBackward(Operator):
    name = "take_backward"

    @classmethod
    def save(cls, ctx: Any, sums: Tensor, indices: Any, axis: Any) -> None:
        ctx.axis, ctx.size = int(axis), sums.shape[axis]
        keep(ctx, indices_beside(indices, sums))

    @classmethod
    def backward(cls, ctx: Any, grad: Tensor, /) -> Arguments:
        return {"grad": rifflebox.take(grad, kept(ctx)[0], ctx.axis, check=False)}

    @classmethod
    def tangent(cls, ctx: Any, /, *, grad: Tensor, **_: Any) -> Any:
        return rifflebox.take_backward(grad, kept(ctx)[0], ctx.size, ctx.axis, check=False)
