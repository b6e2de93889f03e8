"""The operators that finish a detector's work, under PyTorch's compiler and autograd."""

from functools import partial

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch.fx.experimental.proxy_tensor import make_fx

import rifflebox as rb
from differentiable import assert_same, every_device
from heads import make_head
from raw_heads import LTRB, STRIDES, make_levels
from reference import batch, cuboid_scene, quad_scene, scene
from segments import segments
from tracing import compiled, needs_torch, opcheck

pytestmark = pytest.mark.usefixtures("no_compiled_code")


def with_groups(boxes, scores):
    return boxes, scores, (scores * 1000).astype(np.int32) % 3


def rotated_rows(count):
    head = make_head(2, count, objectness=True, extras=2, angle="cw_radians")
    return [head.swapaxes(1, 2).astype(np.float16)]


def levels(count):
    return make_levels(count // 10, (2 * count + 100, 330))


def quantized_apart(count):
    integers = [(8 * level).clip(-128, 127).astype(np.int8) for level in levels(count)]
    return [level[:, part].copy() for part in (np.s_[:-5], np.s_[-5:]) for level in integers]


def flat_levels(count):
    pieces = make_levels(count // 10, bins=1, objectness=True)
    return [np.concatenate([level.reshape(*level.shape[:2], -1) for level in pieces], 2)]


# Each is a function, and what makes its arrays from a number of boxes.
CALLS = {
    "detect": (rb.detect, lambda count: [make_head(count // 10, count)]),
    "detect-options": (
        lambda head: rb.detect(
            head,
            layout="channels_last",
            num_classes=5,
            objectness=True,
            angle="cw_radians",
            multi_label=True,
            max_output=head.shape[1],
        ),
        rotated_rows,
    ),
    "detect-levels": (lambda *arrays: rb.detect(arrays, **LTRB), levels),
    "detect-quantized": (
        lambda *arrays: rb.detect(
            arrays[:3],
            scores=arrays[3:],
            **LTRB,
            quantization=[(0.125, 0)] * 3 + [(0.1, 3)] * 3,
            score_threshold=[0.1, 0.5, 0.25, 0.9, 0.3],
            classes=[0, 2, 4],
        ),
        quantized_apart,
    ),
    "detect-flat": (
        lambda head: rb.detect(
            head,
            encoding="yolox",
            strides=STRIDES,
            image_size=(100, 136),
            objectness=True,
            logits=True,
        ),
        flat_levels,
    ),
    "nms-probiou": (
        lambda boxes, scores: rb.nms(
            boxes, scores, angle="cw_degrees", overlap="probiou", greedy=False
        ),
        partial(scene, rotated=True),
    ),
    "nms_padded": (
        lambda boxes, scores, groups: rb.nms_padded(boxes, scores, 0.5, 20, groups=groups),
        lambda count: with_groups(*batch(count // 10, count)),
    ),
    "nms_padded-sorted": (
        lambda boxes: rb.nms_padded(boxes, None, 0.3, boxes.shape[1]),
        lambda count: batch(2, count, quad_scene)[:1],
    ),
    "merge_boxes": (
        lambda boxes, scores, groups: rb.merge_boxes(boxes, scores, groups=groups),
        lambda count: with_groups(*scene(count)),
    ),
    "merge_boxes-integers": (
        lambda boxes: rb.merge_boxes(boxes, None, 0.3, overlap="iou", box_format="xywh"),
        lambda count: [scene(count)[0].astype(np.int32)],
    ),
    "soft_nms": (rb.soft_nms, scene),
    "soft_nms-options": (
        lambda boxes, scores, groups: rb.soft_nms(
            boxes, scores.double(), method="linear", groups=groups, max_output=25
        ),
        lambda count: with_groups(*quad_scene(count)),
    ),
    "instance_masks": (lambda *arrays: rb.instance_masks(*arrays, (80, 96)), segments),
    "instance_masks-options": (
        lambda prototypes, *others: rb.instance_masks(
            prototypes, *others, prototypes.shape[1:], region=(0, 2.5, 24, 9), threshold=0.5
        ),
        lambda count: segments(count, (8, count, 24), (count, 24)),
    ),
    "instance_crops": (lambda *arrays: rb.instance_crops(*arrays, (80, 96)), segments),
    "nms-3d": (rb.nms, cuboid_scene),
    "merge_boxes-mean": (partial(rb.merge_boxes, method="mean"), quad_scene),
    "overlapping_pairs": (
        lambda boxes, _, groups: rb.overlapping_pairs(
            boxes, boxes[3:], 0.2, groups_a=groups, groups_b=groups[3:], overlap="iof"
        ),
        lambda count: with_groups(*scene(count)),
    ),
    "nms-quads": (rb.nms, quad_scene),
    "box_iou-quads": (lambda quads: rb.box_iou(quads, quads), lambda count: quad_scene(count)[:1]),
    "box_iou_backward": (
        lambda boxes, scores: rb.box_iou_backward(scores[:, None] * scores, boxes, boxes + 1),
        cuboid_scene,
    ),
}
every_call = pytest.mark.parametrize("name", CALLS)


def inputs(name, device="cpu", count=60):
    return [torch.from_numpy(values).to(device) for values in CALLS[name][1](count)]


@every_device
@every_call
def test_opcheck(name, device):
    checked = opcheck(CALLS[name][0], *inputs(name, device), with_gradients=False)
    assert checked == {name.split("-")[0]}


@every_device
@every_call
def test_one_graph_serves_every_size(name, device):
    counter, call = CompileCounterWithBackend("aot_eager"), CALLS[name][0]
    function = compiled(lambda *arrays: call(*arrays), counter, dynamic=True)
    compilations = []
    for count in [60, 230, 31]:
        found, expected = function(*inputs(name, device, count)), call(*inputs(name, device, count))
        assert type(found) is type(expected)
        assert_same(found, expected)
        compilations.append(counter.frame_count)
    # The first call may start over, once the compiler finds that a float option must be constant.
    assert compilations[0] == compilations[-1] > 0


@every_device
@pytest.mark.parametrize("name", ["detect-levels", "detect-quantized", "detect-flat"])
def test_raw_heads_compile_and_are_saved(name, device, tmp_path):
    call, arrays = CALLS[name][0], inputs(name, device)

    class Model(torch.nn.Module):
        def forward(self, *arrays):
            return tuple(call(*arrays))

    torch.export.save(torch.export.export(Model(), tuple(arrays)), tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    others = [array.flip(0) for array in arrays]
    expected = tuple(call(*others))
    assert expected[-1].all()
    assert_same(loaded(*others), expected)
    assert_same(compiled(Model())(*others), expected)


@every_device
def test_the_default_compiler(device):
    def pipeline(head):
        found = rb.detect(head, max_output=50)
        boxes, scores = found.boxes.flatten(0, 1), found.scores.flatten()
        hulls, kept, _ = rb.merge_boxes(boxes, scores, groups=found.classes.flatten())
        picks, lowered = rb.soft_nms(hulls, scores[kept])
        return hulls[picks], lowered, *rb.nms_padded(found.boxes, found.scores, 0.1, 9)

    arrays = inputs("detect", device)
    assert_same(compiled(pipeline, "inductor")(*arrays), pipeline(*arrays))


@pytest.mark.gpu
def test_the_compiler_replays_cuda_graphs():
    def pipeline(head):
        found = rb.detect(head)
        return *found, *rb.nms_padded(found.boxes, found.scores, 0.1, 9)

    function = compiled(pipeline, "inductor", mode="reduce-overhead")
    for seed in range(4):
        head = torch.from_numpy(make_head(seed=seed)).cuda()
        assert_same(function(head), pipeline(head))


@pytest.mark.parametrize(
    "name",
    [name for name in CALLS if name.startswith(("detect", "nms_padded"))] + ["instance_masks"],
)
def test_meta_tensors_give_fixed_shapes(name):
    real, meta = (CALLS[name][0](*inputs(name, device)) for device in ["cpu", "meta"])
    assert [(x.shape, x.dtype) for x in meta] == [(x.shape, x.dtype) for x in real]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (rb.detect, ValueError, r"detect: head has shape \[2, 4\]"),
        (lambda x: rb.detect(x[None], max_output=-1), ValueError, "detect: max_output is -1"),
        (lambda x: rb.nms_padded(x, None, 0.5, 3), ValueError, "nms_padded: boxes has shape"),
        (lambda x: rb.merge_boxes(x, None), TypeError, "merge_boxes: boxes is on meta"),
        (lambda x: rb.soft_nms(x, x[:, 0]), TypeError, "soft_nms: boxes is on meta"),
    ],
)
def test_errors_without_values(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call(torch.empty(2, 4, device="meta"))


def call_with(name, place):
    """A call as a function of one of its arrays, and that array."""
    arrays = inputs(name)
    return lambda x: CALLS[name][0](*arrays[:place], x, *arrays[place + 1 :]), arrays[place]


@pytest.mark.parametrize(
    ("name", "place", "argument"),
    [
        ("detect", 0, "head"),
        ("detect-levels", 1, r"head\[1\]"),
        ("merge_boxes", 0, "boxes"),
        ("merge_boxes-mean", 1, "scores"),
        ("overlapping_pairs", 0, "a"),
        ("soft_nms", 0, "boxes"),
        ("soft_nms", 1, "scores"),
    ],
)
def test_a_gradient_is_never_dropped(name, place, argument):
    function, x = call_with(name, place)
    leaf, message = x.clone().requires_grad_(), rf"requires a gradient.* {argument}\.detach\(\)"
    for call in [
        partial(function, leaf),
        partial(torch.compile(function, backend="aot_eager"), leaf),
        partial(torch.func.jvp, function, (x,), (x,)),
        partial(torch.func.vjp, function, x),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with torch.no_grad():
        assert_same(function(leaf), function(x))


@pytest.mark.parametrize("name", ["detect", "detect-levels", "merge_boxes", "soft_nms"])
def test_a_traced_program_refuses_a_backward_pass(name):
    function, x = call_with(name, 0)
    results = make_fx(lambda x: tuple(function(x)))(x)(x.clone().requires_grad_())
    with pytest.raises(ValueError, match=f"^{name.split('-')[0]}: the results have no gradient"):
        next(each for each in results if each.is_floating_point()).sum().backward()


@pytest.mark.parametrize(("name", "place"), [("nms_padded", 0), ("merge_boxes", 1)])
def test_what_only_decides_indices_may_need_a_gradient(name, place):
    function, x = call_with(name, place)
    for call in [function, compiled(function)]:
        results = call(x.clone().requires_grad_())
        assert not any(each.requires_grad for each in results)
        assert_same(results, function(x))
    assert_same(torch.func.jvp(function, (x,), (x,))[0], function(x))


@needs_torch("2.5", "a registered operator has no rule for vmap")
def test_vmap_of_a_traced_program_with_levels():
    call, arrays = CALLS["detect-levels"][0], inputs("detect-levels")
    program = make_fx(lambda *arrays: call(*arrays).anchors)(*[x[:1] for x in arrays])
    assert_same(torch.vmap(program)(*[x[:, None] for x in arrays])[:, 0], call(*arrays).anchors)


def test_vmap():
    (head,) = inputs("detect")
    assert_same(torch.vmap(rb.detect)(head[:, None]).anchors[:, 0], rb.detect(head).anchors)
    boxes, scores = map(torch.from_numpy, scene(60))
    with pytest.raises(ValueError, match=r"^soft_nms: vmap cannot stack results of different"):
        torch.vmap(partial(rb.soft_nms, boxes))(torch.stack([scores, scores - 0.5]))
