"""Non-maximum suppression."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rifflebox._routing import route

if TYPE_CHECKING:
    from collections.abc import Sequence

    from rifflebox._typing import Angle, Array, BoxFormat, HostValues, Labels, NmsOverlap, Rows


def nms(
    boxes: Array | Rows,
    scores: Array | HostValues | None,
    iou_threshold: float = 0.5,
    *,
    groups: Array | Labels | None = None,
    box_format: BoxFormat | None = None,
    angle: Angle | None = None,
    overlap: NmsOverlap = "iou",
    legacy_plus_one: bool = False,
    score_threshold: float | None = None,
    max_output: int | None = None,
    greedy: bool = True,
    check: bool = True,
) -> Array:
    """Greedy non-maximum suppression: return the indices of the kept boxes, best first.

    Boxes go by falling score, and equal scores by lower index. A box is dropped when its `box_iou`
    with a kept box of its group is strictly above the threshold. A box with no positive width or
    height is kept and drops nobody, but most boxes being flipped is an error.

    On a GPU the call runs on the current stream and waits for it once, to learn the length of the
    result, so it cannot be captured in a CUDA graph. `nms_padded` can.

    Args:
        boxes: ``[N, 4]``, ``[N, 5]`` for rotated boxes, ``[N, 7]`` for 3-D boxes, or ``[N, 8]`` or
            ``[N, 4, 2]`` for quadrilaterals, of floats or integers.
        scores: ``[N]``, or None if the boxes are sorted already. Integers are compared as float64.
        iou_threshold: In [0, 1]. It is rounded to the type that `box_iou` returns.
        groups: ``[N]`` integers, whole floats, bools or, on the CPU, strings, such as classes. Only
            boxes of one group drop each other.
        box_format: ``"xyxy"`` (corners; the default for 4 columns), ``"xywh"`` (top-left and size),
            ``"cxcywh"`` (centre and size), ``"cxcywha"`` (centre, size and angle; the default for
            5 columns), ``"quad"`` (four corners in either direction, convex or concave; the default
            for 8 columns) or ``"3d"`` (x, y, z, three sizes, and a yaw in radians from +x toward
            +y; the default for 7 columns).
        angle: The direction and unit of angles on screen, with y down. Rotated boxes need it:
            ``"ccw_degrees"`` (Caffe2, detectron2, torchvision), ``"cw_degrees"`` (OpenCV,
            powerboxes), ``"cw_radians"`` (mmcv, mmrotate, Ultralytics) or ``"ccw_radians"`` (mmcv
            with ``clockwise=False``). Where y points up, ``cw`` turns from +x toward +y, so a
            lidar's yaw is ``"cw_radians"``.
        overlap: ``"iou"`` divides the intersection by the union, ``"ios"`` by the smaller area.
            ``"probiou"``, for rotated boxes, compares them as Gaussians.
        legacy_plus_one: Make every width and height ``(high - low) + 1``, as Caffe2 counts pixels.
            For upright boxes only.
        score_threshold: Leave out boxes whose score is not strictly above this.
        max_output: Stop once this many boxes are kept, counting across groups.
        greedy: With False, any better box drops a box, whether it is kept or not: Fast NMS.
        check: With False, a bad box is dropped instead of being an error. A box is bad when its
            score is NaN, a coordinate or its area is not finite, its edges cross, or its group is
            not whole. False also accepts boxes that mostly have a negative size, or a size that
            float32 cannot hold at their position.

    Returns:
        A vector of int64, in the library and on the device of the first argument that is an array.

    Raises:
        TypeError: For an unsupported dtype or kind of array.
        ValueError: For a wrong shape or option, arrays on different devices, a bad box, or boxes
            that seem to be in another format.
        MemoryError: When host or GPU memory runs out.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> nms([[0, 0, 10, 10], [1, 0, 11, 10], [50, 50, 60, 60]], [0.8, 0.9, 0.7])
        array([1, 2])
    """
    return route().nms(
        boxes=boxes,
        scores=scores,
        iou_threshold=iou_threshold,
        groups=groups,
        box_format=box_format,
        angle=angle,
        overlap=overlap,
        legacy_plus_one=legacy_plus_one,
        score_threshold=score_threshold,
        max_output=max_output,
        check=check,
        greedy=greedy,
    )


def nms_padded(
    boxes: Array | Sequence[Rows],
    scores: Array | Rows | None,
    iou_threshold: float,
    max_output: int,
    *,
    groups: Array | Labels | Sequence[Labels] | None = None,
    box_format: BoxFormat | None = None,
    angle: Angle | None = None,
    overlap: NmsOverlap = "iou",
    legacy_plus_one: bool = False,
    score_threshold: float | None = None,
    greedy: bool = True,
) -> tuple[Array, Array]:
    """`nms` of each image of a batch, with results of a fixed shape.

    Bad boxes are dropped, so a NaN score pads an image that has fewer boxes than the rest. On a GPU
    the call runs on the current stream and never waits, so it can be captured in a CUDA graph.

    Args:
        boxes: ``[B, N, k]``: for each image, boxes as in `nms`.
        scores: ``[B, N]``, or None if each image's boxes are sorted already.
        iou_threshold: As in `nms`, like all the options.
        max_output: The most boxes of an image that are kept. It may exceed ``N``.
        groups: ``[B, N]``.

    Returns:
        ``(indices, counts)``, of int64. ``indices`` is ``[B, max_output]``: row ``b`` holds what
        `nms` returns for image ``b``, which is ``counts[b]`` indices, and then -1.

    Raises:
        TypeError, ValueError, MemoryError, RuntimeError: As `nms` does, but not for a bad box.

    Example:
        >>> boxes = [[[0, 0, 10, 10], [1, 0, 11, 10]], [[0, 0, 10, 10], [50, 50, 60, 60]]]
        >>> nms_padded(boxes, [[0.8, 0.9], [0.6, 0.7]], 0.5, 3)
        (array([[ 1, -1, -1],
               [ 1,  0, -1]]), array([1, 2]))
    """
    return route().nms_padded(
        boxes=boxes,
        scores=scores,
        iou_threshold=iou_threshold,
        groups=groups,
        box_format=box_format,
        angle=angle,
        overlap=overlap,
        legacy_plus_one=legacy_plus_one,
        score_threshold=score_threshold,
        max_output=max_output,
        greedy=greedy,
    )
