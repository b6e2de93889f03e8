"""`merge_boxes`, against the plain reference."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rifflebox
from backends import FLOATS, NUMPY, TORCH_CUDA, with_all_libraries
from reference import (
    assert_same_arrays,
    merged,
    replaced,
    scene,
    small_integer_scene,
    working_type,
)

BOXES, SCORES = scene(200)


def merged_by(backend, boxes, scores, **options):
    found = backend.call(rifflebox.merge_boxes, {"boxes": boxes, "scores": scores} | options)
    return [backend.fetch(each) for each in found]


@with_all_libraries
@pytest.mark.parametrize("count", [0, 1, 65, 700])
def test_sizes(backend, count):
    boxes, scores = scene(count)
    assert_same_arrays(merged_by(backend, boxes, scores), merged(boxes, scores))


@pytest.mark.parametrize("overlap", ["ios", "iou"])
def test_options(backend, overlap):
    groups = np.random.default_rng(1).choice([-(2**62), 0, 2**53, 2**53 + 1], len(BOXES))
    for scores, options in [
        *[(SCORES, {"threshold": threshold}) for threshold in [0, 0.3, 0.8, 1]],
        (SCORES, {"groups": groups}),
        (None, {}),
    ]:
        found = merged_by(backend, BOXES, scores, overlap=overlap, **options)
        assert_same_arrays(found, merged(BOXES, scores, overlap=overlap, **options))


@pytest.mark.parametrize("dtype", [*FLOATS, "uint8", "int64"])
def test_dtypes_and_ties(backend, dtype):
    boxes, scores = small_integer_scene(200)
    found = rifflebox.merge_boxes(backend.array(boxes, dtype), backend.array(scores, dtype))
    expected = merged(boxes.astype(working_type(dtype)), scores)
    assert_same_arrays(map(backend.fetch, found), expected)


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh"])
def test_hulls_have_the_format_of_the_input(backend, box_format):
    def converted(corners):
        low, size = corners[:, :2], corners[:, 2:] - corners[:, :2]
        formats = {"xyxy": [corners], "xywh": [low, size], "cxcywh": [low + size / 2, size]}
        return np.hstack(formats[box_format])

    corners, scores = small_integer_scene(200)
    corners = (corners - 40).astype(np.float32)
    hulls, *others = merged(corners, scores)
    found = merged_by(backend, converted(corners), scores, box_format=box_format)
    assert_same_arrays(found, [converted(hulls), *others])

    # A round trip through the corners would change these.
    found = merged_by(backend, BOXES, None, threshold=1, box_format=box_format)
    assert_array_equal(found[0], BOXES)


def test_a_box_joins_the_best_that_drops_it(backend):
    # The middle box lies mostly in the last, but the first is better. The fourth has no area.
    boxes = np.float32([[0, 0, 10, 9], [7, 0, 17, 9], [9, 0, 30, 9], [5, 5, 5, 6]])
    hulls, kept, owners = merged_by(backend, boxes, np.float32([4, 2, 3, 1]), threshold=0.2)
    assert (kept.tolist(), owners.tolist()) == ([0, 2, 3], [0, 0, 1, 2])
    assert hulls.tolist() == [[0, 0, 17, 9], [9, 0, 30, 9], [5, 5, 5, 6]]


def test_columns_of_one_table(backend):
    table = backend.array(np.column_stack([SCORES, BOXES]))[1::2]
    found = rifflebox.merge_boxes(table[:, 1:], table[:, 0])
    assert_same_arrays(map(backend.fetch, found), merged(BOXES[1::2], SCORES[1::2]))


def test_lists():
    found = merged_by(NUMPY, BOXES.tolist(), SCORES.tolist())
    assert_same_arrays(found, merged(BOXES.astype(np.float64), SCORES))
    assert [each.shape for each in merged_by(NUMPY, [], [], groups=[])] == [(0, 4), (0,), (0,)]


@pytest.mark.gpu
def test_the_gpu_gives_the_bits_of_the_cpu_for_many():
    arrays = scene(50_000)
    for options in [{}, {"groups": np.arange(50_000) % 7}]:
        expected = rifflebox.merge_boxes(*arrays, **options)
        assert_same_arrays(merged_by(TORCH_CUDA, *arrays, **options), expected)


@pytest.mark.parametrize(("overlap", "count"), [("ios", 82), ("iou", 119)])
def test_real_tiles(backend, shared, overlap, count):
    with np.load(shared / "data/candidates/tiled_vehicles_1600.npz") as data:
        rows = data["scores"] > 0.3
        boxes, scores, classes = (data[name][rows] for name in ("boxes", "scores", "classes"))
    found = merged_by(backend, boxes, scores, overlap=overlap, groups=classes)
    assert len(found[0]) == count
    assert_same_arrays(found, merged(boxes, scores, overlap=overlap, groups=classes))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"boxes": BOXES[None]}, ValueError, r"boxes has shape \[1, 200, 4\]"),
        ({"boxes": np.ones((200, 5))}, ValueError, "rotated boxes need angle"),
        ({"boxes": np.ones((200, 7))}, ValueError, ".*3-D boxes cannot be merged"),
        ({"overlap": "probiou"}, ValueError, 'overlap is "probiou", but must be "iou" or "ios"$'),
        ({"method": "median"}, ValueError, 'method is "median", but must be "hull" or "mean"'),
        ({"boxes": replaced(BOXES, ([7, 12], 1), np.nan)}, ValueError, r"boxes\[7\] "),
        ({"scores": replaced(SCORES, 5, np.nan)}, ValueError, r"scores\[5\] is NaN"),
        ({"scores": SCORES[:19]}, ValueError, r"scores has shape \[19\], but must be \[200\]"),
        ({"groups": SCORES}, ValueError, r"groups\[0\] is not a whole number"),
        ({"threshold": 1.5}, ValueError, r"threshold is 1.5, but must be in \[0, 1\]"),
        ({"threshold": "0.5"}, TypeError, "threshold has type str, but must be a number"),
        ({"overlap": "giou"}, ValueError, 'overlap is "giou", but must be "iou" or "ios"$'),
    ],
)
def test_errors(backend, change, error, message):
    with pytest.raises(error, match=f"^merge_boxes: {message}"):
        backend.call(rifflebox.merge_boxes, {"boxes": BOXES, "scores": SCORES} | change)
