"""`non_max_suppression` and `switch`, against Ultralytics' own functions on generated heads."""

import functools
import importlib
import inspect

import numpy as np
import pytest
import torch

import rifflebox as rb
from heads import make_head
from rifflebox.compat import ultralytics as ours
from tracing import Recorder

NAMES = {"non_max_suppression": "nms", "process_mask": "ops", "process_mask_native": "ops"}


@pytest.fixture
def theirs(ultralytics):
    return importlib.import_module("ultralytics.utils.nms").non_max_suppression


@pytest.fixture
def modules(ultralytics):
    yield {name: importlib.import_module(f"ultralytics.utils.{of}") for name, of in NAMES.items()}
    ours.switch_back()


def head_with_an_empty_image(**channels):
    head = make_head(3, **channels)
    head[1, 4:9] = 0
    return head


def assert_same_results(theirs, prediction, **options):
    """Returns the number of objects."""
    rows, anchors = ours.non_max_suppression(prediction, return_idxs=True, **options)
    expected_rows, expected_anchors = theirs(prediction, return_idxs=True, **options)
    torch.testing.assert_close(rows, expected_rows, rtol=0, atol=0)
    assert [each.tolist() for each in anchors] == [each.tolist() for each in expected_anchors]
    torch.testing.assert_close(ours.non_max_suppression(prediction, **options), rows)
    return sum(map(len, rows))


def test_signature(theirs):
    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in listed]

    assert parameters(ours.non_max_suppression)[:-1] == parameters(theirs)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"conf_thres": 0.01, "iou_thres": 0.7, "multi_label": True},
        {"multi_label": True, "agnostic": True},
        {"classes": [3, 0, 77]},
        {"classes": 2, "multi_label": True},
        {"max_det": 7},
        {"max_nms": 30},
        {"max_det": 10**15, "max_nms": 10**15, "multi_label": True, "iou_thres": 1.0},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("channels", "task"),
    [({}, {}), ({"extras": 3}, {"nc": 5}), ({"angle": "cw_radians"}, {"nc": 5, "rotated": True})],
    ids=["detect", "extras", "oriented"],
)
def test_results(theirs, tensors, channels, task, options):
    head = tensors.array(head_with_an_empty_image(**channels))
    assert assert_same_results(theirs, (head, None), **task, **options) > 5


@pytest.mark.parametrize(
    "options", [{"classes": []}, {"conf_thres": 1}, {"max_det": 0}, {"max_nms": 0}], ids=str
)
def test_nothing_is_found(theirs, tensors, options):
    assert assert_same_results(theirs, tensors.array(make_head(extras=2)), nc=5, **options) == 0


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision(theirs, tensors, dtype, rotated):
    """Scores are distinct, as their order is open otherwise. One rounds as the threshold does."""
    head = make_head(1, 100, 1, extras=1, angle="cw_radians")
    head[0, 4] = np.random.default_rng(0).permutation(100) / 128
    head[0, :5, 0] = 900, 900, 10, 10, 0.3
    options = {"conf_thres": 0.3, "nc": 1, "rotated": rotated}
    assert assert_same_results(theirs, tensors.array(head, dtype), **options) > 2


@pytest.mark.parametrize("options", [{}, {"classes": [1, 2]}, {"max_det": 4}], ids=str)
@pytest.mark.parametrize(("columns", "dtype"), [(6, "float32"), (9, "float16")])
def test_final_rows_are_only_filtered(theirs, tensors, columns, dtype, options):
    rows = np.random.default_rng(0).random((3, 40, columns))
    rows[..., 5], rows[1, :, 4] = np.arange(40) % 4, 0
    assert assert_same_results(theirs, tensors.array(rows, dtype), end2end=columns > 6, **options)


@pytest.mark.parametrize("options", [{}, {"conf_thres": 0.05, "multi_label": True}], ids=str)
def test_a_real_head(theirs, tensors, shared, options):
    head = tensors.array(np.load(shared / "data/heads/page_10_classes.npy"))
    assert assert_same_results(theirs, head, **options)


def test_the_exact_rule(tensors):
    head = tensors.array(make_head(1, angle="cw_radians"))
    call = functools.partial(ours.non_max_suppression, head, nc=5, rotated=True, return_idxs=True)
    expected = rb.detect(head, angle="cw_radians").anchors[0]
    assert call(exact_rotated=True)[1][0].tolist() == expected[expected >= 0].tolist()
    assert len(call()[1][0]) < (expected >= 0).sum()


def test_a_batch_is_one_call():
    with Recorder() as recorder:
        ours.non_max_suppression(torch.from_numpy(make_head(4, extras=2)), nc=5)
    assert [operator.__name__ for operator, _ in recorder.calls] == ["detect.default"]


def test_errors():
    head = torch.from_numpy(make_head())
    for prediction, options, error, message in [
        (head.numpy(), {}, TypeError, "prediction is ndarray"),
        (head[0], {}, ValueError, r"prediction has shape \[9, 300\]"),
        (head, {"conf_thres": 25}, ValueError, "conf_thres is 25"),
        (head, {"iou_thres": np.nan}, ValueError, "iou_thres is nan"),
        (head, {"max_det": -1}, ValueError, "max_det is -1"),
    ]:
        with pytest.raises(error, match=f"^non_max_suppression: {message}"):
            ours.non_max_suppression(prediction, **options)


def functions_of(modules):
    return [getattr(module, name) for name, module in modules.items()]


def test_switching_twice_and_back(modules):
    head = torch.from_numpy(make_head(1, angle="cw_radians"))

    def count():
        return len(functions_of(modules)[0](prediction=head, nc=5, rotated=True)[0])

    originals, their_count = functions_of(modules), count()
    ours.switch(exact_rotated=True)
    switched = functions_of(modules)
    assert not set(switched) & set(originals)
    assert count() > their_count
    ours.switch()
    assert (functions_of(modules), count()) == (switched, their_count)
    for _ in range(2):
        ours.switch_back()
        assert functions_of(modules) == originals


@pytest.mark.parametrize("name", NAMES)
def test_other_devices_and_gradients_are_left_to_ultralytics(modules, name):
    with pytest.MonkeyPatch.context() as patch:
        stand_in = functools.wraps(getattr(modules[name], name))(lambda *arguments: "theirs")
        patch.setattr(modules[name], name, stand_in)
        ours.switch()
        switched = getattr(modules[name], name)
        ours.switch_back()
    assert switched(torch.empty(1, 9, 20, device="meta")) == "theirs"
    assert switched(torch.zeros(1, 9, 20, requires_grad=True)) == "theirs"


def test_another_version_is_not_switched(modules, monkeypatch):
    monkeypatch.setattr(modules["process_mask"], "process_mask", lambda protos, labels: None)
    before = functions_of(modules)
    with pytest.raises(ImportError, match=r"^switch: .*process_mask takes \(protos, labels\)"):
        ours.switch()
    assert functions_of(modules) == before
