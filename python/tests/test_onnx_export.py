"""`rifflebox.onnx.export`, with both of PyTorch's exporters."""

from functools import partial

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import rifflebox
from operators import BOXES, CALLS, SCORES, X, as_list
from reference import scene
from rifflebox import compat
from sessions import results_of, session_of

pytestmark = pytest.mark.filterwarnings("ignore")

STANDARD = {"transpose", "concat", "split", "take", "invert_permutation", "minimum", "maximum"}
STANDARD |= {"min", "max", "argmin", "argmax", "topk", "box_iou", "nms"}
UNTRACEABLE = ("imum_backward", "iou_backward")


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *tensors):
        return tuple(self.function(*tensors))


@pytest.fixture(params=["dynamo", "torchscript"])
def export(request, tmp_path):
    """It gives the model. Inputs have an open first axis if `is_open`."""
    is_dynamo = request.param == "dynamo"
    if is_dynamo and torch.__version__ < "2.11":
        pytest.skip("the exporter needs PyTorch 2.11")

    def export(function, arrays, is_open=False, **options):
        names, tensors = [f"x{i}" for i in range(len(arrays))], tuple(map(torch.tensor, arrays))
        if torch.__version__ >= "2.5":
            options |= {"dynamo": is_dynamo}
        if is_open and is_dynamo:
            options["dynamic_shapes"] = (({0: torch.export.Dim.DYNAMIC},) * len(arrays),)
        elif is_open:
            options["dynamic_axes"] = {name: {0: f"rows_{name}"} for name in names}
        path = tmp_path / "model.onnx"
        rifflebox.onnx.export(Calling(function).eval(), tensors, path, input_names=names, **options)
        return onnx.load(path)

    export.is_dynamo = is_dynamo
    return export


# It is much the quicker, and the rules are the same for both.
with_torchscript = pytest.mark.parametrize("export", ["torchscript"], indirect=True)


def custom_operators(model):
    return [node.op_type for node in model.graph.node if node.domain == rifflebox.onnx.DOMAIN]


def assert_same(session, function, arrays):
    for place, (found, expected) in enumerate(
        zip(results_of(session, *arrays), function(*arrays), strict=True)
    ):
        assert_array_equal(found, expected, f"result {place}", strict=True)


def every_call(names, *arrays):
    given = iter(arrays)
    calls = [(function, [next(given) for _ in own]) for function, *own in map(CALLS.get, names)]
    return [result for function, own in calls for result in as_list(function(*own))]


@pytest.mark.parametrize(
    ("export", "standard"),
    [("dynamo", True), ("torchscript", True), ("torchscript", False)],
    indirect=["export"],
)
def test_every_operator(export, standard):
    # TorchScript cannot trace the list of the results that are wanted.
    names = [name for name in CALLS if export.is_dynamo or not name.endswith(UNTRACEABLE)]
    arrays = [np.ascontiguousarray(array) for name in names for array in CALLS[name][1:]]
    calls = partial(every_call, names)
    model = export(calls, arrays, standard=standard)
    assert set(custom_operators(model)) == set(names) - (STANDARD if standard else set())
    versions = {each.domain: each.version for each in model.opset_import}
    assert versions[rifflebox.onnx.DOMAIN] == rifflebox.onnx.OPSET_VERSION
    assert_same(session_of(model), calls, arrays)


def suppressions(boxes, scores, groups):
    yield compat.nms(boxes, scores, 0.3)
    yield compat.batched_nms(boxes, scores, groups, 0.45)
    yield compat.batched_nms(boxes, scores, groups / 2**52, 0.45)
    yield compat.batched_nms(boxes, scores, groups > 0, 0.45)
    nms = partial(rifflebox.nms, boxes, groups=groups)
    yield nms(scores, 0.0, box_format="xywh", score_threshold=0.3)
    yield nms(None, 0.6, box_format="cxcywh", max_output=7)
    yield rifflebox.box_iou(boxes, boxes)


def test_standard_nms_is_ours(export):
    model = export(suppressions, [BOXES, SCORES, np.arange(40)], is_open=True)
    session = session_of(model, custom=False)
    for count in (0, 1, 500):
        boxes, scores = (each[:count].copy() for each in scene(500))
        # Equal scores, overlaps equal to a threshold, flipped and empty boxes, and far-off groups.
        boxes, scores = np.abs(boxes / 8).round() + 1, scores.round(1)
        boxes[3::17], boxes[5::19, 2] = boxes[3::17, ::-1], boxes[5::19, 0]
        scores[7::50] = -np.inf
        assert_same(session, suppressions, [boxes, scores, (np.arange(count) % 3 - 1) << 50])


def test_standard_operators_refuse_what_we_do(export):
    def calls(boxes, scores, sized, others, p):
        yield rifflebox.nms(boxes, scores)
        yield rifflebox.nms(sized, None, box_format="xywh")
        yield rifflebox.box_iou(others, others)
        yield rifflebox.invert_permutation(p)

    # Its width is the least that float32 holds well enough there.
    sized = np.float32([[2**24, 0, 32, 1]] * 3)
    good = [BOXES, SCORES, sized, BOXES[:5].copy(), np.int32([2, 0, 1])]
    session = session_of(export(calls, good, is_open=True), custom=False)
    for place, bad, reason in [
        (0, np.where(BOXES[3, 1] == BOXES, np.nan, BOXES), "a box whose area is NaN"),
        (0, BOXES[:, ::-1] * np.float32([0, 0, -1, -1]), "boxes that mostly have a negative size"),
        (0, BOXES[:30], "arrays of different lengths"),
        (1, np.where(SCORES[3] == SCORES, np.nan, SCORES), "a NaN score"),
        (2, sized - np.float32([0, 0, 1, 0]), "boxes that mostly lie too far"),
        (3, np.float32([[0, 0, 1e20, 1e20]]), "a box whose area is NaN or infinite"),
        (4, np.int32([1, 1, 0]), "a permutation with"),
        (4, np.int32([-1, 1, 0]), "a permutation with"),
    ]:
        arrays = [*good[:place], np.ascontiguousarray(bad), *good[place + 1 :]]
        with pytest.raises(ValueError, match=r"^(nms|box_iou|invert_permutation): "):
            list(calls(*arrays))
        node = f"rifflebox refuses {reason}" if export.is_dynamo else "Gather"
        with pytest.raises(Exception, match=f"INVALID_ARGUMENT.*{node}"):
            results_of(session, *arrays)
    assert_same(session, calls, good)


