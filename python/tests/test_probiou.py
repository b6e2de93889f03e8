"""`overlap="probiou"` and `greedy=False`, against their definitions in NumPy."""

import numpy as np
import pytest
import torch

import rifflebox as rb
from backends import with_all_libraries
from reference import greedy, scene, upright_overlaps

pytestmark = with_all_libraries

BOXES, SCORES = scene(300, rotated=True)
GROUPS = np.arange(300) % 3
PROBIOU = {"angle": "cw_degrees", "overlap": "probiou"}


def probiou(boxes):
    """Of all pairs, from the Bhattacharyya distance of two Gaussians."""
    boxes = boxes.astype(np.float64)
    cos, sin = np.cos(np.radians(boxes[:, 4])), np.sin(np.radians(boxes[:, 4]))
    sides = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) * boxes[:, None, 2:4]
    covariances = sides @ sides.swapaxes(1, 2) / 12
    means, steps = (covariances[:, None] + covariances) / 2, boxes[:, None, :2] - boxes[:, :2]
    spreads = np.sqrt(np.linalg.det(covariances))
    distances = np.einsum("abi,abij,abj->ab", steps, np.linalg.inv(means), steps) / 8
    distances += np.log(np.linalg.det(means) / np.outer(spreads, spreads)) / 2
    return 1 - np.sqrt(-np.expm1(-distances.clip(0)))


def fast_nms(overlaps, scores, threshold, groups):
    is_better = (scores[:, None] > scores) & (groups[:, None] == groups)
    kept = np.flatnonzero(~(is_better & (overlaps > threshold)).any(0))
    return kept[np.argsort(-scores[kept])].tolist()


def test_overlaps(backend):
    boxes = backend.array(BOXES)
    found = backend.fetch(rb.box_iou(boxes, boxes, **PROBIOU))
    np.testing.assert_allclose(found, probiou(BOXES), atol=1e-6)


def test_overlaps_are_those_of_ultralytics(ultralytics):
    from ultralytics.utils.metrics import batch_probiou

    boxes = torch.from_numpy(BOXES).double()
    boxes[:, 4].deg2rad_()
    found = rb.box_iou(boxes, boxes, angle="cw_radians", overlap="probiou")
    # Its epsilons leave a box 0.0005 short of 1 with itself.
    torch.testing.assert_close(found, batch_probiou(boxes, boxes), rtol=0, atol=5e-4)


@pytest.mark.parametrize("threshold", [0.1, 0.45, 0.7])
def test_greedy_nms(backend, threshold):
    kept = rb.nms(backend.array(BOXES), backend.array(SCORES), threshold, **PROBIOU)
    assert backend.fetch(kept).tolist() == greedy(probiou(BOXES), SCORES, threshold)


@pytest.mark.parametrize("is_rotated", [False, True])
def test_fast_nms(backend, is_rotated):
    boxes, scores = scene(300, rotated=is_rotated)
    overlaps = probiou(boxes) if is_rotated else upright_overlaps(boxes, boxes)
    expected = fast_nms(overlaps, scores, 0.7, GROUPS)
    assert 20 < len(expected) < len(greedy(overlaps, scores, 0.7, GROUPS))

    options = {"greedy": False} | (PROBIOU if is_rotated else {})
    *arrays, groups = map(backend.array, (boxes, scores, GROUPS))
    assert backend.fetch(rb.nms(*arrays, 0.7, groups=groups, **options)).tolist() == expected
    *arrays, groups = (backend.array(each[None]) for each in (boxes, scores, GROUPS))
    indices, _ = rb.nms_padded(*arrays, 0.7, 20, groups=groups, **options)
    assert backend.fetch(indices).tolist() == [expected[:20]]


def test_probiou_needs_rotated_boxes(backend):
    boxes = backend.array(scene(5)[0])
    with pytest.raises(ValueError, match=r"^nms: .*probiou"):
        rb.nms(boxes, None, overlap="probiou")
    with pytest.raises(ValueError, match=r"^box_iou: .*probiou"):
        rb.box_iou(boxes, boxes, overlap="probiou")
