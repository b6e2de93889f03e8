# A stub alone, so that naming PyTorch's tensor never imports it.

from collections.abc import Sequence
from typing import Any, Generic, Literal, SupportsIndex, TypeAlias

from numpy import generic, integer
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import NamedTuple, TypeVar

# The library of a call's result, which is NumPy's where all operands are lists.
Array = TypeVar("Array", NDArray[Any], Tensor, default=NDArray[Any])

# The `out` of `split`, which it returns.
Pieces = TypeVar("Pieces", bound=Sequence[NDArray[Any] | Tensor | None])

# The `out` of an operator with two results, which it returns.
Pair = TypeVar("Pair", bound=Sequence[NDArray[Any] | Tensor | None])

class Selection(NamedTuple, Generic[Array]):
    values: Array
    indices: Array

# What may stand beside an array of any library.
HostValues: TypeAlias = NDArray[Any] | Sequence[float]
Rows: TypeAlias = Sequence[HostValues]
HostArray: TypeAlias = Sequence[Any] | generic | complex
HostIndices: TypeAlias = NDArray[Any] | Sequence[Any] | integer[Any] | int

# Axes and sizes.
Integers: TypeAlias = Sequence[SupportsIndex] | NDArray[Any]

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh", "cxcywha"]
Angle: TypeAlias = Literal["ccw_degrees", "cw_degrees", "cw_radians", "ccw_radians"]
Overlap: TypeAlias = Literal["iou", "ios"]
Ties: TypeAlias = Literal["split", "second"]
