"""The registered operators, and all that traces a program through them."""

import importlib

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torchvision import tv_tensors

import rifflebox as rb
from differentiable import CASES, assert_same, every_case, every_device, with_gradients
from reference import scene
from rifflebox._torch.operator import OPERATORS
from tracing import compiled, needs_torch, opcheck

pytestmark = pytest.mark.usefixtures("no_compiled_code")


def detections(boxes, scores):
    best, classes = rb.max(rb.transpose(scores), 1)
    kept = rb.nms(boxes, best, 0.3, groups=classes, score_threshold=0.1, max_output=500)
    chosen = rb.take(boxes, kept)
    return kept, rb.concat([chosen, rb.take(rb.maximum(best, 0.5), kept)[:, None]], 1)


def candidates(count, device):
    boxes, scores = (torch.from_numpy(each).to(device) for each in scene(count))
    return [boxes.requires_grad_(), torch.stack([scores, scores.flip(0)]).requires_grad_()]


def indices_only(x):
    order = rb.invert_permutation(rb.topk(x[0], 4).indices)
    return order, rb.argmax(x), rb.argmin(x, 1, keepdims=True), rb.nms(x, None, 0.1)


def accumulated(grad, x):
    sums = [torch.full_like(x, -0.0), torch.ones_like(x), x.new_ones(())]
    rb.select_backward(grad[:1], [2], 4, 0, out=sums[0], accumulate=True)
    rb.minimum_backward(grad, x, 0.3, out=(sums[1], None), accumulate=True)
    rb.maximum_backward(grad, x, 0.3, out=(None, sums[2]), accumulate=True)
    return sums


@every_device
@pytest.mark.parametrize("name", CASES)
def test_opcheck(name, device):
    checked = opcheck(CASES[name].ours, *CASES[name].inputs(device))
    assert checked - {"list_like"} == {name.split("-")[0]}


@every_device
def test_opcheck_of_the_operators_without_a_gradient(device):
    x = torch.from_numpy(scene(4)[0]).to(device)
    assert opcheck(indices_only, x) == {"topk", "invert_permutation", "argmax", "argmin", "nms"}
    assert len(opcheck(accumulated, x[0], x[1])) == 3


@every_device
@every_case
def test_compiled_calls_give_the_same_bits(case, device):
    inputs = case.inputs(device)
    assert_same(with_gradients(compiled(case.ours), inputs), with_gradients(case.ours, inputs))


@every_device
def test_one_graph_serves_every_number_of_boxes(device):
    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(detections, counter, dynamic=True)
    for count in [50, 300, 7]:
        inputs = candidates(count, device)
        assert_same(with_gradients(function, inputs), with_gradients(detections, inputs))
    assert counter.frame_count == 1


@every_device
def test_the_default_compiler(device):
    inputs = candidates(100, device)
    found = with_gradients(compiled(detections, "inductor"), inputs)
    assert_same(found, with_gradients(detections, inputs))


@pytest.mark.gpu
def test_the_compiler_replays_cuda_graphs():
    def best(x, indices):
        return rb.topk(rb.maximum(rb.take(x, indices, check=False), 0.5), 2).values

    function, indices = compiled(best, "inductor", mode="reduce-overhead"), torch.arange(9).cuda()
    for seed in range(4):
        x = torch.randn(9, 7, generator=torch.Generator().manual_seed(seed)).cuda()
        assert_same(function(x, indices), best(x, indices))


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="PyTorch has no such tag")
def test_the_compiler_is_told_what_no_cuda_graph_can_hold():
    importlib.import_module("rifflebox.torch")
    tags = {name: getattr(torch.ops.rifflebox, name).default.tags for name in OPERATORS}
    unsafe = {name for name in tags if torch.Tag.cudagraph_unsafe in tags[name]}
    waiting = {"nms", "merge_boxes", "soft_nms", "instance_crops", "overlapping_pairs"}
    assert unsafe == waiting | {"list_like"}


@pytest.mark.gpu
def test_the_compiler_keeps_a_call_that_waits_out_of_its_cuda_graphs():
    def owners(boxes):
        return rb.merge_boxes(boxes * 2, None)[2] + 1

    function = compiled(owners, "inductor", mode="reduce-overhead")
    for seed in range(4):
        boxes = torch.from_numpy(scene(50, seed)[0]).cuda()
        assert_same(function(boxes), owners(boxes))


