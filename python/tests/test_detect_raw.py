"""`detect` of undecoded heads, against decoding every anchor in NumPy first."""

import numpy as np
import pytest

from backends import with_all_libraries
from raw_heads import (
    IMAGE_SIZE,
    LTRB,
    STRIDES,
    assert_close_detections,
    decode,
    flattened,
    make_levels,
)
from reference import assert_same_arrays
from rifflebox import detect

pytestmark = with_all_libraries

# How the levels are made, how they are decoded, and the other options.
KINDS = {
    "bins": ({}, LTRB, {}),
    "16 bins": ({"bins": 16}, LTRB | {"bins": 16}, {}),
    "distances": ({"bins": 1}, LTRB | {"bins": 1, "cell_offset": 0}, {"class_agnostic": True}),
    "yolox": (
        {"bins": 1, "objectness": True},
        {"encoding": "yolox", "strides": STRIDES, "logits": True},
        {"objectness": True},
    ),
    "extras": ({"extras": 3}, LTRB, {"num_classes": 5, "max_candidates": 40, "max_output": 20}),
    "oriented": (
        {"extras": 1},
        LTRB | {"angle": "cw_radians"},
        {"overlap": "probiou", "greedy": False},
    ),
    "validation": ({}, LTRB, {"score_threshold": 0.001, "iou_threshold": 0.7, "multi_label": True}),
}


