"""The smaller or the larger of two arrays at each place, and the backward passes."""

from __future__ import annotations

from typing import TYPE_CHECKING, overload

from rifflebox._routing import route

if TYPE_CHECKING:
    from rifflebox._typing import Array, HostArray, Pair, Ties


def minimum(
    a: Array | HostArray, b: Array | HostArray, *, ties: Ties = "split", out: Array | None = None
) -> Array:
    """Return the smaller of `a` and `b` at each place.

    The result is NaN where either is, and -0 is smaller than +0.

    Args:
        a, b: Bools, integers or floats of one dtype and device, which broadcast as in NumPy. A list
            or a scalar, Python's or NumPy's, takes the dtype of the array beside it.
        ties: The rule of `minimum_backward`, which PyTorch's backward pass follows. It does not
            change the result.
        out: An array to write the result into and return. It has the result's library, device,
            dtype and shape, and may be strided. It is exactly `a` or `b`, or else shares no address
            range with them.

    Raises:
        TypeError: For an unsupported dtype or kind of array, two dtypes, a float scalar beside
            integers, or an `out` of another dtype or kind.
        ValueError: For shapes that do not broadcast, a scalar that the dtype cannot hold, `out`
            where a gradient is needed, or any other fault of `out`.
        MemoryError: When host or GPU memory runs out.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> minimum([[1, 9], [4, 7]], 5)
        array([[1, 5],
               [4, 5]])
    """
    return route().minimum(a=a, b=b, ties=ties, out=out)


def maximum(
    a: Array | HostArray, b: Array | HostArray, *, ties: Ties = "split", out: Array | None = None
) -> Array:
    """Return the larger of `a` and `b` at each place.

    The rules, arguments and errors are those of `minimum`.

    Example:
        >>> maximum([[1], [5]], [0, 3, 9])
        array([[1, 3, 9],
               [5, 5, 9]])
    """
    return route().maximum(a=a, b=b, ties=ties, out=out)


@overload
def minimum_backward(
    grad: Array | HostArray,
    a: Array | HostArray,
    b: Array | HostArray,
    *,
    ties: Ties = "split",
    out: None = None,
    accumulate: bool = False,
) -> tuple[Array, Array]: ...
@overload
def minimum_backward(
    grad: Array | HostArray,
    a: Array | HostArray,
    b: Array | HostArray,
    *,
    ties: Ties = "split",
    out: Pair,
    accumulate: bool = False,
) -> Pair: ...
def minimum_backward(
    grad: Array | HostArray,
    a: Array | HostArray,
    b: Array | HostArray,
    *,
    ties: Ties = "split",
    out: Pair | None = None,
    accumulate: bool = False,
) -> tuple[Array, Array] | Pair:
    """Return the gradients of `minimum` for `a` and for `b`, which have their shapes.

    The operand that is strictly smaller gets `grad`. The gradient of a broadcast operand is summed
    in an order that depends on the shapes alone, so every run and device gives the same bits.
    float16 and bfloat16 are summed in float32 and rounded once.

    Args:
        grad: float16, bfloat16, float32 or float64, with the shape of the result of `minimum`.
        a, b: As in `minimum`, with the dtype of `grad`. The gradient of a scalar has rank 0.
        ties: Where the operands are equal or one is NaN, "split" gives each half of `grad`, and
            "second" gives all of it to `b`.
        out: Two items, each an array as in `minimum`, or None to skip that gradient. They share no
            address range with each other or with an input.
        accumulate: With True, the gradients are added to `out`.

    Returns:
        The tuple ``(grad_a, grad_b)``, or else `out` itself, with any None still in it.

    Raises:
        ValueError: For a `grad` of another shape, or `accumulate` without `out`. The other errors
            are those of `minimum`.

    Example:
        >>> minimum_backward([1.0, 1.0, 1.0], [1.0, 2.0, 3.0], 2.0)
        (array([1. , 0.5, 0. ]), array(1.5))
    """
    return route().minimum_backward(grad=grad, a=a, b=b, ties=ties, out=out, accumulate=accumulate)


@overload
def maximum_backward(
    grad: Array | HostArray,
    a: Array | HostArray,
    b: Array | HostArray,
    *,
    ties: Ties = "split",
    out: None = None,
    accumulate: bool = False,
) -> tuple[Array, Array]: ...
@overload
def maximum_backward(
    grad: Array | HostArray,
    a: Array | HostArray,
    b: Array | HostArray,
    *,
    ties: Ties = "split",
    out: Pair,
    accumulate: bool = False,
) -> Pair: ...
def maximum_backward(
    grad: Array | HostArray,
    a: Array | HostArray,
    b: Array | HostArray,
    *,
    ties: Ties = "split",
    out: Pair | None = None,
    accumulate: bool = False,
) -> tuple[Array, Array] | Pair:
    """Return the gradients of `maximum` for `a` and for `b`, which have their shapes.

    The operand that is strictly larger gets `grad`. All else is as in `minimum_backward`.

    Example:
        >>> maximum_backward([1.0, 1.0, 1.0], [1.0, 2.0, 3.0], 2.0, ties="second")
        (array([0., 0., 1.]), array(2.))
    """
    return route().maximum_backward(grad=grad, a=a, b=b, ties=ties, out=out, accumulate=accumulate)
