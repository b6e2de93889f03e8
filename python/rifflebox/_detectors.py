"""The operators that finish a detector's work: from a raw head, across tiles, or softly."""

from __future__ import annotations

from types import GenericAlias
from typing import TYPE_CHECKING, Any, NamedTuple

from rifflebox._routing import is_exporting_onnx, route

if TYPE_CHECKING:
    from collections.abc import Sequence

    from rifflebox._typing import (
        Angle,
        Array,
        BoxFormat,
        Encoding,
        FlatFormat,
        HeadLayout,
        HostValues,
        Labels,
        MergeMethod,
        NmsOverlap,
        Overlap,
        Rows,
        SoftMethod,
    )
    from rifflebox._typing import Detections as Detections
else:

    class Detections(NamedTuple):
        """The result of `detect`. Image ``b`` has ``counts[b]`` rows, best first, then padding."""

        boxes: Any
        scores: Any
        classes: Any
        anchors: Any
        counts: Any

        # A generic named tuple needs Python 3.11.
        __class_getitem__ = classmethod(GenericAlias)

    # Pickles then name no private module.
    Detections.__module__ = "rifflebox"


def detect(
    head: Array | Sequence[Array] | Sequence[Rows],
    *,
    scores: Array | Sequence[Array] | Sequence[Rows] | None = None,
    layout: HeadLayout | None = None,
    num_classes: int | None = None,
    objectness: bool = False,
    angle: Angle | None = None,
    encoding: Encoding = "cxcywh",
    strides: Sequence[float] | None = None,
    image_size: Sequence[int] | None = None,
    bins: int = 1,
    cell_offset: float = 0.5,
    logits: bool = False,
    quantization: Sequence[float] | Sequence[Sequence[float]] | None = None,
    score_threshold: float | Sequence[float] = 0.25,
    classes: Sequence[int] | None = None,
    iou_threshold: float = 0.45,
    overlap: NmsOverlap = "iou",
    greedy: bool = True,
    multi_label: bool = False,
    class_agnostic: bool = False,
    max_candidates: int = 30000,
    max_output: int = 300,
    check: bool = True,
) -> Detections[Array]:
    """Turn the raw output of a YOLO-style detector into each image's final boxes.

    It equals this chain: decoding, the best class of each anchor, the score threshold, the best
    `max_candidates`, then `nms` by class. But only the boxes that pass are decoded. Equal scores go
    by anchor, then by class. Bad boxes and NaN scores are dropped.

    On a GPU the call runs on the current stream. Its check waits until the scores have been read,
    except while a CUDA graph is captured, when it is skipped.

    Args:
        head: ``[B, channels, anchors]``, or a list of up to eight levels ``[B, channels, H, W]``,
            which may be flat too. The channels are the box, the objectness if any, the class
            scores, extras such as masks or keypoints, and last the angle if any.
        scores: The class scores, if they are apart from the boxes: arrays laid out like `head`.
        layout: ``"channels_last"`` if the channels are the last axis. None stands for
            ``"channels_first"``, but is an error if there would be more channels than anchors and
            the head could be read either way.
        num_classes: None means that there are no extras.
        objectness: Whether the channel after the box is a factor of all class probabilities.
        angle: As in `nms`. With it, boxes are rotated.
        encoding: What the box channels hold. ``"cxcywh"`` and ``"xyxy"`` are decoded already.
            ``"ltrb"`` is the distances to the four sides, in strides, from the point
            ``(cell + cell_offset) * stride``. With ``"yolox"``, the centre is
            ``(value + cell) * stride`` and the size ``exp(value) * stride``.
        strides: For ``"ltrb"`` and ``"yolox"``, the pixels across a cell of each level.
        image_size: For flat arrays with `strides`, the ``(height, width)`` of the model's input.
            A level has ``ceil(size / stride)`` cells along each axis.
        bins: With more than one, each distance of ``"ltrb"`` has this many channels, and is the
            mean bin under their softmax.
        cell_offset: Where in its cell ``"ltrb"`` measures from.
        logits: Apply a sigmoid to the objectness and the class scores.
        quantization: ``(scale, zero_point)`` reads 8- and 16-bit integers as
            ``(q - zero_point) * scale``. A list has a pair for each array of `head`, then of
            `scores`.
        score_threshold: Only probabilities strictly above this make candidates. It may be one
            number for each class.
        classes: Keep only these. An anchor whose best class is another is left out.
        iou_threshold: As in `nms`.
        overlap: As in `nms`.
        greedy: As in `nms`.
        multi_label: Make a candidate of every class of an anchor, not only of the best.
        class_agnostic: Let boxes of different classes drop each other.
        max_candidates: The most candidates of an image that take part in NMS.
        max_output: The most boxes of an image that are kept.
        check: Refuse a head that is something else: if a score that passes is above 1.001, or most
            anchors that pass have a negative size or look like undecoded offsets.

    Returns:
        A named tuple of arrays in the library and on the device of `head`. ``boxes`` is
        ``[B, max_output, 4]`` as xyxy, or ``[B, max_output, 5]`` as cxcywha. It and ``scores``,
        ``[B, max_output]``, have the type that `box_iou` returns, and are padded with zeros.
        ``classes`` and ``anchors`` are ``[B, max_output]`` of int64, padded with -1; an anchor is
        where to `take` a box's extras. ``counts`` is ``[B]`` of int64.

    Raises:
        TypeError: For an unsupported dtype or kind of array.
        ValueError: For a wrong shape or option, a head that fails the check, or one that needs a
            gradient.
        MemoryError: When host or GPU memory runs out.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> head = [[[5, 5, 10, 10, 0.1, 0.8], [6, 5, 10, 10, 0.2, 0.9], [55, 55, 10, 10, 0.7, 0]]]
        >>> found = detect(head, layout="channels_last", max_output=3)
        >>> found.anchors, found.classes, found.counts
        (array([[ 1,  2, -1]]), array([[ 1,  0, -1]]), array([2]))
    """
    levels, thresholds = _as_levels(head), None
    if scores is not None:
        scores = _as_levels(scores) or [scores]
    if type(score_threshold) is not float and _is_sequence(score_threshold):
        score_threshold, thresholds = 0.0, _as_list(score_threshold)
    results = route().detect(
        head=head if levels is None else None,
        layout=layout,
        num_classes=num_classes,
        objectness=objectness,
        angle=angle,
        score_threshold=score_threshold,
        iou_threshold=iou_threshold,
        multi_label=multi_label,
        class_agnostic=class_agnostic,
        max_candidates=max_candidates,
        max_output=max_output,
        check=check,
        levels=levels,
        scores=scores,
        encoding=encoding,
        strides=None if strides is None else _as_list(strides),
        image_size=image_size,
        bins=bins,
        cell_offset=cell_offset,
        logits=logits,
        quantization=None if quantization is None else _flat_pairs(quantization),
        classes=None if classes is None else _class_numbers(classes),
        class_thresholds=thresholds,
        overlap=overlap,
        greedy=greedy,
    )
    return Detections(*results)


