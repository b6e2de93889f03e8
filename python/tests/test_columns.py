"""Inputs as tables and other libraries hold them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rifflebox as rb
from backends import on_host
from reference import quad_scene, replaced, scene

BOXES, SCORES = scene(200)
GROUPS = np.arange(200) % 2
NAMES = np.array(["car", "bus"])[GROUPS]
KEPT = rb.nms(BOXES, SCORES, groups=GROUPS)


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "float64"])
def test_groups_of_bools_and_whole_floats(backend, dtype):
    boxes, scores, groups = *map(backend.array, (BOXES, SCORES)), backend.array(GROUPS, dtype)
    assert_array_equal(on_host(rb.nms(boxes, scores, groups=groups)), KEPT)
    assert len(KEPT) > len(rb.nms(boxes, scores))


@pytest.mark.parametrize("group", [0.5, np.nan, np.inf])
def test_a_group_that_is_not_whole(backend, group):
    groups = backend.array(replaced(GROUPS.astype("float32"), 7, group))
    with pytest.raises(ValueError, match=r"groups\[7\]"):
        rb.nms(backend.array(BOXES), backend.array(SCORES), groups=groups)


@pytest.mark.parametrize(
    "names", [NAMES, NAMES.tolist(), NAMES.astype(object), NAMES.astype(bytes)], ids=type
)
def test_groups_of_strings(names):
    assert_array_equal(rb.nms(BOXES, SCORES, groups=names), KEPT)
    for operator in [rb.merge_boxes, rb.soft_nms]:
        found, expected = (operator(BOXES, SCORES, groups=each) for each in (names, GROUPS))
        assert_array_equal(found[1], expected[1])


def test_a_missing_name():
    with pytest.raises(TypeError, match=r"groups\[1\] is None"):
        rb.nms(BOXES[:2], SCORES[:2], groups=["car", None])
    with pytest.raises(TypeError, match=r"groups\[1\] is nan"):
        rb.nms(BOXES[:2], SCORES[:2], groups=["car", float("nan")])


def test_quads_as_four_points(backend):
    flat, scores = quad_scene(100)
    points, on_device = backend.array(flat.reshape(-1, 4, 2)), backend.array(scores)
    assert_array_equal(on_host(rb.nms(points, on_device)), rb.nms(flat, scores))
    assert_array_equal(on_host(rb.box_iou(points, points)), rb.box_iou(flat, flat))
    assert_array_equal(on_host(rb.soft_nms(points, on_device)[1]), rb.soft_nms(flat, scores)[1])
    padded, _ = rb.nms_padded(points[None], on_device[None], 0.5, 9)
    assert_array_equal(on_host(padded)[0], rb.nms(flat, scores)[:9])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_data_frames(library):
    corners = ["x1", "y1", "x2", "y2"]
    columns = dict(zip(corners, BOXES.T, strict=True)) | {"score": SCORES, "name": NAMES.tolist()}
    frame = pytest.importorskip(library).DataFrame(columns)
    assert_array_equal(rb.nms(frame[corners], frame["score"], groups=frame["name"]), KEPT)
    assert_array_equal(rb.topk(frame["score"], 3).indices, np.argsort(-SCORES)[:3])


@pytest.mark.parametrize("is_chunked", [False, True])
def test_arrow_columns(is_chunked):
    arrow = pytest.importorskip("pyarrow")

    def column(values):
        return (
            arrow.chunked_array([values[:50], values[50:]]) if is_chunked else arrow.array(values)
        )

    assert_array_equal(rb.nms(BOXES, column(SCORES), groups=column(NAMES)), KEPT)
    with pytest.raises(ValueError, match=r"scores\[199\]"):
        rb.nms(BOXES, column([*SCORES[:199].tolist(), None]))