def selections(x):
    for axis in (None, 0, -1):
        yield from rifflebox.max(x, axis)
        yield from rifflebox.min(x, axis, keepdims=True)
    yield from rifflebox.topk(x, 4)
    yield from rifflebox.topk(x, 3, 0, largest=False)
    yield rifflebox.maximum(x, 0.1)
    yield rifflebox.minimum(x, rifflebox.take(x, [2], 1))


@with_torchscript
def test_standard_selections_order_ties_and_nan_as_we_do(export):
    session, rng = session_of(export(selections, [X]), custom=False), np.random.default_rng(0)
    values = np.float32([np.nan, np.inf, -np.inf, np.finfo("float32").max, 0.0, -0.0, 1, 1, 2, -3])
    for _ in range(20):
        assert_same(session, selections, [rng.choice(values, X.shape)])


@with_torchscript
def test_what_onnx_would_get_wrong_stays_ours(export):
    def calls(boxes, scores):
        yield rifflebox.nms(boxes.float() if torch.is_tensor(boxes) else np.float32(boxes), scores)
        yield rifflebox.nms(boxes, None)
        yield rifflebox.take(scores, [3, 99], check=False)
        yield rifflebox.argmax(scores)

    arrays = [np.float64(BOXES), np.float64(SCORES)]
    model = export(calls, arrays)
    assert sorted(custom_operators(model)) == ["argmax", "nms", "nms", "take"]
    assert_same(session_of(model), calls, arrays)


@pytest.mark.parametrize("export", ["dynamo"], indirect=True)
def test_sizes_that_follow_the_input(export):
    def calls(x, wide):
        yield from rifflebox.topk(x, x.shape[0] // 2, 0)
        yield from rifflebox.topk(wide, wide.shape[0] // 2, 0)
        yield from rifflebox.split(x, [1, x.shape[0] - 1])
        yield rifflebox.maximum(x, 0.1)

    model = export(calls, [X, np.float64(X)], is_open=True)
    assert custom_operators(model) == ["topk"]
    assert_same(session_of(model), calls, [X[:4], np.float64(X[:5])])


@with_torchscript
@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda x: rifflebox.topk(x, x.shape[0] // 2, 0), "topk: k"),
        (lambda x: rifflebox.split(x, [1, x.shape[0] - 1]), "split: sizes"),
        (lambda x: [rifflebox.nms(x, None, x.sum() * 0)], "nms: iou_threshold"),
        (lambda x: rifflebox.detect(x.T[None], score_threshold=x[0, 0]), "detect: score_threshold"),
        (lambda x: rifflebox.detect(x[None], score_threshold=x[:36, 0]), "detect: score_threshold"),
    ],
)
def test_an_option_is_not_fixed_at_the_example(export, call, name):
    with pytest.raises(TypeError, match=f"^{name} is a traced tensor"):
        export(call, [BOXES])


def test_an_old_opset_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"^export: opset_version is 11, but must be at least 13$"):
        rifflebox.onnx.export(Calling(selections), (), tmp_path / "model.onnx", opset_version=11)


@pytest.mark.parametrize("kind", ["FasterRCNN", "RetinaNet"])
def test_a_switched_torchvision_detector(kind, tmp_path, monkeypatch):
    torchvision = pytest.importorskip("torchvision")
    detection = torchvision.models.detection
    monkeypatch.setattr(torchvision.ops.boxes, "batched_nms", compat.batched_nms)
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 8, 8, 8)
    backbone.out_channels = 8
    anchors = detection.anchor_utils.AnchorGenerator(((16, 32),), ((0.5, 1.0),))
    options = {"anchor_generator": anchors, "score_thresh": 0.001, "detections_per_img": 30}
    if kind == "FasterRCNN":
        pool = torchvision.ops.MultiScaleRoIAlign(["0"], 2, 2)
        options = {"rpn_anchor_generator": anchors, "box_roi_pool": pool}
        options |= {"box_detections_per_img": 30}
    model = getattr(detection, kind)(backbone, 4, min_size=64, max_size=64, **options).eval()
    # As they start, its scores are too close for two runtimes to agree on their order.
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.1 if kind == "RetinaNet" else 0.05)

    path, older = tmp_path / "model.onnx", {"dynamo": False} if torch.__version__ >= "2.5" else {}
    rifflebox.onnx.export(model, ([torch.rand(3, 64, 64)],), path, **older)
    image = torch.rand(3, 64, 64)
    with torch.no_grad():
        (expected,) = model([image])
    assert len(expected["labels"]) == 30
    found = results_of(session_of(path, custom=False), image.numpy())
    for ours, theirs in zip(found, expected.values(), strict=True):
        assert_allclose(ours, theirs, atol=1e-3)
