"""One small call of each operator, for tests of what all operators have in common."""

import numpy as np
import pytest

import rifflebox
from heads import make_head
from reference import scene
from segments import segments

BOXES, SCORES = scene(40)
X, Y = np.random.default_rng(0).standard_normal((2, 6, 5)).astype("float32")
ROWS = np.int32([3, 0, 3, 5, 1, 1])
SEGMENTS = segments(5, (3, 6, 7), (9, 11))

# Each is a function and its arrays.
CALLS = {
    "transpose": (rifflebox.transpose, X),
    "invert_permutation": (rifflebox.invert_permutation, np.int32([2, 0, 3, 1])),
    "concat": (lambda *pieces: rifflebox.concat(pieces, 1), X, Y),
    "split": (lambda x: rifflebox.split(x, [2, 0, 4]), X),
    "take": (rifflebox.take, X, ROWS),
    "take_backward": (lambda grad, rows: rifflebox.take_backward(grad, rows, 7), X, ROWS),
    "minimum": (rifflebox.minimum, X, Y),
    "maximum": (rifflebox.maximum, X, Y[0]),
    "minimum_backward": (rifflebox.minimum_backward, X, Y, X[0]),
    "maximum_backward": (rifflebox.maximum_backward, X, X, Y),
    "min": (rifflebox.min, X),
    "max": (lambda x: rifflebox.max(x, 1), X),
    "argmin": (lambda x: rifflebox.argmin(x, 0), X),
    "argmax": (rifflebox.argmax, X),
    "topk": (lambda x: rifflebox.topk(x, 3), X),
    "select_backward": (
        lambda *both: rifflebox.select_backward(*both, 6, 1),
        X[:, :1],
        ROWS[:, None],
    ),
    "nms": (rifflebox.nms, BOXES, SCORES),
    "box_iou": (rifflebox.box_iou, BOXES, BOXES[:7]),
    "box_iou_backward": (rifflebox.box_iou_backward, X, BOXES[:6], BOXES[6:11]),
    "overlapping_pairs": (rifflebox.overlapping_pairs, BOXES, BOXES[:7]),
    "nms_padded": (
        lambda *both: rifflebox.nms_padded(*both, 0.5, 15),
        BOXES.reshape(2, 20, 4),
        SCORES.reshape(2, 20),
    ),
    "detect": (rifflebox.detect, make_head(2, 40)),
    "merge_boxes": (rifflebox.merge_boxes, BOXES, SCORES),
    "soft_nms": (rifflebox.soft_nms, BOXES, SCORES),
    "instance_masks": (lambda *arrays: rifflebox.instance_masks(*arrays, (9, 11)), *SEGMENTS),
    "instance_crops": (lambda *arrays: rifflebox.instance_crops(*arrays, (9, 11)), *SEGMENTS),
}


def run(name, convert=np.asarray, convert_others=None):
    """The results of a call, as a list. The first array and the others are converted before."""
    function, first, *others = CALLS[name]
    return as_list(function(convert(first), *map(convert_others or convert, others)))


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


def assert_same_results(name, results, fetch, indices="int64"):
    """Compare with what the call gives for NumPy's arrays."""
    for found, expected in zip(results, run(name), strict=True):
        expected = expected.astype(indices) if expected.dtype == "int64" else expected
        np.testing.assert_array_equal(fetch(found), expected, strict=True)


def skip_if_numpy_cannot_adopt(name):
    if name.startswith("instance_") and np.lib.NumpyVersion(np.__version__) < "1.25.0":
        pytest.skip("before 1.25, NumPy's DLPack has no bools")
