"""What the ways into an ONNX graph share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

from rifflebox._text import written

DOMAIN = "rifflebox"


@dataclass(frozen=True, eq=False)
class Value:
    """An array or a size in a graph."""

    # As the graph's maker refers to it.
    handle: Any
    # NumPy's name.
    dtype: str
    # An integer for each length that is known. None if not even the rank is.
    shape: tuple[Any, ...] | None


class Graph(Protocol):
    def node(self, kind: str, *inputs: Any, outputs: int, **attributes: Any) -> list[Any]:
        """Add one of ONNX's own operators. It takes and gives handles."""

    def named_node(self, name: str, kind: str, *inputs: Any) -> Any:
        """The same for one output. The node is called `name`, if the graph's maker allows that."""

    def constant(self, array: Any) -> Any: ...


def custom_node(name: str, arguments: dict[str, Any]) -> tuple[list[Any], str]:
    """The handles of a custom operator's inputs, and its attribute `arguments`."""
    inputs, text = written(name, arguments, lambda item: isinstance(item, Value))
    return [each.handle for each in inputs], text
