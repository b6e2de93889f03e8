"""The angles of `rifflebox.compat`, against polygons with the corners that each library defines."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torchvision import ops

from backends import on_host
from reference import greedy, scene
from rifflebox import compat
from rifflebox.compat import detectron2, mmcv

BOXES, SCORES = scene(120, rotated=True)
IN_RADIANS = np.column_stack([BOXES[:, :4], np.radians(BOXES[:, 4])])
CLASSES = np.arange(120) % 3


def corners(boxes, along):
    """The corners of boxes whose widths point `along` the given unit vectors."""
    centres, width, height = np.split(boxes[:, :4].astype(np.float64), [2, 3], axis=1)
    along = np.column_stack(along)
    across = along[:, ::-1] * [-1, 1]
    signs = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return np.stack([centres + (x * width * along + y * height * across) / 2 for x, y in signs], 1)


def detectron2_corners(boxes):
    """In its `get_rotated_vertices`, the width adds its cosine to x and takes its sine from y."""
    turn = np.radians(boxes[:, 4].astype(np.float64))
    return corners(boxes, [np.cos(turn), -np.sin(turn)])


def mmcv_corners(boxes, clockwise):
    """In its `get_rotated_vertices`, the width adds both. `clockwise=False` negates the angle."""
    turn = boxes[:, 4].astype(np.float64) * (1 if clockwise else -1)
    return corners(boxes, [np.cos(turn), np.sin(turn)])


def overlaps_of(corners):
    shapely = pytest.importorskip("shapely")
    polygons = shapely.polygons(corners)
    # shapely 2.1 fails when one argument is a view of the other.
    inter = shapely.area(shapely.intersection(polygons[:, None].copy(), polygons))
    areas = shapely.area(polygons)
    return inter / (areas[:, None] + areas - inter)


def test_the_scene_tells_conventions_apart():
    readings = [
        detectron2_corners(BOXES),
        detectron2_corners(IN_RADIANS),
        mmcv_corners(BOXES, True),
        mmcv_corners(IN_RADIANS, True),
    ]
    for groups in [None, CLASSES]:
        kept = {tuple(greedy(overlaps_of(each), SCORES, 0.6, groups)) for each in readings}
        assert len(kept) == len(readings)


def test_detectron2(backend):
    overlaps = overlaps_of(detectron2_corners(BOXES))
    boxes, scores = backend.array(BOXES), backend.array(SCORES)
    for threshold in [0.1, 0.6, 1.5]:
        kept = detectron2.nms_rotated(boxes, scores, threshold)
        assert backend.fetch(kept).tolist() == greedy(overlaps, SCORES, threshold)
        for dtype in ["int64", "float32"]:
            classes = backend.array(CLASSES, dtype)
            kept = detectron2.batched_nms_rotated(boxes, scores, classes, threshold)
            assert backend.fetch(kept).tolist() == greedy(overlaps, SCORES, threshold, CLASSES)


@pytest.mark.parametrize("options", [{}, {"clockwise": False}], ids=str)
@pytest.mark.parametrize("label_dtype", [None, "int64", "float32"])
def test_mmcv(backend, label_dtype, options):
    overlaps = overlaps_of(mmcv_corners(IN_RADIANS, clockwise=not options))
    boxes, scores = backend.array(IN_RADIANS), backend.array(SCORES)
    labels = label_dtype and backend.array(CLASSES, label_dtype)
    for threshold in [0.1, 0.6, 1.5]:
        expected = greedy(overlaps, SCORES, threshold, label_dtype and CLASSES)
        dets, keep = mmcv.nms_rotated(boxes, scores, threshold, labels, **options)
        assert backend.fetch(keep).tolist() == expected
        rows = np.column_stack([IN_RADIANS, SCORES])[expected]
        assert_array_equal(on_host(dets), rows, strict=True)


def test_mmcv_promotes_half_precision_boxes_to_their_scores(backend):
    boxes = IN_RADIANS.astype(np.float16)
    dets, keep = map(on_host, mmcv.nms_rotated(backend.array(boxes), backend.array(SCORES), 0.6))
    assert keep.tolist() == greedy(overlaps_of(mmcv_corners(boxes, True)), SCORES, 0.6)
    assert_array_equal(dets, np.column_stack([boxes, SCORES])[keep], strict=True)


def test_mmcv_carries_gradients(tensors):
    boxes, scores = (tensors.array(values).requires_grad_() for values in (IN_RADIANS, SCORES))
    dets, keep = mmcv.nms_rotated(boxes, scores, 0.6)
    dets.backward(dets.detach())
    is_kept = np.isin(np.arange(120), on_host(keep))
    assert 0 < is_kept.sum() < 120
    assert_array_equal(on_host(boxes.grad), IN_RADIANS * is_kept[:, None])
    assert_array_equal(on_host(scores.grad), SCORES * is_kept)


def test_no_boxes(backend):
    boxes, scores, classes = (backend.array(values[:0]) for values in (BOXES, SCORES, CLASSES))
    dets, keep = mmcv.nms_rotated(boxes, scores, 0.5, classes)
    assert dets is boxes
    assert keep is None
    for kept in [
        detectron2.nms_rotated(boxes, scores, 0.5),
        detectron2.batched_nms_rotated(boxes, scores, classes, 0.5),
    ]:
        assert_array_equal(backend.fetch(kept), np.zeros(0, np.int64), strict=True)


@pytest.mark.skipif(torch.__version__ < "2.8", reason="this torchvision converts no rotated boxes")
@pytest.mark.parametrize("fmt", ["cxcywhr", "xywhr", "xyxyxyxy"])
def test_box_iou(backend, fmt):
    exact = torch.from_numpy(BOXES).double()
    expected = overlaps_of(ops.box_convert(exact, "cxcywhr", "xyxyxyxy").reshape(-1, 4, 2))
    boxes = backend.array(ops.box_convert(exact, "cxcywhr", fmt).numpy())
    assert_allclose(on_host(compat.box_iou(boxes, boxes, fmt)), expected, rtol=0, atol=1e-6)
    batched = on_host(compat.box_iou(boxes.reshape(4, 30, -1), boxes, fmt))
    assert_allclose(batched, expected.reshape(4, 30, 120), rtol=0, atol=1e-6)


@pytest.mark.skipif(
    not hasattr(torch.ops.torchvision, "box_iou_rotated"),
    reason="this torchvision has no rotated box_iou",
)
@pytest.mark.parametrize("fmt", ["cxcywhr", "xywhr", "xyxyxyxy"])
def test_box_iou_agrees_with_torchvision(fmt):
    boxes = ops.box_convert(torch.from_numpy(BOXES), "cxcywhr", fmt)
    a, b = boxes[:50], boxes[50:]
    torch.testing.assert_close(compat.box_iou(a, b, fmt), ops.box_iou(a, b, fmt), rtol=0, atol=1e-5)
