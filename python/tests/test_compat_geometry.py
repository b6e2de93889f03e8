"""The rotated and 3-D functions of `compat`, on the figures of each library's own tests."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from backends import on_host
from differentiable import assert_same
from reference import cuboid_scene
from rifflebox.compat import detectron2, mmcv, openpcdet
from tracing import compiled

PI, ROOT_HALF = np.pi, 0.5**0.5


def near(found, expected, tolerance=1e-4):
    found, expected = on_host(found), np.float32(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("clockwise", [True, False])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("iou", [[0.3708, 0.4351, 0], [0.1104, 0.4487, 0.0424], [0, 0, 0.3622]]),
        ("iof", [[0.4959, 0.5306, 0], [0.1823, 0.5420, 0.1832], [0, 0, 0.4404]]),
    ],
)
def test_mmcv_box_iou_rotated(backend, mode, expected, clockwise):
    first = [[1, 1, 3, 4, 0.5], [2, 2, 3, 4, 0.6], [7, 7, 8, 8, 0.4]]
    second = [[0, 2, 2, 5, 0.3], [2, 1, 3, 3, 0.5], [5, 5, 6, 7, 0.4]]
    signs = np.array([1, 1, 1, 1, 1 if clockwise else -1])
    a, b = (backend.array(signs * boxes, "float32") for boxes in (first, second))
    near(mmcv.box_iou_rotated(a, b, mode, clockwise=clockwise), expected)
    near(mmcv.box_iou_rotated(a, b, mode, True, clockwise), np.diagonal(expected))


def test_mmcv_diff_iou_rotated(tensors):
    squares = [[0.5, 0.5, 1, 1, turn] for turn in (0, PI / 2, PI / 4)]
    squares = tensors.array([[*squares, [1, 1, 1, 1, 0], [1.5, 1.5, 1, 1, 0]]], "float32")
    cubes = [[0.5, 0.5, 0.5, 1, 1, *rest] for rest in [(1, 0), (2, PI / 2), (1, PI / 4)]]
    cubes = tensors.array([[*cubes, [1] * 6 + [0], [-1.5] * 3 + [2.5] * 3 + [0]]], "float32")
    for function, boxes, expected in [
        (mmcv.diff_iou_rotated_2d, squares, [[1, 1, 0.7071, 1 / 7, 0]]),
        (mmcv.diff_iou_rotated_3d, cubes, [[1, 0.5, 0.7071, 1 / 15, 0]]),
    ]:
        overlaps = function(boxes[:, :1].expand_as(boxes), boxes.requires_grad_() * 1)
        near(overlaps, expected)
        (slopes,) = torch.autograd.grad(overlaps.sum(), boxes)
        assert slopes.isfinite().all()
        assert slopes[0, 3, 0] < 0


def test_the_angle_of_diff_iou_rotated_turns_from_x_toward_y():
    bar, spot = np.float32([[[0, 0, 10, 1, PI / 4]]]), np.float32([[[2, 2, 0.5, 0.5, 0]]])
    near(mmcv.diff_iou_rotated_2d(bar, spot), [[0.025]])
    bar, spot = (np.insert(boxes, [2, 4], 1, axis=2) for boxes in (bar, spot))
    near(mmcv.diff_iou_rotated_3d(bar, spot), [[0.025]])


@pytest.mark.parametrize("nms", [mmcv.nms3d, lambda *all: openpcdet.nms_gpu(*all, NMS_TYPE="")[0]])
def test_3d_nms_looks_from_above(backend, nms):
    boxes = [[1, 1, 1, 2, 2, 2, 0], [2, 2, 2, 2, 2, 2, 0], [3, 3, 3, 3, 2, 2, 0.3]]
    boxes += [[3, 3, 3, 3, 2, 2, 0], [3, 3.2, 3.2, 3, 2, 2, 0.3]]
    scores = [0.6, 0.9, 0.1, 0.2, 0.15]
    assert nms(backend.array(boxes), backend.array(scores), 0.3).tolist() == [1, 0, 3]
    rng = np.random.RandomState(42)
    boxes, scores = (backend.array(rng.rand(*shape), "float32") for shape in [(555, 7), (555,)])
    # mmcv keeps 176, as it takes a corner within 0.01 of these small boxes to be inside them.
    assert len(nms(boxes, scores, 0.3)) == 179


def test_openpcdet_pre_maxsize(backend):
    boxes, scores = cuboid_scene(80)
    best = set(np.argsort(-scores)[:20].tolist())
    everything, nothing = openpcdet.nms_gpu(backend.array(boxes), backend.array(scores), 0.7, 99)
    kept, _ = openpcdet.nms_gpu(backend.array(boxes), backend.array(scores), 0.7, pre_maxsize=20)
    assert kept.tolist() == [row for row in everything.tolist() if row in best]
    assert len(kept) < len(everything)
    assert nothing is None


def test_openpcdet_boxes_iou3d_gpu(backend):
    """The figures are those of mmcv's test of its port of this function."""
    a = [[1, 1, 1, 2, 2, 2, 0], [2, 2, 2, 2, 2, 2, 0], [3, 3, 3, 3, 2, 2, 0]]
    b = [[1, 1, 1, 2, 2, 2, turn] for turn in (0, PI / 2, PI / 4)]
    found = openpcdet.boxes_iou3d_gpu(backend.array(a, "float32"), backend.array(b, "float32"))
    near(found, [[1, 1, ROOT_HALF], [1 / 15] * 3, [0] * 3])


