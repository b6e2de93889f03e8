"""Whatever watches PyTorch's calls sees ours too, or gets an error."""

import io

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torchvision import tv_tensors

import rifflebox as rb
from heads import make_head
from reference import scene
from tracing import compiled

BOXES, SCORES = map(torch.from_numpy, scene(40))


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "function", "inputs"),
    [
        ("nms", lambda boxes, scores: boxes[rb.nms(boxes, scores)], (BOXES, SCORES)),
        ("detect", lambda head: rb.detect(head).boxes, (torch.from_numpy(make_head()),)),
    ],
)
def test_the_tracing_onnx_exporter_freezes_no_result(name, function, inputs, tmp_path):
    options = {"dynamo": False} if torch.__version__ >= "2.5" else {}
    with pytest.raises(RuntimeError, match=f"rifflebox::{name}"):
        torch.onnx.export(Calling(function), inputs, io.BytesIO(), **options)
    rb.onnx.export(Calling(function), inputs, tmp_path / "model.onnx", **options)
    with pytest.raises(RuntimeError, match=f"rifflebox::{name} is exported only by"):
        torch.onnx.export(Calling(function), inputs, io.BytesIO(), **options)


def test_a_function_mode():
    seen = []

    class Watcher(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            seen.append(str(function))
            return function(*arguments, **options or {})

    with Watcher():
        kept = rb.nms(BOXES, SCORES)
    assert any(name.startswith("rifflebox.nms") for name in seen)
    assert torch.equal(kept, rb.nms(BOXES, SCORES))


def test_a_subclass_with_a_function_hook():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), options=None):
            seen.append(str(function))
            return super().__torch_function__(function, types, arguments, options or {})

    assert torch.equal(rb.transpose(BOXES.as_subclass(Watched)), BOXES.T)
    assert any(name.startswith("rifflebox.transpose") for name in seen)


def test_a_watched_call_takes_names_and_any_limit():
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(9, 9))
    names, expected = ["car", "bus"] * 20, rb.nms(BOXES, SCORES, 0.1, groups=[0, 1] * 20)
    for groups in [names, np.array(names), np.array(names, object)]:
        assert torch.equal(rb.nms(boxes, SCORES, 0.1, groups=groups, max_output=2**64), expected)
    found = compiled(lambda boxes: rb.nms(boxes, SCORES, 0.1, groups=names))(BOXES)
    assert torch.equal(found, expected)
    with pytest.raises(TypeError, match=r"^nms: an item of groups has type NoneType"):
        rb.nms(boxes, SCORES, groups=[*names[1:], None])


def test_without_a_private_name_calls_go_through_the_dispatcher(run_beside_torch):
    code = """
        import numpy as np, torch, torch._dynamo, rifflebox as rb

        del torch._C._is_any_autocast_enabled
        print(rb.argmax(np.arange(3.0)))
        x = torch.arange(6.0).view(2, 3).requires_grad_()
        with torch.profiler.profile() as profile:
            rb.max(x, 1).values.sum().backward()
        print(x.grad.tolist(), "rifflebox::max" in {event.name for event in profile.events()})
    """
    assert run_beside_torch(code) == "2\n[[0.0, 0.0, 1.0], [0.0, 0.0, 1.0]] True"