def arranged(levels, form, layout):
    """The arrays of a head in this form and layout, each contiguous."""
    if form != "levels":
        levels = [flattened(level) for level in levels]
    if form == "flat":
        levels = [np.concatenate(levels, 2)]
    return [np.moveaxis(x, 1, -1).copy() if layout == "channels_last" else x for x in levels]


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
@pytest.mark.parametrize("form", ["levels", "flat levels", "flat"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_equals_decoding_first(backend, kind, form, layout):
    making, decoding, options = KINDS[kind]
    levels = make_levels(**making)
    arrays = [backend.array(each) for each in arranged(levels, form, layout)]
    found = detect(
        arrays[0] if form == "flat" else arrays,
        layout=layout,
        image_size=None if form == "levels" else IMAGE_SIZE,
        **decoding,
        **options,
    )
    expected = detect(decode(levels, **decoding), angle=decoding.get("angle"), **options)
    assert_close_detections(found, expected)
    assert_same_arrays(map(backend.fetch, found), detect(levels, **decoding, **options))


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_other_floats(backend, dtype):
    levels = [level.astype(dtype) for level in make_levels()]
    found = detect([backend.array(level) for level in levels], **LTRB)
    assert_close_detections(found, detect(decode(levels, **LTRB)))


def test_scores_apart(backend):
    levels = make_levels()
    boxes, scores = ([backend.array(x[:, part]) for x in levels] for part in np.s_[:-5, -5:])
    assert_close_detections(detect(boxes, scores=scores, **LTRB), detect(decode(levels, **LTRB)))


def test_corners(backend):
    head = decode(make_levels(), **LTRB)
    corners = np.hstack([head[:, :2] - head[:, 2:4] / 2, head[:, :2] + head[:, 2:4] / 2])
    found = detect(backend.array(corners), scores=backend.array(head[:, 4:]), encoding="xyxy")
    assert_same_arrays(map(backend.fetch, found), detect(head))


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_quantized_levels(backend, dtype, is_shared):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    step, middle = 16 / (most - least + 1), (least + most + 1) // 2
    pairs = [(step, middle + 9)] * 3 if is_shared else [(step * n, middle - n) for n in (1, 2, 4)]
    integers, floats = [], []
    for level, (scale, zero) in zip(make_levels(), pairs, strict=True):
        steps = np.rint(level / scale + zero).clip(least, most)
        integers.append(backend.array(steps, dtype))
        floats.append((steps - zero) * scale)
    found = detect(integers, quantization=pairs[0] if is_shared else pairs, **LTRB)
    assert_close_detections(found, detect(decode(floats, **LTRB)))


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("as_given", [list, tuple, np.array])
def test_classes_and_a_threshold_for_each(backend, as_given, multi_label):
    levels, thresholds, classes = make_levels(), [0.1, 0.6, 0.25, 0.05, 0.4], [4, 0, 1]
    head = decode(levels, **LTRB)
    scores = head[:, 4:]
    if not multi_label:
        scores *= scores == scores.max(1, keepdims=True)
    scores *= (scores > np.c_[thresholds]) & np.isin(np.c_[:5], classes)
    found = detect(
        [backend.array(level) for level in levels],
        **LTRB,
        score_threshold=as_given(thresholds),
        classes=as_given(classes),
        multi_label=multi_label,
    )
    assert_close_detections(found, detect(head, score_threshold=0, multi_label=multi_label))


def test_no_classes_and_no_images(backend):
    found = detect([backend.array(level) for level in make_levels()], **LTRB, classes=[])
    assert backend.fetch(found.counts).tolist() == [0, 0]
    found = detect([backend.array(level) for level in make_levels(0)], **LTRB)
    assert backend.fetch(found.boxes).shape == (0, 300, 4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"encoding": "xywh"}, ValueError, "encoding.*xywh"),
        ({"encoding": "xyxy"}, ValueError, "is given, but encoding is"),
        ({"strides": None}, ValueError, "needs strides"),
        ({"strides": (8, 16)}, ValueError, "strides has 2 numbers, but must have 3"),
        ({"strides": (8, 0, 32)}, ValueError, "strides has 0"),
        ({"strides": 8}, TypeError, "strides"),
        ({"strides": ["8", "16", "32"]}, TypeError, "strides"),
        ({"image_size": (100,)}, ValueError, "image_size"),
        ({"image_size": 640}, TypeError, "image_size"),
        ({"image_size": (640, 640)}, ValueError, "image_size"),
        ({"bins": 0}, ValueError, "bins is 0"),
        ({"bins": -1}, ValueError, "bins is -1"),
        ({"bins": 4.5}, TypeError, "bins"),
        ({"bins": 16}, ValueError, "too few for a box of 16 bins"),
        ({"cell_offset": np.nan}, ValueError, "cell_offset is NaN"),
        ({"logits": False}, ValueError, "must be probabilities.*logits"),
        ({"quantization": (0.1, 0)}, TypeError, "quantization is for integers"),
        ({"quantization": 0.1}, TypeError, r"quantization must be \(scale, zero_point\)"),
        ({"quantization": (0.1, 0, 1)}, TypeError, "quantization must be"),
        ({"score_threshold": [0.5] * 4}, ValueError, "has 4 numbers, but there are 5 classes"),
        ({"score_threshold": [0.5] * 4 + [np.nan]}, ValueError, "score_threshold"),
        ({"score_threshold": ["high"] * 5}, TypeError, r"score_threshold\[0\] has type str"),
        ({"classes": [5]}, ValueError, "classes has 5"),
        ({"classes": [-1]}, ValueError, "classes.*-1"),
        ({"classes": ["cat"]}, TypeError, "classes"),
        ({"overlap": "probiou"}, ValueError, "probiou"),
    ],
    ids=str,
)
def test_bad_options(backend, options, error, message):
    with pytest.raises(error, match=f"^detect: .*{message}"):
        detect([backend.array(level) for level in make_levels()], **LTRB | options)


def test_bad_levels(backend):
    levels = make_levels()
    first, second, third = arrays = [backend.array(level) for level in levels]
    for head, options, message in [
        (first, {}, "pass levels in a list"),
        (arrays[::-1], {}, "list the levels in the order of their strides"),
        (arrays * 3, {"strides": STRIDES * 3}, "head has 9 levels, but must have 1 to 8"),
        ([first, backend.array(levels[1][:1]), third], {}, r"head\[1\] has 1 image"),
        ([first, backend.array(levels[1][:, 1:]), third], {}, r"head\[1\] has"),
        ([backend.array(flattened(x)) for x in levels], {}, "flat and needs image_size"),
        (arrays, {"scores": [first, second]}, "scores has 2 arrays, but head has 3"),
    ]:
        with pytest.raises(ValueError, match=f"^detect: .*{message}"):
            detect(head, **LTRB | options)
    with pytest.raises(TypeError, match=r"^detect: .*logits need quantization"):
        detect([backend.array(level, "int8") for level in levels], **LTRB)
    with pytest.raises(TypeError, match=r"^detect: head\[1\] has type NoneType"):
        detect([first, None, third], **LTRB)