def test_options_that_change_between_calls():
    def select(x, k, floor, threshold):
        pieces = rb.split(x, [k, len(x) - k])
        return *rb.topk(x, k, 0), rb.maximum(pieces[1], floor), rb.nms(x, None, threshold)

    function, x = compiled(select), torch.from_numpy(scene(40)[0]).half()
    # The last floor lies just above the middle of two halves, and its float32 exactly there.
    for options in [(2, 1.5, 0.5), (3, 2.5, 0.1), (5, 2049 + 2**-30, 0.0)]:
        assert_same(function(x, *options), select(x, *options))


def test_numpy_operands_in_a_compiled_function():
    def picked(x, indices):
        return rb.take(rb.take(x, indices, np.int64(0)), range(2))

    x, indices = torch.arange(5.0), np.array([4, 1, 1])
    assert compiled(lambda x, i: rb.take(x, i))(x, indices).tolist() == [4, 1, 1]
    assert torch.compile(picked, backend="aot_eager")(x, indices).tolist() == [4, 1]
    assert_same(torch.compile(rb.transpose, backend="aot_eager")(indices), indices)


@every_device
@pytest.mark.parametrize("backend_name", ["aot_eager", "inductor"])
def test_lists_and_numpy_scalars_are_converted_as_in_eager_calls(device, backend_name):
    def floored(x, floor):
        with torch.autocast(device, torch.bfloat16):
            return rb.maximum(x, floor), rb.maximum(x.int(), [2.0]), rb.maximum(x, [2049 + 2**-30])

    x, floor = torch.arange(3, dtype=torch.float16, device=device), np.sqrt(2)
    assert_same(compiled(floored, backend_name)(x, floor), floored(x, floor))
    with pytest.raises(ValueError, match=r"^maximum: b is a list, .* cannot hold -1"):
        compiled(lambda x: rb.maximum(x.byte(), [-1]), backend_name)(x)


def test_concat_refuses_an_iterator_as_in_eager_calls():
    function = torch.compile(lambda x: rb.concat(x * k for k in (1, 2)), backend="aot_eager")
    with pytest.raises(TypeError, match=r"^concat: arrays has type (generator|tuple_iterator)"):
        function(torch.ones(1))


def test_a_flat_search_keeps_its_length_symbolic():
    def best_kept(boxes, scores):
        return rb.max(scores[0][rb.nms(boxes, scores[1])]).values

    inputs = candidates(30, "cpu")
    assert_same(with_gradients(compiled(best_kept), inputs), with_gradients(best_kept, inputs))


@needs_torch("2.5", "PyTorch cannot compile even its own operators on them")
def test_torchvisions_tensor_subclasses_compile():
    boxes = torch.from_numpy(scene(20)[0])
    wrapped = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(9, 9))
    settings = {}
    try:
        compiled(lambda a: a + 1)(wrapped)
    except TypeError:  # This version fails on its own operators too, without the manual's setting.
        settings = {"check_custom_op_aliasing": False}

    def calls(a, b):
        return rb.nms(a, b[:, 0]), rb.box_iou(a, b), rb.transpose(a), rb.concat([a, b])

    with torch._functorch.config.patch(settings):
        assert_same(compiled(calls)(wrapped, boxes.clone()), calls(boxes, boxes))


def test_forward_mode_through_the_dispatcher_is_right_or_refused():
    def floored(x):
        return rb.maximum(x, 2.5)

    x = torch.tensor([1.0, 3.0])
    assert torch.func.linearize(floored, x)[1](x).tolist() == [0, 3]
    jvp = torch.compile(lambda x: torch.func.jvp(floored, (x,), (x,))[1], backend="aot_eager")
    assert jvp(x).tolist() == [0, 3]
    # PyTorch 2.4 refuses before the operator can.
    error, message = (ValueError, r"^maximum: a traced program has no forward-mode")
    if torch.__version__ < "2.5":
        error, message = RuntimeError, "functorch transforms"
    with pytest.raises(error, match=message):
        torch.func.jvp(make_fx(floored)(x), (x,), (x,))


