"""Ordinary mistakes give an error that names the way out, and never a plausible result."""

import numpy as np
import pytest
import torch

import rifflebox as rb
from backends import on_host
from heads import make_head
from reference import scene
from rifflebox import compat

BOXES, SCORES = scene(300)
SUPPRESSORS = pytest.mark.parametrize("operator", [rb.nms, rb.merge_boxes, rb.soft_nms])

# A metre across, in Web Mercator, where a step of float32 is half a metre.
ON_A_MAP = np.float32([[-8_238_310, 4_970_072, 1, 1]] * 2)


@SUPPRESSORS
@pytest.mark.parametrize(
    ("boxes", "advice"),
    [
        (BOXES[:, [0, 3, 2, 1]], "y points up"),
        (np.hstack([BOXES[:, :2] + 500, BOXES[:, 2:] - BOXES[:, :2]]), 'box_format="xywh"'),
    ],
    ids=["y up", "xywh"],
)
def test_most_boxes_flipped(backend, operator, boxes, advice):
    arrays = backend.array(boxes), backend.array(SCORES + 1)
    with pytest.raises(ValueError, match=f"300 of 300 boxes have a negative .*{advice}"):
        operator(*arrays)
    unchecked = operator(*arrays, check=False)
    assert len(unchecked if operator is rb.nms else unchecked[0]) == 300


def test_stray_flipped_boxes_are_kept(backend):
    boxes = np.vstack([BOXES[:150, [2, 1, 0, 3]], BOXES[150:]])
    kept = on_host(rb.nms(backend.array(boxes), backend.array(SCORES)))
    assert set(range(150)) < set(kept)
    assert len(rb.nms(backend.array(boxes[:1]), None)) == 1


def test_compat_keeps_flipped_boxes_as_the_originals_do(tensors):
    boxes, scores = tensors.array(BOXES[:, [0, 3, 2, 1]]), tensors.array(SCORES)
    assert len(compat.nms(boxes, scores, 0.5)) == 300
    assert len(compat.batched_nms(boxes, scores, tensors.array(np.zeros(300, int)), 0.5)) == 300


def test_batched_nms_of_no_boxes_ignores_the_rest(tensors):
    kept = compat.batched_nms(tensors.array(np.empty(0, "float32")), None, None, None)
    np.testing.assert_array_equal(on_host(kept), np.empty(0, "int64"), strict=True)


@SUPPRESSORS
@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_boxes_too_fine_for_float32(backend, operator, box_format):
    scores = backend.array([0.9, 0.8], "float32")
    with pytest.raises(ValueError, match="float64"):
        operator(backend.array(ON_A_MAP), scores, box_format=box_format)
    precise = backend.array(ON_A_MAP, "float64")
    assert on_host(rb.nms(precise, scores, box_format=box_format)).tolist() == [0]


@pytest.mark.parametrize("size", [1, 0.2])
def test_a_far_box_overlaps_itself_wholly(backend, size):
    boxes = backend.array(ON_A_MAP * [1, 1, size, size], "float32")
    assert on_host(rb.box_iou(boxes, boxes, box_format="cxcywh")).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_far_boxes_have_the_gradients_of_float64(box_format):
    def gradients(dtype):
        rows = [[1.3e7, 4e6, 3.3, 2.7], [1.3e7 + 1, 4e6 + 0.5, 2.9, 3.1], [5, 5, 3, 3]]
        boxes = torch.tensor(rows).to(dtype).requires_grad_()
        overlaps = rb.box_iou(boxes[::2], boxes[1:2], box_format=box_format)
        return torch.autograd.grad(overlaps.sum(), boxes)[0].float()

    torch.testing.assert_close(gradients(torch.float32), gradients(torch.float64))


def test_a_transposed_head(backend):
    head = make_head(1, 300, objectness=True)
    transposed = backend.array(head.transpose(0, 2, 1))
    with pytest.raises(ValueError, match='pass layout="channels_last"'):
        rb.detect(transposed, objectness=True)
    with pytest.raises(ValueError, match=r"scores must be probabilities.* check layout"):
        rb.detect(transposed, objectness=True, layout="channels_first")
    found = rb.detect(transposed, objectness=True, layout="channels_last")
    np.testing.assert_array_equal(on_host(found.anchors), rb.detect(head, objectness=True).anchors)


def test_mask_weights_taken_for_classes(backend):
    head = backend.array(make_head(2, 300, 5, extras=32))
    with pytest.raises(ValueError, match=r"37 classes, gives a score of .* pass num_classes"):
        rb.detect(head)
    assert on_host(rb.detect(head, num_classes=5).scores).max() <= 1
    assert on_host(rb.detect(head, check=False).scores).max() > 2


def test_final_boxes_taken_for_a_head(backend):
    final = backend.array(np.c_[BOXES, SCORES, np.arange(300) % 80][None], "float32")
    for options in [{}, {"layout": "channels_last"}]:
        with pytest.raises(ValueError, match="may be final boxes already"):
            rb.detect(final, **options)


def test_undecoded_offsets(backend):
    head = make_head(1, 300)
    head[0, :2], head[0, 2:4] = 0.5, 2.3
    with pytest.raises(ValueError, match="as undecoded offsets do"):
        rb.detect(backend.array(head))
    # Coordinates from 0 to 1 are as near to the origin, but no mistake.
    head[0, 2:4] = 0.9
    assert on_host(rb.detect(backend.array(head), class_agnostic=True).counts).tolist() == [1]


@pytest.mark.parametrize("rank", [0, 1, 2, 5])
def test_a_head_of_the_wrong_rank(rank):
    head, wrong = np.zeros((1, 6, 9), np.float32), np.zeros((6,) * rank, np.float32)
    for first, scores in [(wrong, None), ([head, wrong], None), (head[:, :4], wrong)]:
        with pytest.raises(ValueError, match="has shape"):
            rb.detect(first, scores=scores)


def test_a_mask_for_classes():
    with pytest.raises(TypeError, match="classes holds bools"):
        rb.detect(make_head(), classes=np.arange(5) == 2)


@pytest.mark.parametrize("repeated", [[2, 0, 2], [2, 0, -2]])
def test_select_backward_of_an_index_that_repeats(backend, repeated):
    grad, indices = backend.array([[1.0, 2, 4]] * 2), backend.array([[0, 1, 2], repeated])
    out = backend.array(np.ones((2, 4)))
    with pytest.raises(ValueError, match="take_backward"):
        rb.select_backward(grad, indices, 4, 1, out=out, accumulate=True)
    assert on_host(out).tolist() == [[1] * 4] * 2


def test_the_error_about_angles_says_what_they_mean_if_y_points_up():
    with pytest.raises(ValueError, match="y points up"):
        rb.nms(*scene(5, rotated=True))
