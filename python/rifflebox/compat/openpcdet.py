"""The overlap and NMS of OpenPCDet's `iou3d_nms_utils`, on any device.

A box is its centre's x, y and z, its three sizes, and a heading in radians from +x toward +y.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import rifflebox
from rifflebox.compat._arguments import nms_on_the_ground

if TYPE_CHECKING:
    from rifflebox._typing import NumpyOrTorch as Array

__all__ = ["boxes_iou3d_gpu", "nms_gpu"]


def boxes_iou3d_gpu(boxes_a: Array, boxes_b: Array) -> Array:
    """Return the ``[N, M]`` IoU of the volumes of ``[N, 7]`` and ``[M, 7]`` boxes.

    The rules and errors are those of `rifflebox.box_iou`, so it also has a gradient.
    """
    return rifflebox.box_iou(boxes_a, boxes_b, box_format="3d")


def nms_gpu(
    boxes: Array, scores: Array, thresh: float, pre_maxsize: int | None = None, **kwargs: object
) -> tuple[Array, None]:
    """Return the int64 indices of the kept boxes, best first, and None, as OpenPCDet does.

    Like OpenPCDet's, it compares the boxes as seen from above, and ignores z and the height.
    `rifflebox.nms` of the same boxes compares their volumes.

    Args:
        boxes: ``[N, 7]``.
        scores: ``[N]``. Equal scores go by lower index.
        thresh: A box is dropped when its overlap with a kept one is strictly above this.
        pre_maxsize: Only so many of the best boxes take part.
        kwargs: Ignored, as OpenPCDet passes its whole NMS configuration.
    """
    # `nms` refuses scores that don't match the boxes.
    if pre_maxsize is None or pre_maxsize >= len(scores) or scores.shape != boxes.shape[:1]:
        return nms_on_the_ground("nms_gpu", boxes, scores, thresh), None
    best, rows = rifflebox.topk(scores, pre_maxsize)
    return rows[nms_on_the_ground("nms_gpu", boxes[rows], best, thresh)], None
