"""The rotated operators of `detectron2.layers`, whose angles are counter-clockwise degrees."""

from __future__ import annotations

from typing import TYPE_CHECKING

import rifflebox
from rifflebox.compat._arguments import as_groups, nms_of_any_boxes

if TYPE_CHECKING:
    from rifflebox._typing import NumpyOrTorch as Array

__all__ = ["batched_nms_rotated", "nms_rotated", "pairwise_iou_rotated"]


def nms_rotated(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """Return the int64 indices of the kept boxes, best first, as detectron2 does.

    The rules and errors are those of `rifflebox.nms`, but any number of boxes may be flipped.

    Args:
        boxes: ``[N, 5]``, as centre, width, height and counter-clockwise degrees.
        scores: ``[N]``. Equal scores go by lower index.
        iou_threshold: A box is dropped when its overlap with a kept one is strictly above this.
    """
    return nms_of_any_boxes(boxes, scores, iou_threshold, box_format="cxcywha", angle="ccw_degrees")


def batched_nms_rotated(boxes: Array, scores: Array, idxs: Array, iou_threshold: float) -> Array:
    """Run `nms_rotated` within each category.

    `idxs` is ``[N]`` integers, floats or bools, and only boxes with equal values drop each other.
    """
    return nms_of_any_boxes(
        boxes,
        scores,
        iou_threshold,
        groups=as_groups("batched_nms_rotated", "idxs", idxs),
        box_format="cxcywha",
        angle="ccw_degrees",
    )


def pairwise_iou_rotated(boxes1: Array, boxes2: Array) -> Array:
    """Return the ``[N, M]`` IoU of ``[N, 5]`` and ``[M, 5]`` boxes, as detectron2 does.

    The rules and errors are those of `rifflebox.box_iou`, so it also has a gradient.
    """
    return rifflebox.box_iou(boxes1, boxes2, box_format="cxcywha", angle="ccw_degrees")
