"""The operators that rearrange.

They take any dtype of a fixed size, and return a new contiguous array with the exact dtype of the
input.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from rifflebox._routing import route

if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import SupportsIndex

    from rifflebox._typing import Array, HostArray, HostIndices, Integers, Pieces


def transpose(
    x: Array | HostArray, axes: Integers | None = None, *, out: Array | None = None
) -> Array:
    """Return a contiguous copy of `x` with its axes permuted.

    Args:
        x: An array of any fixed-size dtype.
        axes: Axis ``i`` of the result is axis ``axes[i]`` of `x`. Each axis is named once, and a
            negative one counts from the end. None reverses them.
        out: An array to write the result into and return. It has the result's library, device,
            dtype and shape, may be strided, and shares no address range with an input.

    Raises:
        TypeError: For an unsupported dtype or kind of array, or an `out` of another one.
        ValueError: For an axis that is out of range, repeated or missing, `out` where a gradient is
            needed, or any other fault of `out`.
        MemoryError: When host or GPU memory runs out.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> transpose([[1, 2, 3], [4, 5, 6]])
        array([[1, 4],
               [2, 5],
               [3, 6]])
    """
    return route().transpose(x=x, axes=axes, out=out)


def invert_permutation(
    p: Array | HostIndices, *, out: Array | None = None, check: bool = True
) -> Array:
    """Return the vector, of the dtype of `p`, for which ``result[p[i]] == i``.

    Args:
        p: ``[N]`` integers that hold each of 0 to ``N - 1`` once.
        out: As in `transpose`. After an error about a value, its contents are unspecified.
        check: With False, a `p` that is no permutation gives unspecified values instead of an
            error, and a GPU call does not wait, so it can be captured in a CUDA graph.

    Raises:
        ValueError: For the first value that is out of range or repeats an earlier one. The other
            errors are those of `transpose`.

    Example:
        >>> invert_permutation([2, 0, 1])
        array([1, 2, 0])
    """
    return route().invert_permutation(p=p, out=out, check=check)


def concat(
    arrays: Sequence[Array | HostArray], axis: SupportsIndex = 0, *, out: Array | None = None
) -> Array:
    """Join arrays along an axis. `split` is the way back.

    Args:
        arrays: One or more arrays of one dtype and device. Their shapes differ only along `axis`,
            where a length may be zero.
        axis: A negative one counts from the end.
        out: As in `transpose`.

    Raises:
        TypeError: For two dtypes: nothing is promoted.
        ValueError: For shapes or devices that differ. The other errors are those of `transpose`.

    Example:
        >>> concat([[[1, 2], [3, 4]], [[5], [6]]], axis=1)
        array([[1, 2, 5],
               [3, 4, 6]])
    """
    return route().concat(arrays=arrays, axis=axis, out=out)


@overload
def split(
    x: Array | HostArray, sizes: Integers, axis: SupportsIndex = 0, *, out: None = None
) -> list[Array]: ...
@overload
def split(
    x: Array | HostArray, sizes: Integers, axis: SupportsIndex = 0, *, out: Pieces
) -> Pieces: ...
def split(
    x: Array | HostArray, sizes: Integers, axis: SupportsIndex = 0, *, out: Pieces | None = None
) -> list[Array] | Pieces:
    """Copy the consecutive pieces of `x` along an axis.

    Args:
        x: An array of any fixed-size dtype.
        sizes: The length of each piece, not the points to cut at. They sum to the axis's length.
        axis: A negative one counts from the end.
        out: A list or tuple with an item for each piece: an array as in `transpose`, or None to
            skip that piece. No two share an address range.

    Returns:
        A list of new contiguous arrays, or else `out` itself, with any None still in it.

    Raises:
        ValueError: For a negative size or a wrong sum. The other errors are those of `transpose`.

    Example:
        >>> split([1, 2, 3, 4, 5], [2, 3])
        [array([1, 2]), array([3, 4, 5])]
    """
    return route().split(x=x, sizes=sizes, axis=axis, out=out)


def take(
    x: Array | HostArray,
    indices: Array | HostIndices,
    axis: SupportsIndex = 0,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Return the slices of `x` at `indices` along an axis, as `numpy.take` does.

    Args:
        x: An array of any fixed-size dtype.
        indices: Integers of any dtype and rank, whose axes replace `axis` in the result. For an
            axis of length ``n`` they lie from ``-n`` to ``n - 1``.
        axis: A negative one counts from the end.
        out: As in `transpose`. After an `IndexError`, its contents are unspecified.
        check: With False, an index that is out of range reads zeros instead of being an error, and
            a GPU call does not wait, so it can be captured in a CUDA graph.

    Raises:
        IndexError: For the first index that is out of range. The other errors are those of
            `transpose`.

    Example:
        >>> take([[1, 2], [3, 4], [5, 6]], [-1, 0])
        array([[5, 6],
               [1, 2]])
    """
    return route().take(x=x, indices=indices, axis=axis, out=out, check=check)


def take_backward(
    grad: Array | HostArray,
    indices: Array | HostIndices,
    size: SupportsIndex,
    axis: SupportsIndex = 0,
    *,
    out: Array | None = None,
    check: bool = True,
) -> Array:
    """Return the gradient of `take`: each slice is the sum of those of `grad` that came from it.

    A slice that was never taken is zero. The order of addition depends on the indices alone, so
    every run and device gives the same bits. float16 and bfloat16 are summed in float32 and rounded
    once.

    Args:
        grad: float16, bfloat16, float32 or float64, with the shape of the result of `take`.
        indices: As in `take`.
        size: The length of `axis` in the input of `take`, and so in this result.
        axis: As in `take`.
        out: As in `take`. It is overwritten, not added to.
        check: As in `take`. With False, an index that is out of range adds nothing.

    Raises:
        IndexError: For the first index that is out of range. The other errors are those of
            `transpose`.

    Example:
        >>> take_backward([1.0, 2.0, 4.0], [-1, 0, 0], 3)
        array([6., 0., 1.])
    """
    return route().take_backward(
        grad=grad, indices=indices, size=size, axis=axis, out=out, check=check
    )
