"""The overlaps of two arrays of boxes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rifflebox._routing import route

if TYPE_CHECKING:
    from rifflebox._typing import Angle, Array, BoxFormat, HostValues, Labels, PairOverlap, Rows


def box_iou(
    a: Array | Rows,
    b: Array | Rows,
    *,
    box_format: BoxFormat | None = None,
    angle: Angle | None = None,
    overlap: PairOverlap = "iou",
    legacy_plus_one: bool = False,
    aligned: bool = False,
) -> Array:
    """Return the overlap of each box of `a` with each box of `b`.

    Upright overlap is ``inter / (area_a + area_b - inter)``, each operation rounded to the result's
    type. A pair with a box whose corners float32 cannot hold is worked in float64. The overlap of
    other shapes is within 1e-6 of the exact value, for quadrilaterals up to an aspect ratio of 1e8.
    That of 3-D boxes is of volumes. A box with a size that is not positive overlaps nothing.
    PyTorch can differentiate every format.

    On a GPU the call runs on the current stream and never waits, so it can be captured in a CUDA
    graph. Nor can it report a box that is not finite or whose edges cross: there, that gives NaN.

    Args:
        a: ``N`` boxes, as in `nms`.
        b: ``M`` boxes of the same format and dtype. A list takes the other operand's dtype.
        box_format: As in `nms`.
        angle: As in `nms`. Rotated boxes need it.
        overlap: ``"iou"`` divides the intersection by the union, ``"ios"`` by the smaller area,
            and ``"iof"`` by that of the box of `a`. ``"probiou"``, for rotated boxes, compares them
            as Gaussians.
        legacy_plus_one: As in `nms`.
        aligned: Compare each row of `a` with the same row of `b` only.

    Returns:
        ``[N, M]``, or ``[N]`` with `aligned`, in the library and on the device of the first
        argument that is an array. It is float64 for float64 and integer boxes, else float32.

    Raises:
        TypeError: For an unsupported dtype or kind of array, or two dtypes.
        ValueError: For a wrong shape or option, arrays on different devices, or on the CPU a bad
            box.
        MemoryError: When host or GPU memory runs out.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> box_iou([[0, 0, 10, 10]], [[0, 0, 10, 5], [20, 20, 30, 30]])
        array([[0.5, 0. ]])
    """
    return route().box_iou(
        a=a,
        b=b,
        box_format=box_format,
        angle=angle,
        overlap=overlap,
        legacy_plus_one=legacy_plus_one,
        aligned=aligned,
    )


def box_iou_backward(
    grad: Array | Rows | HostValues,
    a: Array | Rows,
    b: Array | Rows,
    *,
    box_format: BoxFormat | None = None,
    angle: Angle | None = None,
    overlap: PairOverlap = "iou",
    legacy_plus_one: bool = False,
    aligned: bool = False,
) -> tuple[Array, Array]:
    """Return the gradients of `box_iou` for `a` and for `b`. PyTorch's autograd calls this.

    They are those of the exact overlap, summed in a fixed order. Where edges coincide, the value
    lies between the one-sided derivatives. A pair that does not overlap adds nothing.

    On a GPU the call never waits, and a bad box gets NaN.

    Args:
        grad: ``[N, M]``, or ``[N]`` with `aligned`.
        a, b: As in `box_iou`, like all the options.

    Returns:
        ``(grad_a, grad_b)``, with the shapes of `a` and `b`, and the type that `box_iou` returns.

    Raises:
        ValueError: For a `grad` of another shape. The other errors are those of `box_iou`.

    Example:
        >>> box_iou_backward([[1.0]], [[1, 1, 3, 3]], [[0, 0, 4, 4]])[0]
        array([[-0.125, -0.125,  0.125,  0.125]])
    """
    return route().box_iou_backward(
        grad=grad,
        a=a,
        b=b,
        box_format=box_format,
        angle=angle,
        overlap=overlap,
        legacy_plus_one=legacy_plus_one,
        aligned=aligned,
    )


def overlapping_pairs(
    a: Array | Rows,
    b: Array | Rows,
    threshold: float = 0.0,
    *,
    groups_a: Array | Labels | None = None,
    groups_b: Array | Labels | None = None,
    box_format: BoxFormat | None = None,
    angle: Angle | None = None,
    overlap: PairOverlap = "iou",
    legacy_plus_one: bool = False,
) -> tuple[Array, Array, Array]:
    """Return the entries of `box_iou` that are strictly above a threshold, without the matrix.

    Time and memory follow the number of boxes and of pairs. On a GPU the call waits once, to learn
    the length of the results, so it cannot be captured in a CUDA graph.

    Args:
        a, b: As in `box_iou`, like the options after the groups.
        threshold: In [0, 1]. It is rounded to the type that `box_iou` returns.
        groups_a, groups_b: For each box of `a` and of `b`, a label as in `nms`, such as its class
            or its image. Only boxes with one label make a pair. Give both or neither.

    Returns:
        ``(rows_a, rows_b, overlaps)``: two vectors of int64 and one of the type that `box_iou`
        returns, sorted by ``rows_a`` and then by ``rows_b``.

    Raises:
        MemoryError: For more pairs than memory holds, before any is written.
        ValueError: For a bad box, on any device, or boxes that need a gradient. The other errors
            are those of `box_iou`.

    Example:
        >>> overlapping_pairs([[50, 50, 60, 60], [0, 0, 10, 10]], [[0, 0, 10, 5], [20, 20, 30, 30]])
        (array([1]), array([0]), array([0.5]))
    """
    return route().overlapping_pairs(
        a=a,
        b=b,
        threshold=threshold,
        groups_a=groups_a,
        groups_b=groups_b,
        box_format=box_format,
        angle=angle,
        overlap=overlap,
        legacy_plus_one=legacy_plus_one,
    )