def _as_levels(head: Any) -> Any:
    """A list of levels, or None for anything else, such as a list of flat images."""
    if not isinstance(head, (list, tuple)) or len(head) == 0:
        return None
    # PyTorch 2.4 can compile neither `hasattr` of a tensor, nor `getattr` with a default.
    try:
        is_level = head[0].ndim >= 3
    except AttributeError:
        is_level = hasattr(head[0], "__dlpack__")
    return list(head) if is_level else None


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or getattr(value, "ndim", 0) > 0


def _as_list(values: Any) -> Any:
    """Reading a GPU's array item by item would wait for each. An export must see a traced one."""
    if not hasattr(values, "tolist"):
        return values
    return list(values) if is_exporting_onnx() and _is_sequence(values) else values.tolist()


def _class_numbers(classes: Any) -> Any:
    classes = _as_list(classes)
    if _is_sequence(classes) and len(classes) > 0 and isinstance(classes[0], bool):
        raise TypeError("detect: classes holds bools, but must hold the numbers of classes")
    return classes


def _flat_pairs(pairs: Any) -> Any:
    pairs = _as_list(pairs)
    if _is_sequence(pairs) and len(pairs) > 0 and not _is_sequence(pairs[0]):
        pairs = [pairs]
    if not (_is_sequence(pairs) and all([_is_sequence(each) and len(each) == 2 for each in pairs])):
        raise TypeError("detect: quantization must be (scale, zero_point), or a list of such pairs")
    return [number for pair in pairs for number in pair]


