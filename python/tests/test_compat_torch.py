"""`rifflebox.compat` under autograd, autocast and torch.compile."""

import pytest
import torch
from torchvision import ops

from reference import scene
from rifflebox import compat
from rifflebox.compat import detectron2, mmcv


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return lambda function: torch.compile(function, fullgraph=True, backend="aot_eager")


def tensors_of(count, device, rotated=False):
    boxes, scores = (torch.from_numpy(x).to(device) for x in scene(count, count, rotated))
    return boxes, scores, torch.arange(count, device=device) % 3


def assert_equal(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("fmt", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize("leading", [(), (3,)], ids=str)
def test_box_iou_has_the_gradients_of_torchvision(device, leading, fmt):
    boxes = ops.box_convert(tensors_of(90, device)[0], "xyxy", fmt)
    a, b = boxes[:60].double().reshape(*leading, -1, 4), boxes[60:]
    pair = a.requires_grad_(), b.requires_grad_()
    found = torch.autograd.grad(compat.box_iou(a, b, fmt).square().sum(), pair)
    # Older versions of torchvision take neither a format nor leading axes.
    corners = [ops.box_convert(each.double().reshape(-1, 4), fmt, "xyxy") for each in pair]
    expected = torch.autograd.grad(ops.box_iou(*corners).square().sum(), pair)
    assert all(gradient.abs().max() > 0.01 for gradient in expected)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("fmt", ["cxcywhr", "xywhr"])
def test_rotated_box_iou_has_a_gradient(fmt):
    boxes = torch.from_numpy(scene(6, rotated=True)[0]).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda x: compat.box_iou(x[:3], x[3:], fmt), boxes)


def upright(boxes, scores, classes):
    return [
        compat.nms(boxes, scores, 0.5),
        compat.nms(boxes, scores, 2),
        compat.batched_nms(boxes, scores, classes, 0.5),
        compat.batched_nms(boxes.half(), scores, classes.float(), 0.5),
        compat.box_iou(boxes, boxes[:7].half()),
        compat.box_iou(boxes.expand(2, -1, -1), boxes[:7], "xywh"),
    ]


def rotated(boxes, scores, classes):
    return [
        detectron2.nms_rotated(boxes, scores, 0.5),
        detectron2.batched_nms_rotated(boxes, scores, classes, 0.5),
        *mmcv.nms_rotated(boxes, scores, 0.5),
        *mmcv.nms_rotated(boxes, scores, 0.5, classes.float(), clockwise=False),
        compat.box_iou(boxes, boxes, "cxcywhr"),
        compat.box_iou(boxes[None], boxes, "xywhr"),
        compat.box_iou(*[torch.cat([boxes[:, :4], boxes[:, :4].flip(1)], 1)] * 2, "xyxyxyxy"),
    ]


@pytest.mark.parametrize("function", [upright, rotated])
def test_compiles_as_one_graph(compiled, device, function):
    graph = compiled(function)
    # The second count makes the length symbolic.
    for count in [100, 150]:
        tensors = tensors_of(count, device, function is rotated)
        assert_equal(graph(*tensors), function(*tensors))


@pytest.mark.parametrize("function", [upright, rotated])
def test_autocast_changes_nothing(device, function):
    tensors = tensors_of(100, device, function is rotated)
    with torch.autocast(device):
        found = function(*tensors)
    assert_equal(found, function(*tensors))


def test_compiles_after_a_score_filter(compiled, device):
    def detect(boxes, scores, classes):
        (rows,) = torch.where(scores > 0.3)
        boxes, scores, classes = boxes[rows], scores[rows], classes[rows]
        kept = compat.batched_nms(boxes[:, :4], scores, classes, 0.5)
        return kept, *mmcv.nms_rotated(boxes, scores, 0.5, classes)

    graph = compiled(detect)
    boxes, scores, classes = tensors_of(100, device, rotated=True)
    assert_equal(graph(boxes, scores, classes), detect(boxes, scores, classes))
    assert [x.shape for x in graph(boxes, scores * 0, classes)] == [(0,), (0, 6), (0,)]


def test_compiled_mmcv_keeps_its_gradients_and_its_rule_for_no_boxes(compiled, device):
    graph = compiled(mmcv.nms_rotated)
    leaves = [x.requires_grad_() for x in tensors_of(100, device, rotated=True)[:2]]
    found, expected = (
        torch.autograd.grad(function(*leaves, 0.5)[0].square().sum(), leaves)
        for function in (graph, mmcv.nms_rotated)
    )
    assert_equal(found, expected)
    dets, keep = graph(*tensors_of(0, device, rotated=True)[:2], 0.5)
    assert (dets.shape, keep) == ((0, 5), None)
