"""The operators that select values along an axis, and their backward pass.

They take bools, integers, float16, bfloat16, float32 and float64.
"""

from __future__ import annotations

from types import GenericAlias
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from rifflebox._routing import route

if TYPE_CHECKING:
    from typing import SupportsIndex

    from rifflebox._typing import Array, HostArray, HostIndices, Pair
    from rifflebox._typing import Selection as Selection
else:

    class Selection(NamedTuple):
        """The result of `min`, `max` and `topk`: the selected values, and their int64 indices."""

        values: Any
        indices: Any

        # A generic named tuple needs Python 3.11.
        __class_getitem__ = classmethod(GenericAlias)

    # Pickles then name no private module.
    Selection.__module__ = "rifflebox"


@overload
def min(
    x: Array | HostArray,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    out: None = None,
) -> Selection[Array]: ...
@overload
def min(
    x: Array | HostArray, axis: SupportsIndex | None = None, *, keepdims: bool = False, out: Pair
) -> Pair: ...
def min(
    x: Array | HostArray,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    out: Pair | None = None,
) -> Selection[Array] | Pair:
    """Return the smallest values of `x` along an axis, and their indices.

    The first of equal values wins, -0 equals +0, and the first NaN beats every other value.

    Args:
        x: Bools, integers or floats.
        axis: A negative one counts from the end. None searches all of `x`, and counts its elements
            in row-major order.
        keepdims: With True, the searched axes stay in the results, with length one.
        out: Two arrays to write the values and the indices into. Each has its result's library,
            device, dtype and shape, and may be strided. They share no address range with each other
            or with `x`.

    Returns:
        The named tuple ``(values, indices)``, or else `out` itself. The indices are int64, and the
        values are the elements of `x` at them.

    Raises:
        TypeError: For an unsupported dtype or kind of array, or an `out` of another one.
        ValueError: For an axis that is out of range or empty, `out` where a gradient is needed, or
            any other fault of `out`.
        MemoryError: When host or GPU memory runs out.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> min([[4, 2, 2], [1, 5, 3]], axis=1)
        Selection(values=array([2, 1]), indices=array([1, 0]))
    """
    pair = route().min(x=x, axis=axis, keepdims=keepdims, out=out)
    return Selection(*pair) if out is None else out


@overload
def max(
    x: Array | HostArray,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    out: None = None,
) -> Selection[Array]: ...
@overload
def max(
    x: Array | HostArray, axis: SupportsIndex | None = None, *, keepdims: bool = False, out: Pair
) -> Pair: ...
def max(
    x: Array | HostArray,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    out: Pair | None = None,
) -> Selection[Array] | Pair:
    """Return the largest values of `x` along an axis, and their indices.

    The rules, arguments and errors are those of `min`.

    Example:
        >>> max([[4, 2, 2], [1, 5, 3]])
        Selection(values=array(5), indices=array(4))
    """
    pair = route().max(x=x, axis=axis, keepdims=keepdims, out=out)
    return Selection(*pair) if out is None else out


def argmin(
    x: Array | HostArray,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the int64 indices of `min` alone. `out` is one array, and all else is as in `min`.

    Example:
        >>> argmin([1.0, float("nan"), 0.0])
        array(1)
    """
    return route().argmin(x=x, axis=axis, keepdims=keepdims, out=out)


def argmax(
    x: Array | HostArray,
    axis: SupportsIndex | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the int64 indices of `max` alone. `out` is one array, and all else is as in `min`.

    Example:
        >>> argmax([[0.1, 0.7], [0.6, 0.2]], axis=0)
        array([1, 0])
    """
    return route().argmax(x=x, axis=axis, keepdims=keepdims, out=out)


@overload
def topk(
    x: Array | HostArray,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = True,
    out: None = None,
) -> Selection[Array]: ...
@overload
def topk(
    x: Array | HostArray,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = True,
    out: Pair,
) -> Pair: ...
def topk(
    x: Array | HostArray,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = True,
    out: Pair | None = None,
) -> Selection[Array] | Pair:
    """Return the first `k` values of a stable sort along an axis, best first, and their indices.

    Equal values go by lower index, -0 equals +0, and NaN is larger than any other value.

    Args:
        x: Bools, integers or floats.
        k: From zero to the length of the axis.
        axis: A negative one counts from the end.
        largest: With False, the smallest values are selected, in rising order.
        out: As in `min`.

    Returns:
        As `min` does. The axis has length `k` in both results.

    Raises:
        ValueError: For a `k` that is out of range. The other errors are those of `min`.

    Example:
        >>> topk([0.2, 0.9, 0.5, 0.9], 3)
        Selection(values=array([0.9, 0.9, 0.5]), indices=array([1, 3, 2]))
    """
    pair = route().topk(x=x, k=k, axis=axis, largest=largest, out=out)
    return Selection(*pair) if out is None else out


def select_backward(
    grad: Array | HostArray,
    indices: Array | HostIndices,
    size: SupportsIndex,
    axis: SupportsIndex,
    *,
    keepdims: bool = True,
    out: Array | None = None,
    accumulate: bool = False,
    check: bool = True,
) -> Array:
    """Return the gradient of `min`, `max` or `topk`: zeros, with `grad` placed at `indices`.

    Args:
        grad: float16, bfloat16, float32 or float64, with the shape of `indices`.
        indices: Integers of any dtype, from ``-size`` to ``size - 1``. None may be repeated within
            a slice, as one of its gradients would be lost: `take_backward` sums them.
        size: The length of `axis` in the input of the forward pass, and so in this result.
        axis: An axis of the result. A negative one counts from the end. After ``axis=None``, pass
            0 with the number of elements and ``keepdims=False``, and reshape the result.
        keepdims: Whether `grad` and `indices` have that axis. Pass what `min` or `max` was given.
        out: An array to write the result into and return, as an item of the `out` of `min`. After
            an `IndexError`, its contents are unspecified.
        accumulate: With True, `grad` is added to `out`, whose other elements stay as they are.
        check: With False, an index that is out of range places nothing, any gradient of a repeated
            one may count, and a GPU call does not wait, so it can be captured in a CUDA graph.

    Raises:
        IndexError: For the first index that is out of range.
        ValueError: For a repeated index, shapes that differ, or `accumulate` without `out`. The
            other errors are those of `min`.

    Example:
        >>> select_backward([[5.0], [7.0]], [[2], [0]], 3, axis=1)
        array([[0., 0., 5.],
               [7., 0., 0.]])
    """
    return route().select_backward(
        grad=grad,
        indices=indices,
        size=size,
        axis=axis,
        keepdims=keepdims,
        out=out,
        accumulate=accumulate,
        check=check,
    )
