"""Hulls of rotated boxes and quads, and means, against NumPy's complex numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rifflebox as rb
from reference import quad_scene, scene

UNIT = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2


def corners(boxes):
    """`[N, 4]`, of quads or of boxes in clockwise degrees."""
    if boxes.shape[1:] != (5,):
        return boxes.reshape(-1, 4, 2).astype(np.float64) @ [1, 1j]
    x, y, width, height, degrees = boxes.astype(np.float64).T[:, :, None]
    turn = np.exp(1j * np.radians(degrees))
    return x + 1j * y + (width * UNIT.real + 1j * height * UNIT.imag) * turn


def rewritten_rotated():
    """Most boxes are written with one or more quarter turns."""
    boxes, scores = scene(200, rotated=True)
    quarters = np.arange(200) % 7 - 3
    boxes[:, 4] += 90 * quarters
    boxes[quarters % 2 == 1, 2:4] = boxes[quarters % 2 == 1, 3:1:-1]
    return boxes, scores, {"angle": "cw_degrees"}


def rewritten_quads():
    """Each starts at another corner. The noise leaves no two sides equally long."""
    quads, scores = quad_scene(200)
    quads = np.stack([np.roll(quad, row, 0) for row, quad in enumerate(quads.reshape(-1, 4, 2))])
    return quads + np.random.default_rng(0).uniform(-0.5, 0.5, quads.shape), scores, {}


def merge(backend, boxes, scores, method, options):
    arrays = backend.array(boxes), backend.array(scores)
    merged, kept, owners = map(backend.fetch, rb.merge_boxes(*arrays, method=method, **options))
    assert_array_equal(kept, rb.nms(boxes, scores, overlap="ios", **options))
    drops = rb.box_iou(boxes[kept], boxes, overlap="ios", **options) > 0.5
    assert_array_equal(owners, drops.argmax(0))
    assert merged.shape == boxes[kept].shape
    assert np.bincount(owners).max() > 5
    return [
        (box, row, owners == at) for at, (box, row) in enumerate(zip(merged, kept, strict=True))
    ]


@pytest.mark.parametrize("make", [rewritten_rotated, rewritten_quads])
def test_a_hull_is_turned_like_the_kept_box(backend, make):
    boxes, scores, options = make()
    points = corners(boxes)
    for box, row, members in merge(backend, boxes, scores, "hull", options):
        if members.sum() == 1:
            assert_array_equal(box, boxes[row])
            continue
        sides = np.roll(points[row], -1) - points[row]
        side = sides[np.abs(sides).argmax()]
        seen = points[members] * abs(side) / side
        xs, ys = (np.array([part.min(), part.max()]) for part in (seen.real, seen.imag))
        expected = (xs[:, None] + 1j * ys).reshape(4, 1) * side / abs(side)
        assert np.abs(expected - corners(box[None])).min(1).max() < 1e-4


def test_the_mean_of_upright_boxes(backend):
    boxes, scores = scene(200)
    for box, _, members in merge(backend, boxes, scores, "mean", {}):
        assert_allclose(box, np.average(boxes[members], 0, scores[members] + 1e-30), atol=1e-4)
    pair = backend.array([[0, 0, 8, 8], [2, 0, 10, 8]])
    assert rb.merge_boxes(pair, None, method="mean")[0].tolist() == [[1, 0, 9, 8]]


def test_the_mean_of_rotated_boxes_takes_the_nearest_angles(backend):
    boxes, scores, options = rewritten_rotated()
    for box, row, members in merge(backend, boxes, scores, "mean", options):
        lined_up = boxes[members].astype(np.float64)
        quarters = np.round((lined_up[:, 4] - boxes[row, 4]) / 90)
        lined_up[:, 4] -= 90 * quarters
        lined_up[quarters % 2 == 1, 2:4] = lined_up[quarters % 2 == 1, 3:1:-1]
        assert_allclose(box, np.average(lined_up, 0, scores[members] + 1e-30), atol=1e-4)


def test_the_mean_of_quads_takes_the_nearest_corners(backend):
    quads, scores, options = rewritten_quads()
    points = corners(quads)
    areas = (points.conj() * np.roll(points, -1, 1)).imag.sum(1)

    def lined_up(member, row):
        quad = points[member, :: 1 if areas[member] * areas[row] > 0 else -1]
        rolls = [np.roll(quad, shift) for shift in range(4)]
        return min(rolls, key=lambda roll: (np.abs(roll - points[row]) ** 2).sum())

    for quad, row, members in merge(backend, quads, scores, "mean", options):
        nearest = [lined_up(member, row) for member in np.flatnonzero(members)]
        assert_allclose(corners(quad[None])[0], np.average(nearest, 0, scores[members] + 1e-30))


def test_a_mean_that_would_cross_itself_leaves_the_kept_quad(backend):
    quads = [[0, 4, 1, 1, 3, 3, 1, 0], [0, 1, 2, 1, 4, 0, 4, 4]]
    merged, _, owners = rb.merge_boxes(backend.array(quads, "float32"), None, method="mean")
    assert owners.tolist() == [0, 0]
    assert merged.tolist() == quads[:1]
