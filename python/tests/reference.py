"""Plain NumPy versions of the operators, and scenes to run them on."""

import numpy as np


def scene(count, seed=0, rotated=False):
    """Return float32 boxes in clusters, as a detector gives them, and distinct scores."""
    rng = np.random.default_rng(seed)
    objects = count // 12 + 1
    owners = rng.integers(objects, size=count)
    centres = rng.uniform(0, 70 * objects**0.5, (objects, 2))[owners]
    sizes = rng.uniform(15, 80, (objects, 2))[owners] * rng.uniform(0.8, 1.25, (count, 2))
    centres += sizes * rng.uniform(-0.15, 0.15, (count, 2))
    if rotated:
        degrees = rng.uniform(-180, 180, objects)[owners] + rng.uniform(-8, 8, count)
        boxes = np.column_stack([centres, sizes, degrees])
    else:
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return boxes.astype(np.float32), (rng.permutation(count) / max(count, 1)).astype(np.float32)


def small_integer_scene(count, seed=0):
    """Return boxes and scores that every dtype holds exactly. Many scores are equal."""
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 60, (count, 2))
    return np.hstack([corners, corners + rng.integers(0, 60, (count, 2))]), rng.integers(
        0, 40, count
    )


def upright_overlaps(a, b, overlap="iou", legacy_plus_one=False):
    """Return ``[N, M]`` for corners, with each operation rounded to their float type."""

    def area(low, high):
        sides = np.maximum((high - low) + a.dtype.type(legacy_plus_one), 0)
        return sides[..., 0] * sides[..., 1]

    a, b = a[:, None], b[None]
    area_a, area_b = area(a[..., :2], a[..., 2:]), area(b[..., :2], b[..., 2:])
    inter = area(np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:]))
    whole = np.minimum(area_a, area_b) if overlap == "ios" else area_a + area_b - inter
    return np.divide(inter, whole, out=np.zeros_like(inter), where=(area_a > 0) & (area_b > 0))


def greedy(overlaps, scores, threshold, groups=None, score_threshold=None, max_output=None):
    """Return the list that NMS keeps, given the overlap of every pair."""
    count = len(overlaps)
    order = range(count) if scores is None else np.argsort(-scores, kind="stable").tolist()
    drops = overlaps > overlaps.dtype.type(threshold)
    if groups is not None:
        drops &= groups[:, None] == groups[None]
    kept = []
    for index in order:
        is_candidate = score_threshold is None or scores[index] > score_threshold
        if is_candidate and not drops[kept, index].any():
            kept.append(index)
    return kept[:max_output]


def upright_nms(boxes, scores, threshold=0.5):
    return greedy(upright_overlaps(boxes, boxes), scores, threshold)
