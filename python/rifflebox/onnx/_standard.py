"""Our operators in ONNX's own, where those give the same result for every valid input.

A rule returns None where they do not, or where ONNX Runtime lacks the dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from rifflebox.onnx._nodes import Graph, Value

OLDEST_OPSET = 13

# ONNX's numbers for the element types.
ELEMENTS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}
_NARROW_FLOATS = ("float16", "bfloat16", "float32")
# Every value of these is an int64.
_INTEGERS = ("bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")

Results = list[Any] | None


class _Operators:
    """ONNX's operators as methods. An input is a handle, a `Value` or a constant."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        return lambda *inputs, **attributes: self.several(kind, 1, *inputs, **attributes)[0]

    def several(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[Any]:
        return self.graph.node(kind, *map(self.handle, inputs), outputs=count, **attributes)

    def handle(self, value: Any) -> Any:
        if isinstance(value, int | list):
            value = np.array(value, np.int64)
        if isinstance(value, np.generic | np.ndarray):
            return self.graph.constant(value)
        return value.handle if isinstance(value, Value) else value

    def cast(self, value: Any, dtype: str) -> Any:
        is_already = isinstance(value, Value) and value.dtype == dtype
        return value if is_already else self.Cast(value, to=ELEMENTS[dtype])

    def vector(self, sizes: list[Any]) -> Any:
        """Sizes, of which some may be in the graph."""
        if all(isinstance(size, int) for size in sizes):
            return list(sizes)
        return self.Concat(*[self.Reshape(size, [1]) for size in sizes], axis=0)

    def count_up(self, vector: Any) -> Any:
        return self.Range(0, self.Size(vector), 1)


def translated(graph: Graph, name: str, arguments: dict[str, Any]) -> Results:
    rule = _RULES.get(name)
    return rule(_Operators(graph), SimpleNamespace(**arguments)) if rule else None


def _transpose(op: _Operators, call: Any) -> Results:
    if call.axes is None and call.x.shape is None:
        return None
    axes = range(len(call.x.shape))[::-1] if call.axes is None else call.axes
    perm = [axis % len(axes) for axis in axes]
    return [op.Transpose(call.x, perm=perm) if perm else op.Identity(call.x)]


def _split(op: _Operators, call: Any) -> Results:
    return op.several("Split", len(call.sizes), call.x, op.vector(call.sizes), axis=call.axis)


def _take(op: _Operators, call: Any) -> Results:
    """`Gather` refuses a bad index, for which an unchecked call reads zeros."""
    if not call.check or call.indices.dtype not in _INTEGERS:
        return None
    return [op.Gather(call.x, op.cast(call.indices, "int64"), axis=call.axis)]


def _invert_permutation(op: _Operators, call: Any) -> Results:
    places = op.cast(call.p, "int64")
    inverse = op.ScatterElements(places, places, op.count_up(places))
    return [op.cast(inverse, call.p.dtype)]


def _pairwise(kind: str, op: _Operators, call: Any) -> Results:
    if call.a.dtype not in ("float16", "float32", "float64", "int32", "int64"):
        return None
    return [getattr(op, kind)(call.a, call.b)]


def _keys(op: _Operators, x: Value, nan: float) -> Any:
    """Numbers in the order of `x`. ONNX has no place for NaN, so it goes beyond the infinities."""
    if x.dtype in _INTEGERS:
        return op.cast(x, "int64")
    if x.dtype not in _NARROW_FLOATS:
        return None
    wide, limit = op.cast(x, "float64"), np.float64(1e300)
    return op.Where(op.IsNaN(wide), np.float64(nan), op.Clip(wide, -limit, limit))


def _search(kind: str, has_values: bool, op: _Operators, call: Any) -> Results:
    if call.x.shape is None:
        return None
    keys = _keys(op, call.x, np.inf if kind == "ArgMax" else -np.inf)
    if keys is None:
        return None
    x, axis = call.x, call.axis or 0
    if call.axis is None:
        x, keys = op.Reshape(x, [-1]), op.Reshape(keys, [-1])
    results = [getattr(op, kind)(keys, axis=axis, keepdims=1)]
    if has_values:
        results.insert(0, op.GatherElements(x, results[0], axis=axis))
    if call.axis is None and call.keepdims:
        return [op.Reshape(each, [1] * len(call.x.shape)) for each in results]
    return results if call.keepdims else [op.Squeeze(each, [axis]) for each in results]


def _topk(op: _Operators, call: Any) -> Results:
    keys = _keys(op, call.x, np.inf)
    if keys is None:
        return None
    k, options = op.vector([call.k]), {"axis": call.axis, "largest": int(call.largest)}
    _, indices = op.several("TopK", 2, keys, k, **options)
    return [op.GatherElements(call.x, indices, axis=call.axis), indices]


def _is_plain_overlap(call: Any, boxes: Value) -> bool:
    has_four_columns = boxes.shape is not None and boxes.shape[1:] == (4,)
    is_upright = call.box_format in ("xyxy", "xywh", "cxcywh")
    return (
        (is_upright or (call.box_format is None and has_four_columns))
        and boxes.dtype in _NARROW_FLOATS
        and call.overlap == "iou"
        and not call.legacy_plus_one
    )


def _corners(op: _Operators, boxes: Value, box_format: str | None) -> tuple[Any, Any]:
    """A flipped box becomes an empty one. `NonMaxSuppression` would turn it round instead."""
    low, high = op.several("Split", 2, op.cast(boxes, "float32"), [2, 2], axis=1)
    if box_format == "xywh":
        high = op.Add(low, high)
    elif box_format == "cxcywh":
        half = op.Mul(high, np.float32(0.5))
        low, high = op.Sub(low, half), op.Add(low, half)
    return low, op.Max(low, high)


def _box_iou(op: _Operators, call: Any) -> Results:
    # In the other formats, small boxes far away are worked in float64.
    if not _is_plain_overlap(call, call.a) or call.box_format not in (None, "xyxy"):
        return None
    a, b, zero = _corners(op, call.a, None), _corners(op, call.b, None), np.float32(0)
    if not call.aligned:
        a = op.Unsqueeze(a[0], [1]), op.Unsqueeze(a[1], [1])

    def area(low: Any, high: Any) -> Any:
        sides = op.Max(op.Sub(high, low), zero)
        return op.Mul(op.Gather(sides, 0, axis=-1), op.Gather(sides, 1, axis=-1))

    shared = area(op.Max(a[0], b[0]), op.Min(a[1], b[1]))
    ratio = op.Div(shared, op.Sub(op.Add(area(*a), area(*b)), shared))
    return [op.Where(op.Greater(shared, zero), ratio, zero)]


def _nms(op: _Operators, call: Any) -> Results:
    """The boxes are sorted here, so that no runtime's rule for ties matters.

    Each group is a class, in which its boxes score by their rank and the others are left out.
    """
    if not (
        _is_plain_overlap(call, call.boxes)
        and call.greedy
        and call.check
        and (call.scores is None or call.scores.dtype in _NARROW_FLOATS)
        and (call.groups is None or call.groups.dtype in _INTEGERS)
    ):
        return None
    count = op.Gather(op.Shape(call.boxes), 0)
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
    boxes = op.Gather(op.Concat(*_corners(op, call.boxes, call.box_format), axis=1), order)
    most = count if call.max_output is None else op.Min(count, call.max_output)
    thresholds = [np.array([each], np.float32) for each in (call.iou_threshold, 0.5)]
    batch = op.Unsqueeze(boxes, [0]), op.Unsqueeze(ranks, [0]), op.Reshape(most, [1])
    kept = op.Gather(op.NonMaxSuppression(*batch, *thresholds), 2, axis=1)
    most = op.Reshape(op.Min(most, op.Size(kept)), [1])
    kept, _ = op.several("TopK", 2, kept, most, largest=0)
    return [op.Gather(order, kept)]


_RULES: dict[str, Callable[[_Operators, Any], Results]] = {
    "transpose": _transpose,
    "concat": lambda op, call: [op.Concat(*call.arrays, axis=call.axis)],
    "split": _split,
    "take": _take,
    "invert_permutation": _invert_permutation,
    "minimum": partial(_pairwise, "Min"),
    "maximum": partial(_pairwise, "Max"),
    "min": partial(_search, "ArgMin", True),
    "max": partial(_search, "ArgMax", True),
    "argmin": partial(_search, "ArgMin", False),
    "argmax": partial(_search, "ArgMax", False),
    "topk": _topk,
    "box_iou": _box_iou,
    "nms": _nms,
}
