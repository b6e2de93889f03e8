"""`rifflebox.compat` against torchvision, and what its functions have in common."""

import inspect

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torchvision import ops, tv_tensors

from backends import FLOATS, TORCH_CPU, on_host
from reference import scene, small_integer_scene
from rifflebox import compat
from rifflebox.compat import detectron2, mmcv

HAS_FORMATS = "fmt" in inspect.signature(ops.box_iou).parameters


def by_torchvision(function, *arguments):
    tensors = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in arguments]
    return function(*tensors).numpy()


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in found]))


def test_signatures():
    for name in ["nms", "batched_nms", *["box_iou"] * HAS_FORMATS]:
        assert parameters(getattr(compat, name)) == parameters(getattr(ops, name))
    assert compat.nms_rotated is detectron2.nms_rotated
    assert parameters(detectron2.nms_rotated) == "(boxes, scores, iou_threshold)"
    assert parameters(detectron2.batched_nms_rotated) == "(boxes, scores, idxs, iou_threshold)"
    expected = "(dets, scores, iou_threshold, labels=None, clockwise=True)"
    assert parameters(mmcv.nms_rotated) == expected


def test_torch_is_not_imported(run_python):
    code = """
        import sys
        import numpy as np
        from rifflebox.compat import batched_nms, box_iou, mmcv

        boxes, scores = np.ones((2, 5)), np.ones(2)
        batched_nms(boxes[:, :4], scores, scores, 0.5)
        box_iou(boxes[None], boxes, "xywhr")
        print(mmcv.nms_rotated(boxes, scores, 0.5, scores)[1], "torch" in sys.modules)
    """
    assert run_python(code) == "[0] False"


@pytest.mark.parametrize("count", [0, 1, 1500])
@pytest.mark.parametrize("threshold", [0, 0.25, 0.7, 1, 1.5, np.float32(2), float("inf")])
def test_nms(backend, count, threshold):
    arrays = scene(count)
    kept = backend.fetch(compat.nms(*map(backend.array, arrays), threshold))
    assert_array_equal(kept, by_torchvision(ops.nms, *arrays, threshold), strict=True)


@pytest.mark.parametrize("count", [0, 900, 1500], ids=["empty", "shifted", "class_by_class"])
@pytest.mark.parametrize("dtype", ["int64", "uint8", "bool", *FLOATS])
def test_batched_nms(backend, count, dtype):
    # In float64, torchvision's shift is exact.
    arrays = [values.astype(np.float64) for values in scene(count)]
    classes = np.arange(count) % (2 if dtype == "bool" else 5)
    kept = compat.batched_nms(*map(backend.array, arrays), backend.array(classes, dtype), 0.5)
    expected = by_torchvision(ops.batched_nms, *arrays, classes, 0.5)
    assert_array_equal(backend.fetch(kept), expected, strict=True)


def test_float_categories_are_compared_by_value(backend):
    labels = [0.0, -0.0, 0.25, 0.25, -0.25, 1e30, 2e30, 1e30]
    rows = backend.array([[0, 0, 9, 9, 0.5, label] for label in labels], "float32")
    kept = compat.batched_nms(rows[:, :4], rows[:, 4], rows[:, 5], 0.5)
    assert backend.fetch(kept).tolist() == [0, 2, 4, 5, 6]


def test_columns_of_a_head_that_needs_a_gradient(tensors):
    boxes, scores = scene(200)
    classes = np.arange(200) % 3
    rows = tensors.array(np.column_stack([boxes, scores, classes])).requires_grad_()
    kept = compat.batched_nms(rows[:, :4], rows[:, 4], rows[:, 5], 0.5)
    assert_array_equal(on_host(kept), compat.batched_nms(boxes, scores, classes, 0.5))


def test_batched_nms_of_empty_vectors(backend):
    nothing = backend.array([], "float32")
    kept = backend.fetch(compat.batched_nms(nothing, nothing, nothing, 0.5))
    assert_array_equal(kept, np.zeros(0, np.int64), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_widened(backend, dtype):
    arrays = [values.astype(np.float32) for values in small_integer_scene(300)]
    kept = compat.nms(*(backend.array(values, dtype) for values in arrays), 0.5)
    assert_array_equal(backend.fetch(kept), by_torchvision(ops.nms, *arrays, 0.5))


def test_the_boxes_of_torchvision_transforms():
    boxes, scores = map(torch.from_numpy, scene(100))
    boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(300, 300))
    assert torch.equal(compat.nms(boxes, scores, 0.5), ops.nms(boxes, scores, 0.5))
    assert torch.equal(compat.box_iou(boxes, boxes), ops.box_iou(boxes, boxes))


