"""The rules of reverse mode that PyTorch and JAX share, beyond those that are a single call."""

from collections.abc import Sequence
from math import prod
from typing import Any

from rifflebox._routing import route


def of_transpose(grad: Any, axes: Sequence[int] | None) -> Any:
    inverse = None
    if axes is not None:
        inverse = [0] * len(axes)
        for place, axis in enumerate(axes):
            inverse[axis] = place
    return route().transpose(x=grad, axes=inverse)


def of_selection(grad: Any, indices: Any, shape: Sequence[int], axis: int | None) -> Any:
    """For the values that `min`, `max` or `topk` found at `indices`, in an array of `shape`."""
    # PyTorch's `numel` would fix a symbolic shape.
    size = prod(shape) if axis is None else shape[axis]
    if axis is None:
        grad, indices = grad.reshape(()), indices.reshape(())
    keepdims = axis is not None and grad.ndim == len(shape)
    placed = route().select_backward(
        grad=grad, indices=indices, size=size, axis=axis or 0, keepdims=keepdims, check=False
    )
    return placed.reshape(shape) if axis is None else placed
