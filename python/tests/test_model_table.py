"""The table from model to call in docs/detectors.md.

Known objects are encoded as each model would write them, and the row's own call must find them.
"""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from rifflebox import detect

PAGE = (Path(__file__).resolve().parents[2] / "docs/detectors.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("### From model to call")[2].partition("###")[0]
ROWS = {row[0]: row[1:] for row in re.findall(r"^\| (.*) \| (.*) \| `(.*)` \|$", TABLE, re.M)}

CORNERS = np.array([[100.0, 60, 150, 124], [210, 250, 330, 340], [40, 150, 300, 400]])
CENTRES, SIZES = (CORNERS[:, :2] + CORNERS[:, 2:]) / 2, CORNERS[:, 2:] - CORNERS[:, :2]
CXCYWH = np.hstack([CENTRES, SIZES])
SCORES, CLASSES, ANGLES = np.array([0.9, 0.7, 0.5]), [79, 0, 17], np.c_[[0.3, -0.5, 1.2]]
PROBABILITIES = np.maximum(np.eye(80)[CLASSES] * SCORES[:, None], 1e-4)
LOGITS = np.log(PROBABILITIES / (1 - PROBABILITIES))
# An objectness, and the class scores that it multiplies.
WITH_OBJECTNESS = np.hstack([np.full((3, 1), 0.95), PROBABILITIES / 0.95])
# Object i is on level i.
STRIDES = np.c_[[8, 16, 32]]
CELLS = (CENTRES // STRIDES).astype(int)


def among(anchors, *columns, background=0):
    """``[1, anchors, channels]``, with a row for each object."""
    rows = np.hstack(columns)
    out = np.full((1, anchors, rows.shape[1]), background, np.float32)
    out[0, [5, anchors - 1, 40]] = rows
    return out


def on_levels(*columns, side=640, strides=(8, 16, 32), background=0):
    """``[1, H, W, channels]`` for each stride."""
    rows = np.hstack(columns)
    shapes = [(1, -(-side // stride), -(-side // stride), rows.shape[1]) for stride in strides]
    levels = [np.full(shape, background, np.float32) for shape in shapes]
    for level, (x, y), row in zip(levels, CELLS, rows, strict=False):
        level[0, y, x] = row
    return levels


def distances(bins, offset=0.5):
    """With bins, logits whose softmax shares each distance between the two nearest."""
    points = (CELLS + offset) * STRIDES
    sides = np.hstack([points - CORNERS[:, :2], CORNERS[:, 2:] - points]) / STRIDES
    if bins == 1:
        return sides
    return np.log((1 - abs(sides[..., None] - np.arange(bins))).clip(1e-6)).reshape(3, -1)


def flat(levels):
    return [level.reshape(1, -1, level.shape[3]) for level in levels]


def undecoded(bins):
    return [np.moveaxis(x, 3, 1) for x in on_levels(distances(bins), LOGITS, background=-9)]


PAIRS = [(0.07, 80), (0.08, 60), (0.075, 70)]


def quantized():
    levels = zip(on_levels(distances(16), LOGITS, background=-9), PAIRS, strict=True)
    return [np.rint(level / scale + zero).astype(np.int8) for level, (scale, zero) in levels]


def yolox():
    levels = on_levels(CENTRES / STRIDES - CELLS, np.log(SIZES / STRIDES), WITH_OBJECTNESS)
    return np.hstack(flat(levels))


def detr():
    probabilities = np.column_stack([PROBABILITIES, 1 - PROBABILITIES.sum(1)])
    out = among(100, np.log(probabilities) + 3), among(100, CXCYWH / 640)
    return [torch.from_numpy(each) for each in out]


on_four_levels = partial(on_levels, side=416, strides=(8, 16, 32, 64))

OUTPUTS = {
    "YOLOv5": lambda: among(25200, CXCYWH, WITH_OBJECTNESS),
    "YOLOv8 and 11": lambda: among(8400, CXCYWH, PROBABILITIES).swapaxes(1, 2),
    "YOLOv8 and 11, segment": lambda: among(
        8400, CXCYWH, PROBABILITIES, np.full((3, 32), 2)
    ).swapaxes(1, 2),
    "YOLOv8 and 11, oriented": lambda: among(8400, CXCYWH, PROBABILITIES, ANGLES).swapaxes(1, 2),
    "YOLOv8 and 11, undecoded": partial(undecoded, 16),
    "YOLOv8 and 11, int8": quantized,
    "YOLOv10 and 26": lambda: among(300, CORNERS, np.c_[SCORES, CLASSES]),
    "YOLOv10, undecoded": partial(undecoded, 16),
    "YOLO26, undecoded": partial(undecoded, 1),
    "YOLOX": yolox,
    "NanoDet-Plus": lambda: np.hstack(flat(on_four_levels(PROBABILITIES, distances(8, offset=0)))),
    "PicoDet": lambda: flat(on_four_levels(PROBABILITIES) + on_four_levels(distances(8))),
    "YOLO-NAS": lambda: [among(8400, CORNERS), among(8400, PROBABILITIES)],
    "DETR": detr,
    "RT-DETR": lambda: [among(300, LOGITS, background=-9), among(300, CXCYWH / 640)],
}


def test_every_row_is_tested():
    assert list(ROWS) == list(OUTPUTS)
    assert TABLE.count("\n| ") == 2 + len(ROWS)


@pytest.mark.parametrize("model", OUTPUTS)
def test_the_call_finds_the_objects(model):
    (description, call), out = ROWS[model], OUTPUTS[model]()
    shapes = [str([*each.shape]) for each in (out if isinstance(out, list) else [out])]
    for stated in re.findall(r"`\[B, (.*?)\]`", description):
        pattern = r"\[1, " + re.sub("H|W|cells", r"\\d+", stated) + r"\]"
        assert any(re.fullmatch(pattern, shape) for shape in shapes)

    found = eval(call, {"detect": detect, "out": out, "pairs": PAIRS})
    if isinstance(found, list):
        boxes, scores, classes = np.split(found[0][np.argsort(-found[0][:, 4])], [4, 5], 1)
    else:
        boxes, scores, classes = (np.asarray(each[0, : found.counts[0]]) for each in found[:3])
    expected = np.hstack([CXCYWH, ANGLES]) if "oriented" in model else CORNERS
    pixels, is_rough = 640 if "DETR" in model else 1, "int8" in model
    assert classes.ravel().tolist() == CLASSES
    np.testing.assert_allclose(scores.ravel(), SCORES, atol=0.01 if is_rough else 1e-5)
    np.testing.assert_allclose(boxes * pixels, expected, atol=0.5 if is_rough else 0.01)
