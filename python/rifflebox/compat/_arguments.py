"""From the arguments that other libraries accept to ours, in steps that torch.compile can trace."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from rifflebox import _routing

if TYPE_CHECKING:
    from rifflebox._typing import NumpyOrTorch as Array


def library_of(operator: str, argument: str, array: object) -> Any:
    """Return the module torch or numpy. This package uses only what they spell alike."""
    if _routing.find_torch() and isinstance(array, _routing.torch.Tensor):
        return _routing.torch
    if isinstance(array, np.ndarray) and not isinstance(array, np.ma.MaskedArray):
        return np
    kind = type(array).__name__
    raise TypeError(f"{operator}: {argument} is {kind}, but must be a tensor or an ndarray")


def cast(library: Any, array: Any, dtype: str) -> Any:
    return array.astype(dtype, copy=False) if library is np else array.to(getattr(library, dtype))


def as_groups(operator: str, argument: str, labels: Any) -> Any:
    """Return integers that are equal exactly where `labels` are."""
    library = library_of(operator, argument, labels)
    dtype = str(labels.dtype)
    if "float" not in dtype and "bool" not in dtype:
        return labels
    if library is not np and _routing.is_exporting_onnx():
        # ONNX cannot read a float's bits.
        return cast(library, labels, "float64").unique(return_inverse=True)[1]
    # Rounding would join 0.25 with 0. Bits keep all values apart, but -0 must join +0.
    return cast(library, labels, "float64").view(library.int64) * (labels != 0)


def torch_of(operator: str, argument: str, tensor: Any, axes: str) -> Any:
    """Return the module torch, for an argument that must be a tensor with these three axes."""
    if not (_routing.find_torch() and isinstance(tensor, _routing.torch.Tensor)):
        raise TypeError(f"{operator}: {argument} is {type(tensor).__name__}, but must be a tensor")
    if tensor.ndim != 3:
        raise ValueError(
            f"{operator}: {argument} has shape {list(tensor.shape)}, but must be [{axes}]"
        )
    return _routing.torch


def nms_of_any_boxes(boxes: Array, scores: Any, iou_threshold: float, **options: Any) -> Array:
    """`rifflebox.nms`, which here takes flipped boxes however many they are, as the others do."""
    # Anything above 1 turns suppression off, as 1 does.
    threshold = 1.0 if isinstance(iou_threshold, Real) and iou_threshold > 1 else iou_threshold
    return _routing.route().nms(  # type: ignore[no-any-return]
        boxes=boxes, scores=scores, iou_threshold=threshold, check_format=False, **options
    )


def nms_on_the_ground(operator: str, boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """NMS of 3-D boxes as they are seen from above."""
    library = library_of(operator, "boxes", boxes)
    if boxes.ndim != 2 or boxes.shape[1] != 7:
        raise ValueError(f"{operator}: boxes has shape {list(boxes.shape)}, but must be [N, 7]")
    ground: Array = library.concatenate([boxes[:, :2], boxes[:, 3:5], boxes[:, 6:]], 1)
    return nms_of_any_boxes(ground, scores, iou_threshold, angle="cw_radians")
