"""`soft_nms`, against the plain reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rifflebox
from backends import FLOATS, NUMPY, with_all_libraries
from reference import (
    assert_same_arrays,
    quad_scene,
    replaced,
    scene,
    small_integer_scene,
    soft,
    upright_overlaps,
    working_type,
)

BOXES, SCORES = scene(200)
OVERLAPS = upright_overlaps(BOXES, BOXES)

both_methods = pytest.mark.parametrize("method", ["gaussian", "linear"])


def picked_by(backend, boxes, scores, **options):
    """The results, which must have the bits of those for NumPy's arrays."""
    arguments = {"boxes": boxes, "scores": scores} | options
    found = [backend.fetch(each) for each in backend.call(rifflebox.soft_nms, arguments)]
    assert_same_arrays(found, rifflebox.soft_nms(**arguments))
    return found


def assert_agree(found, expected, method="gaussian"):
    """Our `exp` is not NumPy's, so a Gaussian factor may differ in its last bits."""
    assert_array_equal(found[0], expected[0], strict=True)
    assert found[1].dtype == expected[1].dtype
    tolerance = 3e-7 if expected[1].dtype == np.float32 else 1e-13
    assert_allclose(found[1], expected[1], rtol=tolerance if method == "gaussian" else 0)


@with_all_libraries
@pytest.mark.parametrize("count", [0, 1, 65, 1100])
def test_sizes(backend, count):
    boxes, scores = scene(count)
    assert_agree(picked_by(backend, boxes, scores), soft(upright_overlaps(boxes, boxes), scores))


@both_methods
def test_options(backend, method):
    groups = np.random.default_rng(1).choice([-(2**62), 0, 2**53, 2**53 + 1], len(BOXES))
    for options in [
        {"sigma": 0.05, "iou_threshold": 0},
        {"sigma": 3, "iou_threshold": 0.6},
        {"sigma": 1e-6, "iou_threshold": 1},
        {"score_threshold": float(SCORES[0])},
        {"score_threshold": 2},
        {"score_threshold": -1},
        {"groups": groups},
        {"max_output": 0},
        {"max_output": 10**30},
        {"groups": groups, "score_threshold": 0.25, "max_output": 60},
    ]:
        found = picked_by(backend, BOXES, SCORES, method=method, **options)
        assert_agree(found, soft(OVERLAPS, SCORES, method, **options), method)


@both_methods
def test_negative_scores_rise_towards_zero(backend, method):
    options = {"method": method, "score_threshold": -0.4}
    found = picked_by(backend, BOXES, SCORES - 0.5, **options)
    assert_agree(found, soft(OVERLAPS, SCORES - 0.5, **options), method)


@both_methods
def test_other_formats_follow_box_iou(backend, method):
    for (boxes, scores), geometry in [
        (scene(200), {"box_format": "cxcywh"}),
        (scene(200, rotated=True), {"angle": "cw_degrees"}),
        (quad_scene(200), {}),
    ]:
        found = picked_by(backend, boxes, scores, method=method, **geometry)
        expected = soft(rifflebox.box_iou(boxes, boxes, **geometry), scores, method)
        assert_agree(found, expected, method)


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_dtypes_and_ties(backend, dtype):
    boxes, scores = small_integer_scene(200)
    overlaps = upright_overlaps(*[boxes.astype(working_type(dtype))] * 2)
    for score_dtype in {dtype, "float32", "float64"}:
        arrays = backend.array(boxes, dtype), backend.array(scores, score_dtype)
        found = map(backend.fetch, rifflebox.soft_nms(*arrays, method="linear"))
        assert_same_arrays(
            found, soft(overlaps, scores.astype(working_type(score_dtype)), "linear")
        )


def test_the_gaussian_factor_has_the_precision_of_float64(backend):
    boxes, scores = BOXES.astype(np.float64), SCORES.astype(np.float64)
    assert_agree(picked_by(backend, boxes, scores), soft(upright_overlaps(boxes, boxes), scores))


def test_columns_of_one_table(backend):
    table = backend.array(np.column_stack([SCORES, BOXES]))[1::2]
    found = [backend.fetch(each) for each in rifflebox.soft_nms(table[:, 1:], table[:, 0])]
    assert_agree(found, soft(OVERLAPS[1::2, 1::2], SCORES[1::2]))


def test_lists():
    found = picked_by(NUMPY, [[0, 0, 4, 4], [0, 0, 4, 2]], [0.5, 1])
    assert_agree(found, [np.array([1, 0]), np.array([1, 0.5 * np.exp(-0.5)])])
    assert [each.shape for each in picked_by(NUMPY, [], [], groups=[])] == [(0,), (0,)]


@both_methods
def test_real_candidates(backend, shared, method):
    with np.load(shared / "data/candidates/tiled_vehicles_1600.npz") as data:
        boxes, scores, classes = data["boxes"], data["scores"], data["classes"]
    found = picked_by(backend, boxes, scores, method=method, groups=classes)
    assert_agree(
        found, soft(upright_overlaps(boxes, boxes), scores, method, groups=classes), method
    )


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"boxes": BOXES[None]}, ValueError, r"boxes has shape \[1, 200, 4\]"),
        ({"boxes": np.ones((200, 5))}, ValueError, "rotated boxes need angle"),
        ({"boxes": replaced(BOXES, ([7, 12], 1), np.nan)}, ValueError, r"boxes\[7\] "),
        ({"scores": replaced(SCORES, 5, np.nan)}, ValueError, r"scores\[5\] is NaN"),
        ({"scores": SCORES[:19]}, ValueError, r"scores has shape \[19\], but must be \[200\]"),
        ({"scores": None}, TypeError, "scores has type NoneType"),
        ({"groups": SCORES}, ValueError, r"groups\[0\] is not a whole number"),
        ({"method": "hard"}, ValueError, 'method is "hard", but must be "gaussian" or "linear"'),
        ({"sigma": 0}, ValueError, "sigma is 0"),
        ({"sigma": np.nan}, ValueError, "sigma is NaN"),
        ({"iou_threshold": 1.5}, ValueError, r"iou_threshold is 1.5, but must be in \[0, 1\]"),
        ({"score_threshold": np.nan}, ValueError, "score_threshold is NaN"),
        ({"max_output": -1}, ValueError, "max_output is -1, but must not be negative"),
    ],
)
def test_errors(backend, change, error, message):
    with pytest.raises(error, match=f"^soft_nms: {message}"):
        backend.call(rifflebox.soft_nms, {"boxes": BOXES, "scores": SCORES} | change)