@every_device
def test_out_in_a_compiled_function(device):
    def fill(x, values, indices, pieces):
        rb.max(x, 0, out=(values, indices))
        rb.split(x, [1, 2], out=[None, pieces])
        return rb.maximum(x, 2, out=x), *accumulated(x[0], x[1] / 30)

    results = []
    for function in [fill, compiled(fill)]:
        x = torch.arange(12, dtype=torch.float16, device=device).view(3, 4)
        outs = [x.new_zeros(4), x.new_zeros(4, dtype=torch.int64), x.new_zeros(2, 4)]
        results.append([each.cpu().numpy().tobytes() for each in [*function(x, *outs), x, *outs]])
    assert results[0] == results[1]


def test_a_compiled_function_never_drops_a_gradient():
    leaf = torch.ones(1, 5, requires_grad=True)
    for call in [
        lambda x: rb.transpose(x, out=torch.empty(5, 1)),
        lambda x: rb.soft_nms(x, x[:, 0], angle="cw_degrees"),
    ]:
        with pytest.raises(ValueError, match="requires a gradient"):
            torch.compile(call, backend="aot_eager")(leaf)

    def tangent(x):
        return torch.func.jvp(rb.transpose, (x,), (x * 2,))[1]

    def gradient(x):
        return torch.func.grad(lambda x: rb.take(x, [0, 0]).sum())(x)

    def mapped(x):
        return torch.vmap(lambda row: rb.concat([row, row]))(x)

    for transform in [tangent, gradient, mapped]:
        assert torch.compile(transform, backend="aot_eager")(leaf.detach()).sum() == 10


@every_device
def test_autocast_in_a_compiled_function(device):
    def joined(x):
        with torch.autocast(device, torch.bfloat16):
            return rb.concat([x @ x, x])

    inputs = [torch.arange(4.0, device=device).view(2, 2).requires_grad_()]
    assert_same(with_gradients(compiled(joined), inputs), with_gradients(joined, inputs))


@pytest.mark.parametrize("first", ["import torch, rifflebox", "import rifflebox, torch"])
def test_the_first_call_may_be_a_compiled_one(run_python, first):
    code = f"""
        {first}
        function = torch.compile(lambda x: rifflebox.max(x, 0), fullgraph=True, backend="eager")
        print(function(torch.tensor([1, 7, 3])).indices)
    """
    assert run_python(code) == "tensor(1)"


def test_a_graph_break_leaves_later_calls_whole(run_python):
    code = """
        import torch, rifflebox as rb

        def gradient(x):
            return torch.func.grad(lambda x: rb.take(x, [0, 0]).sum())(x)

        x = torch.ones(2)
        torch.compile(lambda x: rb.nms(x.repeat(2, 2), None), backend="eager")(x)
        torch.compile(lambda: rb.argmax([1, 2]), backend="eager")()
        print(gradient(x), rb.argmax(x))
    """
    printed = run_python(code, TORCHDYNAMO_CAPTURE_DYNAMIC_OUTPUT_SHAPE_OPS=None)
    assert printed == "tensor([2., 0.]) tensor(0)"


def test_another_thread_may_import_while_a_call_is_compiled(run_beside_torch):
    code = """
        import itertools, sys, threading, time, torch, rifflebox.compat

        def keep_importing():
            for number in itertools.count():
                sys.modules[f"module_{number}"] = time
                time.sleep(0.002)

        def kept(boxes, scores):
            return rifflebox.compat.nms(boxes, scores, 0.5)

        inputs = torch.tensor([[0.0, 0, 9, 9], [0, 0, 9, 8]]), torch.tensor([0.5, 0.9])
        kept(*inputs)
        torch.compile(torch.neg, backend="eager")(inputs[0])
        threading.Thread(target=keep_importing, daemon=True).start()
        print(torch.compile(kept, fullgraph=True, backend="eager")(*inputs))
    """
    assert run_beside_torch(code) == "tensor([1])"


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_loads_in_another_process(run_beside_torch, tmp_path, strict):
    class Detections(torch.nn.Module):
        def forward(self, boxes, scores):
            return detections(boxes, scores)

    inputs = tuple(each.detach() for each in candidates(60, "cpu"))
    torch.export.save(torch.export.export(Detections(), inputs, strict=strict), tmp_path / "a.pt2")
    code = f"""
        import torch, rifflebox.torch

        program = torch.export.load({str(tmp_path / "a.pt2")!r})
        print(program.module()(*program.example_inputs[0])[0].tolist())
    """
    assert run_beside_torch(code) == str(detections(*inputs)[0].tolist())


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_returns_named_tuples(run_beside_torch, tmp_path, strict):
    save = f"""
        import torch, rifflebox

        class Named(torch.nn.Module):
            def forward(self, head):
                return rifflebox.topk(head, 1), rifflebox.detect(head)

        program = torch.export.export(Named(), (torch.ones(1, 5, 2),), strict={strict})
        torch.export.save(program, {str(tmp_path / "a.pt2")!r})
    """
    load = f"""
        import torch, rifflebox.torch

        best, found = torch.export.load({str(tmp_path / "a.pt2")!r}).module()(torch.ones(1, 5, 2))
        print(type(best), best.indices.sum(), type(found), found.counts)
    """
    run_beside_torch(save)
    expected = "<class 'rifflebox.Selection'> tensor(0) <class 'rifflebox.Detections'> tensor([1])"
    assert run_beside_torch(load) == expected


