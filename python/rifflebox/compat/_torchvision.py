"""The box operators of `torchvision.ops`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import rifflebox
from rifflebox.compat._arguments import as_groups, cast, library_of, nms_of_any_boxes

if TYPE_CHECKING:
    from rifflebox._typing import NumpyOrTorch as Array

_COLUMNS = {"xyxy": 4, "xywh": 4, "cxcywh": 4, "cxcywhr": 5, "xywhr": 5, "xyxyxyxy": 8}


def nms(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """Return the int64 indices of the kept boxes, best first, as `torchvision.ops.nms` does.

    The rules and errors are those of `rifflebox.nms`, but any number of boxes may be flipped.

    Args:
        boxes: ``[N, 4]``, as x1, y1, x2, y2.
        scores: ``[N]``. Equal scores go by lower index.
        iou_threshold: A box is dropped when its overlap with a kept one is strictly above this.
    """
    return nms_of_any_boxes(boxes, scores, iou_threshold, box_format="xyxy")


def batched_nms(boxes: Array, scores: Array, idxs: Array, iou_threshold: float) -> Array:
    """Run `nms` within each category, as `torchvision.ops.batched_nms` does.

    `idxs` is ``[N]`` integers, floats or bools, and only boxes with equal values drop each other.
    Coordinates are not shifted, so the result does not depend on how categories are numbered.
    """
    library_of("batched_nms", "boxes", boxes)
    # What `torch.tensor([])` makes of an image without detections.
    if boxes.ndim == 1 and len(boxes) == 0:
        boxes = boxes.reshape(0, 4)
    # Without boxes, torchvision looks at nothing else.
    if any([each is None for each in (scores, idxs, iou_threshold)]) and len(boxes) == 0:
        return nms_of_any_boxes(boxes, None, 1.0, box_format="xyxy")
    groups = as_groups("batched_nms", "idxs", idxs)
    return nms_of_any_boxes(boxes, scores, iou_threshold, groups=groups, box_format="xyxy")


def box_iou(boxes1: Array, boxes2: Array, fmt: str = "xyxy") -> Array:
    """Return the overlap of every pair of boxes, as `torchvision.ops.box_iou` does.

    The rules and errors are those of `rifflebox.box_iou`.

    Args:
        boxes1: ``[..., N, K]`` floats or integers.
        boxes2: ``[..., M, K]``, of any dtype too. The leading axes of the two broadcast.
        fmt: ``"xyxy"``, ``"xywh"`` or ``"cxcywh"`` for upright boxes. For rotated ones,
            ``"cxcywhr"`` or ``"xywhr"`` (centre or top-left corner, then size and counter-clockwise
            degrees), or ``"xyxyxyxy"`` (a rectangle's corners, clockwise).

    Returns:
        ``[..., N, M]``. It is float64 if either input is, else float32.
    """
    if fmt not in _COLUMNS:
        raise ValueError(f"box_iou: fmt is {fmt!r}, but must be one of {', '.join(_COLUMNS)}")
    library = _check_boxes("boxes1", boxes1, fmt)
    if _check_boxes("boxes2", boxes2, fmt) is not library:
        raise TypeError("box_iou: boxes1 and boxes2 must both be tensors, or both NumPy arrays")
    dtype = "float64" if library.float64 in (boxes1.dtype, boxes2.dtype) else "float32"

    a, b = boxes1, boxes2
    if fmt in ("xywhr", "xyxyxyxy"):
        a, b = _centred(library, a), _centred(library, b)
    elif a.dtype != b.dtype:
        a, b = cast(library, a, dtype), cast(library, b, dtype)
    options: dict[str, Any] = (
        {"box_format": fmt} if _COLUMNS[fmt] == 4 else {"angle": "ccw_degrees"}
    )
    if a.ndim == b.ndim == 2:
        overlaps = rifflebox.box_iou(a, b, **options)
    else:
        overlaps = _batched_iou(library, a, b, options)
    return cast(library, overlaps, dtype)  # type: ignore[no-any-return]


def _check_boxes(argument: str, boxes: Any, fmt: str) -> Any:
    """Return the library of `boxes`, once they are found to fit `fmt`."""
    library = library_of("box_iou", argument, boxes)
    if boxes.ndim < 2 or boxes.shape[-1] != _COLUMNS[fmt]:
        raise ValueError(
            f"box_iou: {argument} has shape {list(boxes.shape)}, "
            f'but fmt "{fmt}" needs [..., N, {_COLUMNS[fmt]}]'
        )
    if "complex" in str(boxes.dtype):
        raise TypeError(f"box_iou: {argument} is {boxes.dtype}, but must hold floats or integers")
    return library


def _centred(library: Any, boxes: Any) -> Any:
    """Convert xywhr or xyxyxyxy to cxcywhr, in float64 so that far-off boxes stay in place."""
    boxes = cast(library, boxes, "float64")
    x, y, *rest = [boxes[..., column] for column in range(boxes.shape[-1])]
    if len(rest) == 3:
        width, height, degrees = rest
        turn = library.deg2rad(degrees)
    else:
        x2, y2, x3, y3 = rest[:4]
        width, height = library.hypot(x2 - x, y2 - y), library.hypot(x3 - x2, y3 - y2)
        turn = library.arctan2(y - y2, x2 - x)
        degrees = library.rad2deg(turn)
    cos, sin = library.cos(turn), library.sin(turn)
    centre = [x + (width * cos + height * sin) / 2, y + (height * cos - width * sin) / 2]
    return library.stack([*centre, width, height, degrees], -1)


def _batched_iou(library: Any, a: Any, b: Any, options: dict[str, Any]) -> Any:
    """Write out every pair as a row, so that a batch of any size is one call."""
    for axis in range(-min(a.ndim, b.ndim), -2):
        first, second = a.shape[axis], b.shape[axis]
        if first != second and first != 1 and second != 1:
            raise ValueError(
                f"box_iou: boxes1 has leading axes {list(a.shape[:-2])} and boxes2 has "
                f"{list(b.shape[:-2])}, which do not broadcast"
            )
    a, b = a[..., :, None, :], b[..., None, :, :]
    shape = library.broadcast_shapes(a.shape, b.shape)
    a, b = [library.broadcast_to(side, shape).reshape(-1, shape[-1]) for side in (a, b)]
    return rifflebox.box_iou(a, b, aligned=True, **options).reshape(shape[:-1])
