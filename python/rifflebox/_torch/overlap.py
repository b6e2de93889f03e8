"""The derivatives of upright overlap, for forward mode and for orders above the first.

They are plain PyTorch operators, which any order and mode of autograd can differentiate in turn.
"""

from __future__ import annotations

import torch
from torch import Tensor


def upright_slopes(
    a: Tensor,
    b: Tensor,
    box_format: str | None,
    overlap: str,
    legacy_plus_one: bool,
    aligned: bool,
    weights: Tensor | None = None,
) -> list[Tensor]:
    """For each pair, how its overlap changes with the four numbers of `a`, and those of `b`.

    With `weights`, they are multiplied by the pair's weight.
    """

    def measured(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
        """An area, and how it grows with `high`. It shrinks as fast with `low`."""
        sides = high - low + int(legacy_plus_one)
        width, height = sides.clamp(min=0).split(1, -1)
        return width * height, torch.cat([height, width], -1) * (sides > 0)

    a, b = _widened(a if aligned else a[:, None]), _widened(b)
    if box_format in ("xywh", "cxcywh") and a.dtype == torch.float32:
        # Rounding would spoil the corners of a small box far away, so its pairs are moved to it.
        origin = torch.where(_is_too_fine(a), a, torch.where(_is_too_fine(b), b, 0)).detach()
        a, b = a - origin, b - origin
    low_a, high_a = _corners(a, box_format)
    low_b, high_b = _corners(b, box_format)
    (area_a, growth_a), (area_b, growth_b) = measured(low_a, high_a), measured(low_b, high_b)
    shared, growth = measured(torch.maximum(low_a, low_b), torch.minimum(high_a, high_b))
    # Each box's part in the growth of the whole.
    parts: tuple[Tensor | int, ...] = (1, 1)
    whole = area_a + area_b - shared
    if overlap == "ios":
        whole, parts = torch.minimum(area_a, area_b), (_wins(area_b, area_a), _wins(area_a, area_b))
    elif overlap == "iof":
        whole, parts = area_a, (1, 0)
    # A box without area overlaps nothing, and must not bring 0 / 0 into the gradient.
    has_area = (area_a > 0) & (area_b > 0)
    whole = torch.where(has_area, whole, 1)
    ratio = shared / whole
    by_shared = growth * has_area / whole * (1 + ratio if overlap == "iou" else 1)
    by_whole = ratio * has_area / whole

    found = []
    sides = [(low_a, high_a, growth_a * parts[0]), (low_b, high_b, growth_b * parts[1])]
    for (low, high, own_growth), (other_low, other_high, _) in sides, sides[::-1]:
        by_area = by_whole * own_growth
        by_low = by_area - by_shared * _wins(low, other_low)
        by_high = by_shared * _wins(other_high, high) - by_area
        found.append(_in_format(by_low, by_high, box_format))
    if weights is None:
        return found
    # The root or logarithm of a zero overlap sends an infinite weight, which must not spread.
    weights = torch.where(has_area & (shared > 0), weights[..., None], 0)
    return [weights * slopes for slopes in found]


def _wins(x: Tensor, y: Tensor) -> Tensor:
    """The derivative of `torch.maximum` by `x`."""
    return ((x > y).to(x.dtype) + (x >= y)) / 2


def _widened(boxes: Tensor) -> Tensor:
    is_narrow = boxes.is_floating_point() and boxes.dtype != torch.float64
    return boxes.to(torch.float32 if is_narrow else torch.float64)


def _is_too_fine(boxes: Tensor) -> Tensor:
    """True in the place of x and y, for a box with a size under about 16 steps of float32 there."""
    position, size = boxes.split(2, -1)
    is_fine = (size < position.abs() * 2**-19).any(-1, keepdim=True).expand_as(position)
    return torch.cat([is_fine, torch.zeros_like(is_fine)], -1)


def _corners(boxes: Tensor, box_format: str | None) -> tuple[Tensor, Tensor]:
    first, second = boxes.split(2, -1)
    if box_format == "xywh":
        return first, first + second
    if box_format == "cxcywh":
        return first - second / 2, first + second / 2
    return first, second


def _in_format(by_low: Tensor, by_high: Tensor, box_format: str | None) -> Tensor:
    """The chain rule through `_corners`."""
    if box_format == "xywh":
        return torch.cat([by_low + by_high, by_high], -1)
    if box_format == "cxcywh":
        return torch.cat([by_low + by_high, (by_high - by_low) / 2], -1)
    return torch.cat([by_low, by_high], -1)
