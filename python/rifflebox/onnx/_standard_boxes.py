"""The rules of `_standard` for upright boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from rifflebox.onnx._builder import INTEGERS, NARROW_FLOATS, Builder, Results
from rifflebox.onnx._nodes import Value

# Sixteen steps of float32 at 1, as in the core's `census.rs`.
_FINEST_SIZE = np.float64(2**-19)


def _is_plain_overlap(call: Any, boxes: Value) -> bool:
    has_four_columns = boxes.shape is not None and boxes.shape[1:] == (4,)
    is_upright = call.box_format in ("xyxy", "xywh", "cxcywh")
    return (
        (is_upright or (call.box_format is None and has_four_columns))
        and boxes.dtype in NARROW_FLOATS
        and call.overlap == "iou"
        and not call.legacy_plus_one
    )


def _halves(op: Builder, boxes: Value) -> list[Any]:
    return op.several("Split", 2, op.cast(boxes, "float32"), [2, 2], axis=1)


def _corners(op: Builder, halves: list[Any], box_format: str | None) -> list[Any]:
    first, second = halves
    if box_format == "xywh":
        return [first, op.Add(first, second)]
    if box_format == "cxcywh":
        half = op.Mul(second, np.float32(0.5))
        return [op.Sub(first, half), op.Add(first, half)]
    return halves


def _columns(op: Builder, pairs: Any) -> list[Any]:
    return [op.Gather(pairs, column, axis=-1) for column in (0, 1)]


def _refuse_bad_boxes(op: Builder, low: Any, high: Any, value: Any) -> Any:
    area = op.Mul(*_columns(op, op.Sub(high, low)))
    is_bad = op.Not(op.Less(op.Abs(area), np.float32(np.inf)))
    return op.refuse(is_bad, "a box whose area is NaN or infinite", value)


def _refuse_another_length(op: Builder, array: Value, count: Any, value: Any) -> Any:
    differs = op.Not(op.Equal(op.Gather(op.Shape(array), 0), count))
    return op.refuse(differs, "arrays of different lengths", value)


def _refuse_wrong_format(op: Builder, halves: list[Any], box_format: str | None, count: Any) -> Any:
    def most_boxes_have(sign: Any) -> Any:
        return op.Greater(op.count_true(op.Or(*_columns(op, sign))), op.Max(op.Div(count, 2), 1))

    has_sizes = box_format in ("xywh", "cxcywh")
    sizes, zero = halves[1] if has_sizes else op.Sub(halves[1], halves[0]), np.float32(0)
    reason = "boxes that mostly have a negative size, as in another box_format"
    checked = op.refuse(most_boxes_have(op.Less(sizes, zero)), reason, count)
    if not has_sizes:
        return checked
    # The margin is above the logarithm's error, and below a step of float32.
    logarithm = op.Log(op.Abs(op.cast(halves[0], "float64")))
    exponent = op.Floor(op.Add(op.Div(logarithm, np.log(2)), np.float64(1e-9)))
    finest = op.Mul(op.Pow(np.float64(2), exponent), _FINEST_SIZE)
    is_too_fine = op.And(op.Greater(sizes, zero), op.Less(op.cast(sizes, "float64"), finest))
    reason = "boxes that mostly lie too far from the origin for float32"
    return op.refuse(most_boxes_have(is_too_fine), reason, checked)


def box_iou(op: Builder, call: Any) -> Results:
    # In the other formats, small boxes far away are worked in float64.
    if not _is_plain_overlap(call, call.a) or call.box_format not in (None, "xyxy"):
        return None
    a, b, zero = _halves(op, call.a), _halves(op, call.b), np.float32(0)
    for low, high in (a, b):
        zero = _refuse_bad_boxes(op, low, high, zero)
    if call.aligned:
        zero = _refuse_another_length(op, call.b, op.Gather(op.Shape(call.a), 0), zero)
    else:
        a = [op.Unsqueeze(corner, [1]) for corner in a]

    def area(low: Any, high: Any) -> Any:
        return op.Mul(*_columns(op, op.Max(op.Sub(high, low), zero)))

    shared = area(op.Max(a[0], b[0]), op.Min(a[1], b[1]))
    ratio = op.Div(shared, op.Sub(op.Add(area(*a), area(*b)), shared))
    return [op.Where(op.Greater(shared, zero), ratio, zero)]


def nms(op: Builder, call: Any) -> Results:
    """The boxes are sorted here, so that no runtime's rule for ties matters.

    Each group is a class, in which its boxes score by their rank and the others are left out.
    """
    if not (
        _is_plain_overlap(call, call.boxes)
        and call.greedy
        and call.check
        and (call.scores is None or call.scores.dtype in NARROW_FLOATS)
        and (call.groups is None or call.groups.dtype in INTEGERS)
    ):
        return None
    halves, count = _halves(op, call.boxes), op.Gather(op.Shape(call.boxes), 0)
    low, high = _corners(op, halves, call.box_format)
    # All that follows needs the count, and so waits for the checks.
    for array in (call.scores, call.groups):
        if array is not None:
            count = _refuse_another_length(op, array, count, count)
    count = _refuse_bad_boxes(op, low, high, count)
    if call.scores is not None:
        count = op.refuse(op.IsNaN(op.cast(call.scores, "float32")), "a NaN score", count)
    if call.check_format:
        count = _refuse_wrong_format(op, halves, call.box_format, count)

    order = op.Range(0, count, 1)
    ranks, zero = op.cast(op.Sub(count, order), "float32"), np.float32(0)
    if call.scores is not None:
        scores, order = op.several(
            "TopK", 2, op.cast(call.scores, "float32"), op.Reshape(count, [1])
        )
        if call.score_threshold is not None:
            with np.errstate(over="ignore"):
                ranks = op.Where(op.Greater(scores, np.float32(call.score_threshold)), ranks, zero)
    ranks = op.Unsqueeze(ranks, [0])
    if call.groups is not None:
        groups = op.Gather(op.cast(call.groups, "int64"), order)
        ranks = op.Where(op.Equal(op.Unsqueeze(op.Unique(groups), [1]), groups), ranks, zero)
    # A flipped box becomes an empty one. `NonMaxSuppression` would turn it round instead.
    boxes = op.Gather(op.Concat(low, op.Max(low, high), axis=1), order)
    most = count if call.max_output is None else op.Min(count, call.max_output)
    thresholds = [np.array([each], np.float32) for each in (call.iou_threshold, 0.5)]
    batch = op.Unsqueeze(boxes, [0]), op.Unsqueeze(ranks, [0]), op.Reshape(most, [1])
    kept = op.Gather(op.NonMaxSuppression(*batch, *thresholds), 2, axis=1)
    most = op.Reshape(op.Min(most, op.Size(kept)), [1])
    kept, _ = op.several("TopK", 2, kept, most, largest=0)
    return [op.Gather(order, kept)]
