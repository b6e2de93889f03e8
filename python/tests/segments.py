"""What a segmentation model gives, and the masks that PyTorch's own operators make of it."""

import numpy as np


def segments(count=12, shape=(8, 20, 24), size=(80, 96), seed=0):
    """Prototypes, weights and boxes in float32. Some of the boxes reach beyond the picture."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, 1, (count, 2)) * size[::-1]
    halves = rng.uniform(0.02, 0.3, (count, 2)) * size[::-1]
    boxes = np.hstack([centres - halves, centres + halves]).astype(np.float32)
    weights = rng.standard_normal((count, shape[0]), np.float32)
    return [rng.standard_normal(shape, np.float32), weights, boxes]


def logits_of(prototypes, weights, size, region=None):
    """In float64. `interpolate` has no region, so `grid_sample` stands in for it there."""
    # Not above, since the tests of other hosts use `segments` without PyTorch.
    import torch
    from torch.nn import functional

    sums = torch.from_numpy(np.tensordot(np.float64(weights), np.float64(prototypes), 1))[None]
    if region is None:
        return functional.interpolate(sums, size, mode="bilinear", align_corners=False)[0].numpy()
    x1, y1, x2, y2 = 2 * np.divide(region, 2 * prototypes.shape[:0:-1]) - 1
    to_region = [[(x2 - x1) / 2, 0, (x1 + x2) / 2], [0, (y2 - y1) / 2, (y1 + y2) / 2]]
    grid = functional.affine_grid(torch.tensor([to_region]), [1, 1, *size], align_corners=False)
    return functional.grid_sample(sums, grid, "bilinear", "border", align_corners=False)[0].numpy()


def assert_masks_are_right(masks, prototypes, weights, boxes, region=None, threshold=0.0):
    """A pixel may be either way only where its logit is within rounding of the threshold."""
    size = masks.shape[1:]
    x1, y1, x2, y2 = np.float64(boxes).T[..., None, None]
    y, x = np.ogrid[: size[0], : size[1]]
    is_inside = (x1 <= x) & (x < x2) & (y1 <= y) & (y < y2)
    margins = logits_of(prototypes, weights, size, region) - threshold
    rounding = 1e-6 * logits_of(np.abs(prototypes), np.abs(weights), size, region)
    is_open = is_inside & (np.abs(margins) <= rounding)
    assert masks.dtype == bool
    assert is_open.mean() < 0.01
    np.testing.assert_array_equal(masks & ~is_open, is_inside & (margins > 0) & ~is_open)


def framed(pixels, windows, offsets, size):
    """Crops as masks."""
    masks = np.zeros((len(windows), *size), bool)
    assert (offsets[0], offsets[-1], len(offsets)) == (0, len(pixels), len(windows) + 1)
    for i, (x1, y1, x2, y2) in enumerate(windows):
        masks[i, y1:y2, x1:x2] = pixels[offsets[i] : offsets[i + 1]].reshape(y2 - y1, x2 - x1)
    return masks
