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


def quad_scene(count, seed=0):
    """As `scene`, with a corner on each axis of a box. A third of the quads are concave."""
    boxes, scores = scene(count, seed, rotated=True)
    corners = np.tile(np.float64([[1, 0], [0, 1], [-1, 0], [0, -1]]), (count, 1, 1))
    corners[::3, 0, 0] = -0.3
    corners[::2] = corners[::2, ::-1]
    x, y = (corners * boxes[:, None, 2:4] / 2).transpose(2, 0, 1)
    points = (x + 1j * y) * np.exp(1j * np.radians(boxes[:, 4:]))
    corners = np.dstack([points.real, points.imag]) + boxes[:, None, :2]
    return corners.reshape(count, 8).astype(np.float32), scores


def cuboid_scene(count, seed=0):
    """As `scene`, with 3-D boxes at different heights."""
    boxes, scores = scene(count, seed, rotated=True)
    z, height = np.random.default_rng(seed).uniform([0, 1], [1.5, 3], (count, 2)).T
    columns = [boxes[:, :2], z, boxes[:, 2:4], height, np.radians(boxes[:, 4])]
    return np.column_stack(columns).astype(np.float32), scores


def batch(images, count, make_scene=scene, seed=0, **options):
    """Return the boxes and the scores of several scenes."""
    # One more, so that a batch without images has a shape too.
    scenes = [make_scene(count, seed + image, **options) for image in range(images + 1)]
    return [np.stack(arrays)[:images] for arrays in zip(*scenes, strict=True)]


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


def working_type(dtype):
    return "float32" if dtype in ("float16", "bfloat16", "float32") else "float64"


def merged(corners, scores, threshold=0.5, overlap="ios", groups=None):
    """Return the hulls, the kept boxes, and the place among those of each box's owner."""
    overlaps = upright_overlaps(corners, corners, overlap)
    kept = greedy(overlaps, scores, threshold, groups)
    drops = overlaps[kept] > overlaps.dtype.type(threshold)
    if groups is not None:
        drops &= groups[kept, None] == groups[None]
    hulls, owners = corners[kept], np.zeros(len(corners), np.int64)
    for index, box in enumerate(corners):
        owners[index] = owner = kept.index(index) if index in kept else drops[:, index].argmax()
        hulls[owner, :2] = np.minimum(hulls[owner, :2], box[:2])
        hulls[owner, 2:] = np.maximum(hulls[owner, 2:], box[2:])
    return hulls, np.array(kept, np.int64), owners


def soft(
    overlaps,
    scores,
    method="gaussian",
    sigma=0.5,
    iou_threshold=0.3,
    score_threshold=0.001,
    groups=None,
    max_output=None,
):
    """Return the picks of soft-NMS and their scores, given the overlap of every pair."""
    if method == "gaussian":
        factors = np.exp(-(overlaps.astype(np.float64) ** 2) / sigma)
    else:
        is_above = overlaps > overlaps.dtype.type(iou_threshold)
        factors = np.where(is_above, 1 - overlaps.astype(np.float64), 1)
    if groups is not None:
        factors[groups[:, None] != groups[None]] = 1
    scores, floor = scores.copy(), scores.dtype.type(score_threshold)
    picks, rest = [], np.flatnonzero(scores > floor)
    while len(rest) and len(picks) != max_output:
        picks.append(rest[scores[rest].argmax()])
        rest = rest[rest != picks[-1]]
        scores[rest] = scores[rest] * factors[picks[-1], rest]
        rest = rest[scores[rest] > floor]
    return np.array(picks, np.int64), scores[picks]


def assert_same_arrays(found, expected):
    """Compare the values, shapes and dtypes of several results."""
    for place, pair in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_array_equal(*pair, err_msg=f"result {place}", strict=True)


def replaced(array, position, value):
    array = array.copy()
    array[position] = value
    return array
