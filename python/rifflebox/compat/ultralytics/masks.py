"""The mask functions of `ultralytics.utils.ops`, as of version 8.4.

A pixel can differ from theirs only where its logit is within rounding of zero.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rifflebox._masks import instance_masks
from rifflebox.compat._arguments import torch_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from torch import Tensor

__all__ = ["process_mask", "process_mask_native"]

# The pixels of the model's input across one cell of the prototypes.
_STRIDE = 4


def process_mask(
    protos: Tensor, masks_in: Tensor, bboxes: Tensor, shape: Sequence[int], upsample: bool = False
) -> Tensor:
    """Return each object's mask on the model's input, as ``[N, height, width]`` of uint8.

    Args:
        protos: ``[K, h, w]``.
        masks_in: ``[N, K]``, the weights.
        bboxes: ``[N, 4]``, as xyxy in the pixels of the model's input.
        shape: That input's ``(height, width)``.
        upsample: Whether the masks have that size. If not, they are ``h`` by ``w``.
    """
    torch = torch_of("process_mask", "protos", protos, "K, h, w")
    boxes = bboxes.to(protos.device)
    if not upsample:
        (rows, columns), (height, width) = protos.shape[1:], shape
        boxes = boxes.to(torch.promote_types(boxes.dtype, torch.float32)).reshape(-1, 2, 2)
        corners = [boxes[..., 0] * (columns / width), boxes[..., 1] * (rows / height)]
        boxes, shape = torch.stack(corners, 2).flatten(1), (rows, columns)
    return instance_masks(protos, masks_in, boxes, shape).view(torch.uint8)


def process_mask_native(
    protos: Tensor, masks_in: Tensor, bboxes: Tensor, shape: Sequence[int]
) -> Tensor:
    """Return each object's mask on the original picture, as ``[N, height, width]`` of uint8.

    Args:
        protos: ``[K, h, w]``, from an input that had the picture in the middle of a letterbox.
        masks_in: ``[N, K]``, the weights.
        bboxes: ``[N, 4]``, as xyxy in the picture's pixels.
        shape: The picture's ``(height, width)``.
    """
    torch = torch_of("process_mask_native", "protos", protos, "K, h, w")
    boxes, (rows, columns) = bboxes.to(protos.device), protos.shape[1:]
    # Ultralytics cuts the padding off between cells. If the picture does not end there, it first
    # makes the cells finer, and interpolating twice is not the same as interpolating once.
    edges = _letterboxed(shape, _STRIDE * rows, _STRIDE * columns)
    finer = next(n for n in (1, 2, 4) if all([n * edge % _STRIDE == 0 for edge in edges]))
    left, top, right, bottom = _letterboxed(shape, finer * rows, finer * columns)
    region = None
    if finer == 1:
        protos = protos[:, top:bottom, left:right]
    elif (bottom - top, right - left) == tuple(shape):
        # The finer cells are the picture's pixels, so there is no second interpolation.
        region = [edge / finer for edge in (left, top, right, bottom)]
    elif masks_in.shape[0] > 0:
        protos, masks_in = _fewest_planes(torch, protos.detach().float(), masks_in.detach())
        protos = torch.nn.functional.interpolate(protos[None], None, finer, "bilinear")
        protos = protos[0, :, top:bottom, left:right]
    return instance_masks(protos, masks_in, boxes, shape, region=region).view(torch.uint8)


def _letterboxed(shape: Sequence[int], height: int, width: int) -> tuple[int, int, int, int]:
    """Where a picture lies, as xyxy, once it is scaled to fit a frame and centred in it."""
    scale = min(height / shape[0], width / shape[1])
    rows, columns = max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
    left, top = (width - columns) // 2, (height - rows) // 2
    return left, top, left + columns, top + rows


def _fewest_planes(torch: Any, prototypes: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """With fewer objects than prototypes, each object's logits become a prototype of its own."""
    count = weights.shape[0]
    if count >= prototypes.shape[0]:
        return prototypes, weights
    # Times a weight of zero, one object's NaN or infinity would still reach the others.
    logits = torch.tensordot(weights.float(), prototypes, 1).nan_to_num()
    return logits, torch.eye(count, device=weights.device)