def test_detectron2_pairwise_iou_rotated(backend):
    table = [
        ([0.5, 0.5, 1, 1, 0], [0.25, 0.5, 0.5, 1, 0], 0.5),
        ([565, 565, 10, 10, 0], [565, 565, 10, 8.3, 0], 0.83),
        ([1, 1, 2**0.5, 2**0.5, 45], [1, 1, 2, 2, 0], 0.5),
        ([5, 5, 10, 6, 55], [5, 5, 10, 6, -35], 36 / 84),
        ([3, 3, 8, 2, -45], [6, 0, 8, 2, -45], 0),
        ([160, 153, 230, 23, -37], [-1.117407639806935e17, 1.38584e18, 1000, 1000, 1612], 0),
    ]
    a, b, expected = zip(*table, strict=True)
    a, b = backend.array(a, "float32"), backend.array(b, "float32")
    near(detectron2.pairwise_iou_rotated(a, b).diagonal(), expected, 1e-6)
    assert detectron2.pairwise_iou_rotated(a[:0], b).shape == (0, 6)


@pytest.mark.usefixtures("no_compiled_code")
def test_they_compile():
    def all_of_them(boxes, scores):
        flat = boxes[:, 2:]
        return [
            mmcv.nms3d(boxes, scores, 0.3),
            mmcv.box_iou_rotated(flat, flat, "iof"),
            mmcv.diff_iou_rotated_3d(boxes[None], boxes[None] + 0.2),
            openpcdet.nms_gpu(boxes, scores, 0.3, 20)[0],
            openpcdet.boxes_iou3d_gpu(boxes, boxes),
            detectron2.pairwise_iou_rotated(flat, flat),
        ]

    inputs = [torch.from_numpy(each) for each in cuboid_scene(40)]
    assert_same(compiled(all_of_them)(*inputs), all_of_them(*inputs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mmcv.box_iou_rotated(x, x, "giou"), "box_iou_rotated: mode is 'giou'"),
        (lambda x: mmcv.nms3d(x, x[:, 0], 0.5), r"nms3d: boxes has shape \[2, 5\]"),
        (lambda x: mmcv.diff_iou_rotated_2d(x, x), r"diff_iou_rotated_2d: box1 has shape \[2, 5"),
        (lambda x: mmcv.diff_iou_rotated_2d(x[None], x[:, None]), ".* box2 has .2, 1, 5"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        call(np.ones((2, 5)))
