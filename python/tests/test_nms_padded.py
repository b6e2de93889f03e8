"""`nms_padded`, against `nms` of each image."""

import numpy as np
import pytest

import rifflebox
from backends import FLOATS, NUMPY, with_all_libraries
from reference import assert_same_arrays, batch, quad_scene, small_integer_scene

BOXES, SCORES = batch(3, 200)
GROUPS = np.random.default_rng(1).choice([-(2**62), -1, 0, 2**53, 2**53 + 1], SCORES.shape)


def image_by_image(boxes, scores, threshold, max_output, groups=None, **options):
    indices = np.full((len(boxes), max_output), -1, np.int64)
    for image, row in enumerate(indices):
        own_scores, own_groups = (x if x is None else x[image] for x in (scores, groups))
        options |= {"groups": own_groups, "max_output": max_output, "check": False}
        kept = rifflebox.nms(boxes[image], own_scores, threshold, **options)
        row[: len(kept)] = kept
    return indices, (indices >= 0).sum(1, np.int64)


def check(backend, boxes, scores, threshold=0.5, max_output=100, **options):
    """Return the counts."""
    arguments = {"boxes": boxes, "scores": scores, "iou_threshold": threshold} | options
    found = backend.call(rifflebox.nms_padded, arguments | {"max_output": max_output})
    expected = image_by_image(boxes, scores, threshold, max_output, **options)
    assert_same_arrays(map(backend.fetch, found), expected)
    return expected[1]


@with_all_libraries
def test_max_output(backend):
    for max_output in [0, 1, 7]:
        assert (check(backend, BOXES, SCORES, max_output=max_output) == max_output).all()
    for max_output in [200, 1000]:
        assert len(set(check(backend, BOXES, SCORES, max_output=max_output))) > 1


@pytest.mark.parametrize(
    ("images", "count"), [(0, 5), (2, 0), (1, 1), (70, 33), (2, 1025), (3, 5000), (2, 20_000)]
)
def test_sizes(backend, images, count):
    boxes, scores = batch(images, count)
    for max_output in [20, count]:
        check(backend, boxes, scores, max_output=max_output)


def test_options(backend):
    for options in [
        {"threshold": 0},
        {"threshold": 1},
        {"groups": GROUPS},
        {"groups": (GROUPS % 3).astype("uint8")},
        {"overlap": "ios"},
        {"legacy_plus_one": True},
        {"box_format": "xywh"},
        {"box_format": "cxcywh"},
        {"score_threshold": float(SCORES[0, 0])},
        {"score_threshold": 2.0},
        {"groups": GROUPS, "score_threshold": 0.25, "max_output": 30},
    ]:
        check(backend, BOXES, SCORES, **options)
    check(backend, BOXES, None)


def test_rotated_boxes_and_quads(backend):
    assert check(backend, *batch(3, 200, rotated=True), angle="cw_degrees", groups=GROUPS).all()
    assert check(backend, *batch(3, 200, quad_scene)).all()


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_dtypes_and_ties(backend, dtype):
    arrays = batch(3, 200, small_integer_scene)
    found = rifflebox.nms_padded(*(backend.array(x, dtype) for x in arrays), 0.4, 150)
    expected = image_by_image(*(NUMPY.array(x, dtype) for x in arrays), 0.4, 150)
    assert_same_arrays(map(backend.fetch, found), expected)


def test_bad_boxes_are_dropped(backend):
    boxes, scores = BOXES.copy(), SCORES.copy()
    boxes[0, ::3, 0], boxes[0, 1::7, 3], scores[1, 9:], scores[2] = np.nan, np.inf, np.nan, np.nan
    counts = check(backend, boxes, scores)
    assert counts[0] > 9 >= counts[1] > counts[2] == 0


def test_columns_of_one_table(backend):
    table = backend.array(np.dstack([SCORES, BOXES]).transpose(1, 0, 2).copy()).swapaxes(0, 1)
    found = rifflebox.nms_padded(table[::2, 1:, 1:], table[::2, 1:, 0], 0.5, 100)
    expected = image_by_image(BOXES[::2, 1:], SCORES[::2, 1:], 0.5, 100)
    assert_same_arrays(map(backend.fetch, found), expected)


@with_all_libraries
def test_lists(backend):
    found = rifflebox.nms_padded(
        backend.array(BOXES), SCORES.tolist(), 0.5, 50, groups=GROUPS.tolist()
    )
    assert_same_arrays(map(backend.fetch, found), image_by_image(BOXES, SCORES, 0.5, 50, GROUPS))


def test_empty_lists():
    indices, counts = rifflebox.nms_padded([[], []], [[], []], 0.5, 1, groups=[[], []])
    assert (indices.tolist(), counts.tolist()) == ([[-1], [-1]], [0, 0])
    assert [each.shape for each in rifflebox.nms_padded([], [], 0.5, 3, groups=[])] == [
        (0, 3),
        (0,),
    ]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"boxes": BOXES[0]}, ValueError, r"boxes has shape \[200, 4\]"),
        ({"boxes": BOXES[..., :3]}, ValueError, r"boxes has shape \[3, 200, 3\]"),
        ({"boxes": np.ones((3, 200, 5))}, ValueError, "rotated boxes need angle"),
        (
            {"scores": SCORES[:2]},
            ValueError,
            r"scores has shape \[2, 200\], but must be \[3, 200\]",
        ),
        ({"groups": GROUPS[0]}, ValueError, r"groups has shape \[200\]"),
        ({"groups": SCORES + 1j}, TypeError, "groups is (torch.)?complex64, but must hold"),
        ({"iou_threshold": -1}, ValueError, r"iou_threshold is -1.0, but must be in \[0, 1\]"),
        ({"max_output": -1}, ValueError, "max_output is -1, but must not be negative"),
        ({"max_output": None}, TypeError, "max_output has type NoneType, but must be an integer"),
        ({"max_output": 2**62}, (MemoryError, ValueError), f".*{2**62}"),
    ],
)
def test_errors(backend, change, error, message):
    arguments = {"boxes": BOXES, "scores": SCORES, "iou_threshold": 0.5, "max_output": 9}
    with pytest.raises(error, match=f"^nms_padded: {message}"):
        backend.call(rifflebox.nms_padded, arguments | change)
