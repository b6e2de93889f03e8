"""Our operators in ONNX's own, where those give the same result and refuse the same input.

A rule returns None where they do not, or where ONNX Runtime lacks the dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from rifflebox.onnx import _standard_boxes
from rifflebox.onnx._builder import INTEGERS, NARROW_FLOATS, Builder, Results
from rifflebox.onnx._nodes import Graph, Value

OLDEST_OPSET = 13


def translated(graph: Graph, name: str, arguments: dict[str, Any]) -> Results:
    rule = _RULES.get(name)
    return rule(Builder(graph), SimpleNamespace(**arguments)) if rule else None


def _transpose(op: Builder, call: Any) -> Results:
    if call.axes is None and call.x.shape is None:
        return None
    axes = range(len(call.x.shape))[::-1] if call.axes is None else call.axes
    perm = [axis % len(axes) for axis in axes]
    return [op.Transpose(call.x, perm=perm) if perm else op.Identity(call.x)]


def _split(op: Builder, call: Any) -> Results:
    return op.several("Split", len(call.sizes), call.x, op.vector(call.sizes), axis=call.axis)


def _take(op: Builder, call: Any) -> Results:
    """`Gather` refuses a bad index, for which an unchecked call reads zeros."""
    if not call.check or call.indices.dtype not in INTEGERS:
        return None
    return [op.Gather(call.x, op.cast(call.indices, "int64"), axis=call.axis)]


def _invert_permutation(op: Builder, call: Any) -> Results:
    if not call.check:
        return None
    places = op.cast(call.p, "int64")
    rows = op.Range(0, op.Size(places), 1)
    inverse = op.ScatterElements(places, places, rows)
    is_bad = op.Or(op.Less(places, 0), op.Not(op.Equal(op.Gather(inverse, places), rows)))
    reason = "a permutation with a negative or repeated value"
    return [op.cast(op.refuse(is_bad, reason, inverse), call.p.dtype)]


def _pairwise(kind: str, op: Builder, call: Any) -> Results:
    if call.a.dtype not in ("float16", "float32", "float64", "int32", "int64"):
        return None
    return [getattr(op, kind)(call.a, call.b)]


def _keys(op: Builder, x: Value, nan: float) -> Any:
    """Numbers in the order of `x`. ONNX has no place for NaN, so it goes beyond the infinities."""
    if x.dtype in INTEGERS:
        return op.cast(x, "int64")
    if x.dtype not in NARROW_FLOATS:
        return None
    wide, limit = op.cast(x, "float64"), np.float64(1e300)
    return op.Where(op.IsNaN(wide), np.float64(nan), op.Clip(wide, -limit, limit))


def _search(kind: str, has_values: bool, op: Builder, call: Any) -> Results:
    if call.x.shape is None:
        return None
    keys = _keys(op, call.x, np.inf if kind == "ArgMax" else -np.inf)
    if keys is None:
        return None
    # ONNX Runtime 1.20 mistakes a negative axis of an empty array.
    x, axis = call.x, call.axis % len(call.x.shape) if call.axis else 0
    if call.axis is None:
        x, keys = op.Reshape(x, [-1]), op.Reshape(keys, [-1])
    results = [getattr(op, kind)(keys, axis=axis, keepdims=1)]
    if has_values:
        results.insert(0, op.GatherElements(x, results[0], axis=axis))
    if call.axis is None and call.keepdims:
        return [op.Reshape(each, [1] * len(call.x.shape)) for each in results]
    return results if call.keepdims else [op.Squeeze(each, [axis]) for each in results]


def _topk(op: Builder, call: Any) -> Results:
    keys = _keys(op, call.x, np.inf)
    if keys is None:
        return None
    k, options = op.vector([call.k]), {"axis": call.axis, "largest": int(call.largest)}
    _, indices = op.several("TopK", 2, keys, k, **options)
    return [op.GatherElements(call.x, indices, axis=call.axis), indices]


_RULES: dict[str, Callable[[Builder, Any], Results]] = {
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
    "box_iou": _standard_boxes.box_iou,
    "nms": _standard_boxes.nms,
}