def merge_boxes(
    boxes: Array | Rows,
    scores: Array | HostValues | None,
    threshold: float = 0.5,
    *,
    overlap: Overlap = "ios",
    groups: Array | Labels | None = None,
    box_format: FlatFormat | None = None,
    angle: Angle | None = None,
    method: MergeMethod = "hull",
    legacy_plus_one: bool = False,
    score_threshold: float | None = None,
    check: bool = True,
) -> tuple[Array, Array, Array]:
    """Join the pieces of each object, as overlapping tiles give them.

    `nms` chooses the boxes to keep. Every other box joins the best kept box that drops it, and each
    result is made of its members. A box that owns only itself keeps its numbers. On a GPU the call
    waits once, as `nms` does, and once more to check the scores of a mean.

    Args:
        boxes: As in `nms`, but not 3-D.
        scores: As in `nms`.
        threshold: In [0, 1]. An overlap strictly above it joins a box to a kept one.
        overlap: ``"ios"`` divides the intersection by the smaller area, ``"iou"`` by the union.
        groups: As in `nms`, like the remaining options.
        method: ``"hull"`` gives the smallest rectangle around the members that is turned like the
            kept box, or for a quadrilateral like its longest side. ``"mean"`` gives the mean of
            their numbers, weighted by their scores, which must be finite and not negative.

    Returns:
        ``(boxes, indices, owners)``. The ``K`` boxes come best first, in the input's format
        and the type that `box_iou` returns. ``indices`` is what `nms` returns. ``owners`` is
        ``[N]`` of int64: the row of the results that each box belongs to, or -1 if
        `score_threshold` or ``check=False`` has left it out.

    Raises:
        ValueError: For boxes that need a gradient. The other errors are those of `nms`.

    Example:
        >>> merge_boxes([[0, 0, 10, 10], [2, 0, 14, 10], [50, 50, 60, 60]], [0.8, 0.9, 0.7])
        (array([[ 0.,  0., 14., 10.],
               [50., 50., 60., 60.]]), array([1, 2]), array([0, 0, 1]))
    """
    return route().merge_boxes(
        boxes=boxes,
        scores=scores,
        threshold=threshold,
        overlap=overlap,
        groups=groups,
        box_format=box_format,
        legacy_plus_one=legacy_plus_one,
        score_threshold=score_threshold,
        check=check,
        angle=angle,
        method=method,
    )


def soft_nms(
    boxes: Array | Rows,
    scores: Array | HostValues,
    *,
    method: SoftMethod = "gaussian",
    sigma: float = 0.5,
    iou_threshold: float = 0.3,
    score_threshold: float = 0.001,
    groups: Array | Labels | None = None,
    box_format: BoxFormat | None = None,
    angle: Angle | None = None,
    max_output: int | None = None,
    overlap: Overlap = "iou",
    legacy_plus_one: bool = False,
    check: bool = True,
) -> tuple[Array, Array]:
    """Soft-NMS (Bodla et al. 2017): lower the scores of overlapping boxes instead of dropping them.

    It picks the best box, multiplies the scores of the rest of its group by a factor that falls
    with their IoU, and repeats. Equal scores go by lower index. On a GPU the call waits once, as
    `nms` does.

    Args:
        boxes: As in `nms`.
        scores: ``[N]``, of floats or integers.
        method: The factor is ``exp(-iou**2 / sigma)`` for ``"gaussian"``. For ``"linear"`` it is
            ``1 - iou`` where the IoU is strictly above `iou_threshold`.
        sigma: Positive and finite.
        iou_threshold: In [0, 1]. Only ``"linear"`` uses it.
        score_threshold: A box is left out as soon as its score is not strictly above this.
        max_output: Stop after this many picks, counting across groups.
        groups: As in `nms`, like the remaining options.

    Returns:
        ``(indices, scores)`` in the order of picking: int64, and the lowered scores, which are
        float64 for float64 and integer scores, else float32.

    Raises:
        ValueError: For boxes or scores that need a gradient. The other errors are those of `nms`.

    Example:
        >>> boxes = [[0, 0, 10, 10], [0, 0, 10, 5], [50, 50, 60, 60]]
        >>> soft_nms(boxes, [0.9, 0.8, 0.7], method="linear")
        (array([0, 2, 1]), array([0.9, 0.7, 0.4]))
    """
    return route().soft_nms(
        boxes=boxes,
        scores=scores,
        method=method,
        sigma=sigma,
        iou_threshold=iou_threshold,
        score_threshold=score_threshold,
        groups=groups,
        box_format=box_format,
        angle=angle,
        max_output=max_output,
        overlap=overlap,
        legacy_plus_one=legacy_plus_one,
        check=check,
    )
