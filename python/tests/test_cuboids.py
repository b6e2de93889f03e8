"""3-D boxes, against shapely's area times the shared height."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rifflebox as rb
from reference import cuboid_scene, greedy, replaced, soft

BOXES, SCORES = cuboid_scene(90)


def by_shapely(boxes, overlap):
    shapely = pytest.importorskip("shapely")
    x, y, z, length, width, height, yaw = boxes.astype(np.float64).T[:, :, None]
    corners = (length * [1, -1, -1, 1] + 1j * width * [1, 1, -1, -1]) / 2 * np.exp(1j * yaw)
    grounds = shapely.polygons(np.dstack([corners.real + x, corners.imag + y]))
    tops, bottoms, volumes = z + height / 2, z - height / 2, length * width * height
    shared = (np.minimum(tops, tops.T) - np.maximum(bottoms, bottoms.T)).clip(0)
    inter = shapely.area(shapely.intersection(grounds[:, None].copy(), grounds)) * shared
    wholes = {"iou": volumes + volumes.T - inter, "ios": np.minimum(volumes, volumes.T)}
    return inter / wholes.get(overlap, volumes)


@pytest.mark.parametrize("overlap", ["iou", "ios", "iof"])
def test_overlaps_are_of_volumes(backend, overlap):
    boxes = backend.array(BOXES)
    found = backend.fetch(rb.box_iou(boxes, boxes, overlap=overlap))
    assert_allclose(found, by_shapely(BOXES, overlap), rtol=0, atol=1e-6)
    assert (found.diagonal() == 1).all()


def test_the_nms_operators_follow_box_iou(backend):
    boxes, scores, overlaps = backend.array(BOXES), backend.array(SCORES), rb.box_iou(BOXES, BOXES)
    kept = greedy(overlaps, SCORES, 0.3)
    assert backend.fetch(rb.nms(boxes, scores, 0.3)).tolist() == kept
    rows, _ = rb.nms_padded(boxes[None], scores[None], 0.3, len(kept), box_format="3d")
    assert backend.fetch(rows).tolist() == [kept]
    assert_array_equal(backend.fetch(rb.soft_nms(boxes, scores)[0]), soft(overlaps, SCORES)[0])


def test_a_box_above_another_or_without_height_overlaps_nothing():
    boxes = [[0, 0, 0, 4, 2, 2, 0.3], [0, 0, 2, 4, 2, 2, 0.3], [0, 0, 0, 4, 2, 0, 0.3]]
    assert rb.box_iou(boxes, boxes).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"angle": "cw_radians"}, "the yaw of 3-D boxes is always in radians"),
        ({"legacy_plus_one": True}, "legacy_plus_one is for upright boxes, but these are 3-D"),
        ({"overlap": "probiou"}, "is for rotated boxes"),
        ({"overlap": "iof"}, "needs two arrays of boxes"),
        ({"boxes": replaced(BOXES, (4, 2), np.nan)}, r"boxes\[4\] "),
        ({"boxes": replaced(BOXES, (4, 5), np.inf)}, r"boxes\[4\] "),
        ({"boxes": replaced(BOXES, np.s_[:46, 5], -1)}, "46 of 90 boxes have a negative"),
    ],
)
def test_refusals(backend, change, message):
    with pytest.raises(ValueError, match=f"^nms: .*{message}"):
        backend.call(rb.nms, {"boxes": BOXES, "scores": SCORES} | change)
