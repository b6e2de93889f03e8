"""Each error has the right class, and names the operator, the argument and what is wrong."""

import numpy as np
import pytest

import rifflebox
from backends import with_all_libraries, with_mutable_libraries
from reference import replaced, scene

pytestmark = with_all_libraries

BOXES, SCORES = scene(20)
ROTATED, _ = scene(20, rotated=True)


GEOMETRY = [
    ({"box_format": "yxyx"}, ValueError, 'box_format is "yxyx", but must be "xyxy"'),
    ({"box_format": 4}, TypeError, "box_format has type int, but must be a string"),
    ({"box_format": "cxcywha"}, ValueError, r".*needs \[N, 5\]"),
    ({"angle": "degrees"}, ValueError, 'angle is "degrees", but must be "ccw_degrees"'),
    ({"angle": "cw_degrees"}, ValueError, ".*have no angle"),
    (
        {"overlap": "giou"},
        ValueError,
        'overlap is "giou", but must be "iou", "ios"(, "iof")? or "probiou"',
    ),
    ({"overlap": None}, TypeError, "overlap has type NoneType"),
    ({"legacy_plus_one": "no"}, TypeError, "legacy_plus_one has type str"),
]
NMS = [
    ({"boxes": BOXES[:, :3]}, ValueError, r"boxes has shape \[20, 3\]"),
    ({"boxes": BOXES[None]}, ValueError, r"boxes has shape \[1, 20, 4\]"),
    ({"boxes": np.array(1.0)}, ValueError, r"boxes has shape \[\]"),
    ({"boxes": BOXES > 0}, TypeError, "boxes is bool"),
    ({"boxes": BOXES + 1j}, TypeError, "boxes is (torch.)?complex64"),
    ({"boxes": None}, TypeError, "boxes has type NoneType, but must be a NumPy array"),
    ({"boxes": ROTATED}, ValueError, "rotated boxes need angle.*detectron2.*OpenCV.*mmcv"),
    ({"boxes": replaced(BOXES, ([7, 12], 1), np.nan)}, ValueError, r"boxes\[7\] "),
    ({"boxes": replaced(BOXES, (19, 2), np.inf)}, ValueError, r"boxes\[19\] "),
    ({"scores": replaced(SCORES, 5, np.nan)}, ValueError, r"scores\[5\] is NaN"),
    ({"scores": SCORES[:19]}, ValueError, r"scores has shape \[19\], but must be \[20\]"),
    ({"scores": 0.5}, TypeError, "scores has type float"),
    ({"groups": SCORES}, ValueError, r"groups\[0\] is not a whole number"),
    ({"groups": SCORES + 1j}, TypeError, "groups is (torch.)?complex64, but must hold integers, "),
    ({"groups": np.arange(3)}, ValueError, r"groups has shape \[3\]"),
    ({"iou_threshold": 1.5}, ValueError, r"iou_threshold is 1.5, but must be in \[0, 1\]"),
    ({"iou_threshold": float("nan")}, ValueError, "iou_threshold is NaN"),
    ({"iou_threshold": 10**400}, ValueError, "iou_threshold is too large"),
    ({"iou_threshold": "0.5"}, TypeError, "iou_threshold has type str, but must be a number"),
    ({"score_threshold": float("nan")}, ValueError, "score_threshold is NaN"),
    ({"score_threshold": 0.1, "scores": None}, ValueError, "score_threshold is given"),
    ({"max_output": -1}, ValueError, "max_output is -1, but must not be negative"),
    ({"max_output": -(10**5000)}, ValueError, "max_output is too long to print, but must not be"),
    ({"max_output": 2.0}, TypeError, "max_output has type float, but must be an integer"),
    ({"check": None}, TypeError, "check has type NoneType"),
]
BOX_IOU = [
    ({"b": ROTATED}, ValueError, ".*columns must match"),
    ({"b": BOXES[0]}, ValueError, r"b has shape \[4\]"),
    ({"b": np.float64(BOXES)}, TypeError, "a is float32 and b is float64"),
    ({"b": BOXES[:5], "aligned": True}, ValueError, ".*aligned needs them equal"),
    ({"a": ROTATED, "b": ROTATED}, ValueError, "rotated boxes need angle"),
    ({"a": [], "b": ROTATED}, ValueError, "rotated boxes need angle"),
]


@pytest.mark.parametrize(("change", "error", "message"), NMS + GEOMETRY)
def test_nms(backend, change, error, message):
    with pytest.raises(error, match=f"^nms: {message}"):
        backend.call(rifflebox.nms, {"boxes": BOXES, "scores": SCORES} | change)


@pytest.mark.parametrize(("change", "error", "message"), BOX_IOU + GEOMETRY)
def test_box_iou(backend, change, error, message):
    with pytest.raises(error, match=f"^box_iou: {message}"):
        backend.call(rifflebox.box_iou, {"a": BOXES, "b": BOXES} | change)


def test_a_bad_box_in_box_iou(backend):
    a, b = backend.array(BOXES), backend.array(replaced(BOXES, (4, 0), np.nan))
    if backend.is_gpu:
        is_nan = np.isnan(backend.fetch(rifflebox.box_iou(a, b)))
        assert (is_nan == (np.arange(20) == 4)).all()
    else:
        with pytest.raises(ValueError, match=r"^box_iou: b\[4\] "):
            rifflebox.box_iou(a, b)


@pytest.mark.parametrize("count", [2**28, 2**31 - 1], ids=["to_allocate", "to_address"])
@with_mutable_libraries
def test_a_result_too_large(backend, count):
    boxes = backend.broadcast_to(backend.array(BOXES[:1]), (count, 4))
    with pytest.raises(MemoryError, match=rf"^box_iou: cannot allocate \[{count}, {count}\]"):
        rifflebox.box_iou(boxes, boxes)


@pytest.mark.parametrize("dtype", [object, "U8", "datetime64[s]", "V4", "f4,f4"])
def test_numpy_dtypes_that_are_not_numbers(dtype):
    with pytest.raises(TypeError, match=r"^nms: boxes is .*, but must hold"):
        rifflebox.nms(np.zeros((3, 4), dtype), None)


def test_masked_arrays_are_refused():
    with pytest.raises(TypeError, match=r"^nms: scores is a masked array"):
        rifflebox.nms(BOXES, np.ma.masked_less(SCORES, 0.5))
