# A stub alone, so that naming a library's array never imports it.

from collections.abc import Sequence
from typing import Any, Generic, Literal, Protocol, SupportsIndex, TypeAlias

from jax import Array as JaxArray
from numpy import generic, integer
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import NamedTuple, TypeVar

# An array of CuPy or any other library.
class DLPackArray(Protocol):
    def __dlpack__(self) -> object: ...

# A column or a table of pandas, polars or Arrow. Arrays have `__array__` too, but not this.
class Column(Protocol):
    def __array__(self) -> Any: ...
    def equals(self, other: Any, /) -> Any: ...

# The library of a call's result, which is NumPy's where all operands are lists. A library that is
# not installed matches everything, and mypy prefers a later match: hence this order.
Array = TypeVar("Array", DLPackArray, JaxArray, Tensor, NDArray[Any], default=NDArray[Any])

# That of `rifflebox.compat`.
NumpyOrTorch = TypeVar("NumpyOrTorch", Tensor, NDArray[Any])

# The `out` of `split`, which it returns.
Pieces = TypeVar("Pieces", bound=Sequence[DLPackArray | None])

# The `out` of an operator with two results, which it returns.
Pair = TypeVar("Pair", bound=Sequence[DLPackArray | None])

class Selection(NamedTuple, Generic[Array]):
    values: Array
    indices: Array

class Detections(NamedTuple, Generic[Array]):
    boxes: Array
    scores: Array
    classes: Array
    anchors: Array
    counts: Array

# What may stand beside an array of any library.
HostValues: TypeAlias = NDArray[Any] | Sequence[float] | Column
Labels: TypeAlias = HostValues | Sequence[str]
Rows: TypeAlias = Sequence[HostValues | Sequence[HostValues]] | Column
HostArray: TypeAlias = Sequence[Any] | generic | complex | Column
HostIndices: TypeAlias = NDArray[Any] | Sequence[Any] | Column | integer[Any] | int

# Axes and sizes.
Integers: TypeAlias = Sequence[SupportsIndex] | NDArray[Any]

FlatFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "cxcywha", "quad"]
BoxFormat: TypeAlias = Literal[FlatFormat, "3d"]
Angle: TypeAlias = Literal["ccw_degrees", "cw_degrees", "cw_radians", "ccw_radians"]
Overlap: TypeAlias = Literal["iou", "ios"]
NmsOverlap: TypeAlias = Overlap | Literal["probiou"]
PairOverlap: TypeAlias = NmsOverlap | Literal["iof"]
Encoding: TypeAlias = Literal["cxcywh", "xyxy", "ltrb", "yolox"]
HeadLayout: TypeAlias = Literal["channels_first", "channels_last"]
MergeMethod: TypeAlias = Literal["hull", "mean"]
SoftMethod: TypeAlias = Literal["gaussian", "linear"]
Ties: TypeAlias = Literal["split", "second"]
