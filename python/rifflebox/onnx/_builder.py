"""Writing formulas in ONNX's own operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rifflebox.onnx._nodes import Graph, Value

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
NARROW_FLOATS = ("float16", "bfloat16", "float32")
# Every value of these is an int64.
INTEGERS = ("bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "int64")

# A rule's handles, or None where it does not apply.
Results = list[Any] | None


class Builder:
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

    def count_true(self, flags: Any) -> Any:
        return self.ReduceSum(self.cast(flags, "int64"), keepdims=0)

    def refuse(self, flags: Any, reason: str, value: Any) -> Any:
        """`value`, unless a flag is set: then the run fails.

        ONNX has no assertion, but an index out of range is an error, which names its node.
        """
        inputs = self.Unsqueeze(value, [0]), self.count_true(flags)
        return self.graph.named_node(f"rifflebox refuses {reason}", "Gather", *inputs)