@pytest.mark.parametrize("fmt", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize(
    "shapes",
    [
        ([30], [40]),
        ([0], [40]),
        ([3, 10], [3, 20]),
        ([10], [3, 20]),
        ([2, 1, 10], [3, 20]),
        ([0, 10], [1, 20]),
        ([3, 10], [3, 0]),
    ],
    ids=str,
)
@pytest.mark.skipif(not HAS_FORMATS, reason="this torchvision has no formats in box_iou")
def test_box_iou(backend, shapes, fmt):
    boxes = ops.box_convert(torch.from_numpy(scene(60)[0]), "xyxy", fmt).numpy()
    rng = np.random.default_rng(0)
    pair = [boxes[rng.integers(60, size=shape)] for shape in shapes]
    found = on_host(compat.box_iou(*map(backend.array, pair), fmt=fmt))
    expected = by_torchvision(ops.box_iou, *pair, fmt)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    # With sizes given, torchvision takes areas from them, and we from the corners.
    assert_allclose(found, expected, rtol=0, atol=0 if fmt == "xyxy" else 2e-6)


@pytest.mark.parametrize("first", ["int32", "int64", *FLOATS])
@pytest.mark.parametrize("second", ["int64", "float16", "float32", "float64"])
def test_box_iou_has_the_dtype_of_torchvision(backend, first, second):
    boxes = small_integer_scene(50)[0] + np.array([0, 0, 1, 1])
    found = compat.box_iou(backend.array(boxes, first), backend.array(boxes, second))
    expected = ops.box_iou(TORCH_CPU.array(boxes, first), TORCH_CPU.array(boxes, second))
    assert_array_equal(on_host(found), expected.numpy(), strict=True)


def test_where_torchvision_differs():
    """The claims of docs/switching.md that its examples do not show."""
    scores = torch.tensor([0.9, 0.8])
    point, flipped = torch.zeros(1, 4), torch.tensor([[9.0, 9, 0, 0]])
    assert ops.box_iou(point, point).isnan()
    assert compat.box_iou(point, point) == compat.box_iou(flipped, flipped) == 0

    # The overlap is 0.3 rounded to float32, which is a little more than 0.3.
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 3]])
    assert ops.nms(boxes, scores, 0.3).tolist() == [0]
    assert compat.nms(boxes, scores, 0.3).tolist() == [0, 1]

    # The shift puts the second box onto the first.
    boxes, classes = torch.tensor([[0.0, 0, 9, 9], [-10, -10, -1, -1]]), torch.tensor([0, 1])
    assert ops.batched_nms(boxes, scores, classes, 0.5).tolist() == [0]
    assert compat.batched_nms(boxes, scores, classes, 0.5).tolist() == [0, 1]


FOUR, FIVE, SCORES = torch.ones(2, 4), torch.ones(2, 5), torch.ones(2)
BAD_CALLS = [
    (lambda: compat.nms(FIVE, SCORES, 0.5), ValueError, r"nms: boxes has shape \[2, 5\]"),
    (lambda: compat.nms(FOUR, SCORES, -0.5), ValueError, "nms: iou_threshold is -0.5"),
    (lambda: compat.nms(FOUR, SCORES, np.nan), ValueError, "nms: iou_threshold is NaN"),
    (lambda: compat.nms(FOUR, SCORES, "0.5"), TypeError, "nms: iou_threshold "),
    (lambda: compat.nms(FOUR, SCORES * np.nan, 0.5), ValueError, r"nms: scores\[0\] is NaN"),
    (lambda: compat.batched_nms(FOUR, SCORES, None, 0.5), TypeError, "batched_nms: idxs is None"),
    (lambda: compat.batched_nms(FOUR, SCORES, FOUR, 0.5), ValueError, "nms: groups has shape"),
    (lambda: compat.box_iou(FOUR, FOUR, "ltrb"), ValueError, "box_iou: fmt is 'ltrb', but must"),
    (lambda: compat.box_iou(FOUR, FIVE), ValueError, r"box_iou: boxes2 has shape \[2, 5\]"),
    (lambda: compat.box_iou(FOUR[0], FOUR), ValueError, r"box_iou: boxes1 has shape \[4\]"),
    (lambda: compat.box_iou(FOUR.tolist(), FOUR), TypeError, "box_iou: boxes1 is list"),
    (lambda: compat.box_iou(FOUR, np.ma.ones((2, 4))), TypeError, "box_iou: boxes2 is Masked"),
    (lambda: compat.box_iou(FOUR, FOUR.numpy()), TypeError, "box_iou: boxes1 and boxes2 must"),
    (lambda: compat.box_iou(FOUR, FOUR * 1j), TypeError, "box_iou: boxes2 is torch.complex64"),
    (
        lambda: compat.box_iou(FOUR.expand(2, 2, 4), FOUR.expand(3, 2, 4)),
        ValueError,
        r"box_iou: boxes1 has leading axes \[2\] and boxes2 has \[3\]",
    ),
    (lambda: compat.nms_rotated(FOUR, SCORES, 0.5), ValueError, r"nms: boxes has shape \[2, 4\]"),
    (lambda: mmcv.nms_rotated(SCORES[0], SCORES, 0.5), ValueError, r"nms: boxes has shape \[\]"),
    (lambda: mmcv.nms_rotated(FIVE, None, 0.5), TypeError, "nms_rotated: scores is None"),
    (lambda: mmcv.nms_rotated(FIVE, SCORES.numpy(), 0.5), TypeError, "nms_rotated: dets and"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS, ids=[x[2] for x in BAD_CALLS])
def test_errors(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call()
