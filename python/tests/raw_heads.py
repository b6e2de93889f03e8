"""Generated levels of undecoded heads, and their decoding in NumPy."""

import numpy as np

from backends import on_host

STRIDES = (8, 16, 32)
# No stride divides it.
IMAGE_SIZE = (100, 136)
LTRB = {"encoding": "ltrb", "strides": STRIDES, "bins": 4, "logits": True}


def make_levels(images=2, size=IMAGE_SIZE, *, bins=4, objectness=False, extras=0, seed=0):
    """Return float32 ``[images, channels, H, W]`` for each stride, with five classes of logits."""
    rng, levels = np.random.default_rng(seed), []
    for stride in STRIDES:
        grid = [-(-side // stride) for side in size]
        parts = [
            rng.uniform(0.3, 2.5, (images, 4 * bins, *grid)),
            rng.normal(1, 1, (images, int(objectness), *grid)),
            rng.normal(-4, 2, (images, 5, *grid)),
            rng.uniform(-1.5, 1.5, (images, extras, *grid)),
        ]
        levels.append(np.concatenate(parts, 1, dtype=np.float32))
    return levels


def flattened(level):
    return level.reshape(*level.shape[:2], -1)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def decode(levels, encoding, strides, bins=1, cell_offset=0.5, logits=False, angle=None):
    """Every anchor in float64, as the flat cxcywh head that the plain `detect` takes."""
    heads = []
    for level, stride in zip(levels, strides, strict=True):
        rows, columns = np.indices(level.shape[2:]).reshape(2, -1)
        cells = columns + 1j * rows
        values, rest = np.split(flattened(level).astype(np.float64), [4 * bins], 1)
        if bins > 1:
            weights = np.exp(values.reshape(len(level), 4, bins, -1))
            values = np.arange(bins) @ weights / weights.sum(2)
        first, second = values[:, 0] + 1j * values[:, 1], values[:, 2] + 1j * values[:, 3]
        if encoding == "yolox":
            centres, sizes = cells + first, np.exp(values[:, 2:])
        else:
            turn = np.exp(1j * rest[:, -1]) if angle else 1
            centres = cells + cell_offset * (1 + 1j) + turn * (second - first) / 2
            sizes = values[:, :2] + values[:, 2:]
        if logits:
            scores = rest[:, : -1 if angle else None]
            scores[...] = sigmoid(scores)
        boxes = np.hstack([np.stack([centres.real, centres.imag], 1), sizes]) * stride
        heads.append(np.hstack([boxes, rest]))
    return np.concatenate(heads, 2)


def assert_close_detections(found, expected):
    """The same objects in the same order. Numbers may differ in their last digits."""
    boxes, scores, *integers = map(on_host, found)
    assert expected.counts.all()
    for ours, theirs in zip(integers, expected[2:], strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(boxes, expected.boxes, rtol=1e-5, atol=1e-4)
    np.testing.assert_allclose(scores, expected.scores, rtol=1e-5)