@needs_torch("2.5", "a registered operator has no rule for vmap")
@every_case
@pytest.mark.filterwarnings("error:There is a performance drop")
def test_vmap_of_a_traced_program(case):
    inputs = [each.detach() for each in case.inputs("cpu")]
    batch = [torch.stack([each, each * 0.5], -1) for each in inputs]
    program = make_fx(lambda *each: case.ours(*each))(*inputs)
    assert_same(torch.vmap(program, -1)(*batch), torch.vmap(case.ours, -1)(*batch))


@every_case
def test_meta_and_fake_tensors_give_shapes(case):
    def described(inputs):
        return [(each.shape, each.dtype) for each in with_gradients(case.ours, inputs)]

    real = case.inputs("cpu")
    expected = described(real)
    assert described(case.inputs("meta")) == expected
    with FakeTensorMode() as mode:
        assert described([mode.from_tensor(each) for each in real]) == expected


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: rb.take(x, torch.zeros(1).long()), ValueError, "take: indices is on cpu"),
        (lambda x: rb.take(torch.zeros(1), x.long()), TypeError, "take: indices is on meta"),
        (lambda x: rb.take(x, [0], 2), ValueError, "take: axis is 2"),
        (lambda x: rb.take(x, "a"), TypeError, "take: indices has type str"),
        (
            lambda x: rb.transpose(x, [0, 0]),
            ValueError,
            r"transpose: axes\[1\] is 0, which repeats",
        ),
        (lambda x: rb.concat([x, x.T]), ValueError, r"concat: arrays\[1\] has shape \[4, 2\]"),
        (lambda x: rb.concat([x, x.half()]), TypeError, r"concat: arrays\[1\] is float16"),
        (lambda x: rb.split(x, [1, 2]), ValueError, "split: sizes sum to 3"),
        (lambda x: rb.split(x, [3, -1]), ValueError, r"split: sizes\[1\] is -1"),
        (lambda x: rb.take_backward(x, [0, 1], -1), ValueError, "take_backward: size is -1"),
        (lambda x: rb.select_backward(x, x.long(), -1, 0), ValueError, "select_backward: size is"),
        (lambda x: rb.minimum(x, x.T), ValueError, r"minimum: a has shape \[2, 4\] and b has"),
        (lambda x: rb.topk(x, -1), ValueError, "topk: k is -1"),
        (lambda x: rb.topk(x, 5), ValueError, "topk: k is 5"),
        (lambda x: rb.topk(x, 1.0), TypeError, "topk: k has type float"),
        (lambda x: rb.min(x[:0]), ValueError, "min: x has shape"),
        (lambda x: rb.transpose(x, out=x), ValueError, r"transpose: out has shape \[2, 4\]"),
        (lambda x: rb.max(x, out=(x[0, 0], x[0, 1])), TypeError, r"max: out\[1\] is torch.float32"),
        (lambda x: rb.nms(x, None), TypeError, "nms: boxes is on meta"),
    ],
)
def test_errors_without_values(call, error, message):
    with pytest.raises(error, match=f"^{message}"):
        call(torch.empty(2, 4, device="meta"))


def test_tracers_that_run_on_real_tensors():
    def columns(x):
        return rb.take(rb.transpose(x), [2, 0])

    x = torch.arange(6.0).view(2, 3)
    tracers = [
        lambda function, x: make_fx(function)(x),
        lambda function, x: make_fx(function, pre_dispatch=True)(x),
    ]
    if hasattr(torch.jit, "trace"):
        tracers.append(torch.jit.trace)
    for trace in tracers:
        assert trace(columns, torch.zeros(2, 3))(x).tolist() == [[2, 5], [0, 3]]
