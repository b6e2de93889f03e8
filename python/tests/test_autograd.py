"""Gradients in eager PyTorch."""

import gc
import weakref

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torchvision import ops

import rifflebox as rb
from differentiable import (
    assert_same,
    every_case,
    every_device,
    flat,
    floats_of,
    with_gradients,
)


@every_device
@every_case
def test_values_and_gradients_match_pytorch(case, device):
    inputs = case.inputs(device)
    assert_close(with_gradients(case.ours, inputs), with_gradients(case.theirs, inputs))
    with torch.no_grad():
        plain = flat(case.ours(*inputs))
    assert_same(flat(case.ours(*inputs)), plain)


@every_device
@every_case
def test_finite_differences(case, device):
    function, inputs = floats_of(case.ours), case.inputs(device)
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


@every_device
@every_case
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision(case, device, dtype):
    found = with_gradients(case.ours, case.inputs(device, dtype))
    expected = with_gradients(case.theirs, case.inputs(device))
    assert {gradient.dtype for gradient in found[-len(case.shapes) :]} == {dtype}
    assert_close(found, expected, check_dtype=False, rtol=0.05, atol=0.05)


@every_case
def test_function_transforms(case):
    ours, theirs, inputs = floats_of(case.ours), floats_of(case.theirs), case.inputs("cpu")
    if not all(each.numel() for each in [*inputs, *theirs(*inputs)]):
        ones = tuple(map(torch.ones_like, theirs(*inputs)))
        assert_close(*[torch.func.vjp(each, *inputs)[1](ones) for each in (ours, theirs)])
        return
    places = tuple(range(len(inputs)))
    for jacobian in [torch.func.jacrev, torch.func.jacfwd]:
        assert_close(jacobian(ours, places)(*inputs), jacobian(theirs, places)(*inputs))
    items = [case.inputs("cpu", seed=seed) for seed in range(3)]
    batched = torch.vmap(ours, -1)(*[torch.stack(each, -1) for each in zip(*items, strict=True)])
    assert_close([[y[place] for y in batched] for place in range(3)], [ours(*x) for x in items])


@every_case
def test_second_order_in_forward_mode(case):
    inputs = tuple(x.detach() for x in case.inputs("cpu"))
    directions = tuple(x.detach() for x in case.inputs("cpu", seed=1))

    def curvature(function):
        def of_squares(*inputs):
            return floats_of(function)(*[x + x * x / 8 for x in inputs])

        def slope(*inputs):
            return torch.func.jvp(of_squares, inputs, directions)[1]

        return torch.func.jvp(slope, inputs, directions)[1]

    assert_close(curvature(case.ours), curvature(case.theirs))


@every_device
@every_case
def test_a_penalty_on_the_gradient_of_an_l1_loss(case, device):
    """The second derivative of `abs` is zeros that have no memory."""

    def penalised(function):
        inputs = case.inputs(device)
        loss = sum(y.abs().sum() for y in floats_of(function)(*inputs))
        loss = loss + sum((x**3).sum() for x in inputs)
        gradients = torch.autograd.grad(loss, inputs, create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in gradients), inputs)

    assert_close(penalised(case.ours), penalised(case.theirs))


@every_device
def test_zeros_without_memory(device):
    zeros = torch._efficientzerotensor((3, 2), device=device)
    assert rb.transpose(zeros[1:]).tolist() == [[0, 0], [0, 0]]


@every_case
def test_saved_tensor_hooks(case):
    inputs = case.inputs("cpu")
    with torch.autograd.graph.save_on_cpu():
        found = with_gradients(case.ours, inputs)
    assert_same(found, with_gradients(case.ours, inputs))


@pytest.mark.parametrize("options", [{}, {"aligned": True}])
def test_boxes_that_share_edges_split_the_gradient(options):
    boxes = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 3], [1, 0, 4, 2]], dtype=torch.float64)
    inputs = [boxes.clone().requires_grad_(), boxes.roll(1, 0).requires_grad_()]
    found = with_gradients(lambda a, b: rb.box_iou(a, b, **options), inputs)
    pick = torch.diagonal if options else torch.clone
    assert_close(found, with_gradients(lambda a, b: pick(ops.box_iou(a, b)), inputs))


def test_boxes_that_only_touch_get_no_gradient():
    """torchvision's answer here changes with PyTorch's version."""
    boxes = torch.tensor([[0.0, 0, 2, 2], [2, 0, 4, 2]], requires_grad=True)
    rb.box_iou(boxes[:1], boxes[1:]).backward()
    assert not boxes.grad.any()


def test_tensors_in_a_list_keep_no_gradient_so_they_are_refused():
    x = torch.ones(1, 4, requires_grad=True)
    calls = {
        "maximum: b": lambda p: rb.maximum(x, [p]),
        "concat: arrays.1.": lambda p: rb.concat([x, [[0, 0, p, p]]]),
        "box_iou: a": lambda p: rb.box_iou([[0, 0, p, p]], x),
    }
    for name, call in calls.items():
        with pytest.raises(TypeError, match=f"^{name} is a list of tensors that require"):
            call(x.sum())
    with forward_ad.dual_level(), pytest.raises(TypeError, match=r"^take: x is a list"):
        rb.take([forward_ad.make_dual(torch.ones(()), torch.ones(()))], torch.tensor([0]))


def test_lists_of_index_tensors():
    x, indices = torch.tensor([1.0, 5.0], requires_grad=True), [torch.tensor([1])] * 2
    try:
        np.asarray(indices)
    except ValueError:
        pytest.skip("this NumPy cannot read a list of tensors")
    assert torch.autograd.grad(rb.take(x, indices).sum(), x)[0].tolist() == [0, 2]


def test_unusual_numpy_operands():
    x = torch.tensor([1.0, 5.0], requires_grad=True)
    assert rb.maximum(x, np.array([2, 3], ">f4")).tolist() == [2, 5]
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    assert rb.maximum(x.bfloat16(), np.array([2, 3], bfloat16)).tolist() == [2, 5]


@pytest.mark.gpu
def test_lists_beside_a_gradient_do_not_wait():
    def step():
        return rb.box_iou(rb.take(x, [1, 1], check=False), [[0, 0, 2, 2]])

    x = torch.tensor([[0.0, 0, 1, 1], [0, 0, 2, 1]], device="cuda", requires_grad=True)
    step()
    torch.cuda._sleep(1_000_000_000)
    overlaps = step()
    assert not torch.cuda.current_stream().query()
    assert overlaps.tolist() == [[0.5], [0.5]]


def test_indices_inside_transforms():
    x = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 6, 6]])
    kept_sum = torch.func.grad(lambda boxes: boxes[rb.nms(boxes, None)].sum())
    assert kept_sum(x)[:, 0].tolist() == [1, 0, 1]
    assert torch.vmap(rb.argmax)(x).tolist() == [2, 3, 2]
    with pytest.raises(ValueError, match=r"^nms: vmap cannot stack"):
        torch.vmap(lambda boxes: rb.nms(boxes, None))(torch.stack([x, x * 0]))


@every_device
@pytest.mark.parametrize(("ties", "share"), [("split", 0.5), ("second", 0.0)])
def test_ties(device, ties, share):
    a = torch.tensor([1, 0.0, torch.nan, 3], device=device, requires_grad=True)
    b = torch.tensor([1, -0.0, 2, 2], device=device, requires_grad=True)
    shares = torch.tensor([share, share, share, 1], device=device)
    assert_same(
        torch.autograd.grad(rb.maximum(a, b, ties=ties).sum(), (a, b)), (shares, 1 - shares)
    )
    tangents = (torch.ones_like(a), torch.tensor([0, 0, 0, torch.inf], device=device))
    _, tangent = torch.func.jvp(lambda a, b: rb.maximum(a, b, ties=ties), (a, b), tangents)
    assert_same(tangent, shares)
    x = torch.tensor([2.0, 5, 5, 5], device=device, requires_grad=True)
    assert torch.autograd.grad(rb.max(x).values, x)[0].tolist() == [0, 1, 0, 0]
    assert torch.autograd.grad(rb.topk(x, 2).values.sum(), x)[0].tolist() == [0, 1, 1, 0]


@every_device
def test_complex_and_lazily_conjugated_gradients(device):
    def rearranged(x):
        pieces = rb.split(rb.take(rb.transpose(x.conj()), [1, 1, 0], -1), [1, 2], 1)
        return rb.concat([pieces[1].conj(), pieces[0]], 1).conj()

    x = torch.arange(12.0, dtype=torch.float64, device=device).view(2, 3, 2)
    x = torch.view_as_complex(x).requires_grad_()
    assert_same(rearranged(x), torch.stack([x[1].conj(), x[0].conj(), x[1]], 1))
    assert gradcheck(rearranged, x)


@every_device
def test_boxes_without_area_have_a_gradient_of_zero(device):
    boxes = torch.tensor([[1.0, 1, 1, 1], [3, 3, 0, 0], [0, 0, 4, 4]], device=device)
    (gradient,) = torch.autograd.grad(rb.box_iou(boxes.requires_grad_(), boxes).sum(), boxes)
    assert_close(gradient, torch.zeros_like(boxes))


@pytest.mark.parametrize("x", [torch.ones(2), [1.0, 1.0]], ids=["tensor", "list"])
def test_out_never_keeps_a_stale_gradient(x):
    with pytest.raises(ValueError, match=r"^transpose: out requires a gradient"):
        rb.transpose(x, out=torch.zeros(2, requires_grad=True))
    with forward_ad.dual_level(), pytest.raises(ValueError, match=r"^transpose: out requires"):
        rb.transpose(x, out=forward_ad.make_dual(torch.zeros(2), torch.zeros(2)))


def test_accumulate_is_refused_where_a_gradient_is_needed():
    leaf, out = torch.ones(2, requires_grad=True), torch.zeros(2)
    with pytest.raises(ValueError, match=r"^select_backward: grad requires a gradient"):
        rb.select_backward(leaf, [1, 0], 2, 0, out=out, accumulate=True)
    with pytest.raises(ValueError, match=r"^maximum_backward: grad requires a gradient"):
        rb.maximum_backward(leaf, out, 1, out=(out.clone(), None), accumulate=True)


def test_errors_are_those_of_a_call_without_a_gradient():
    calls = [
        lambda x: rb.take(x, [2]),
        lambda x: rb.take(x, [0.5]),
        lambda x: rb.transpose(x, "ab"),
        lambda x: rb.concat([x, x.double()]),
        lambda x: rb.maximum(x.half(), 1e6),
        lambda x: rb.minimum(x, x, ties="first"),
        lambda x: rb.topk(x, 1.0),
        lambda x: rb.box_iou(x.half().repeat(1, 2), [[0, 0, 1, 1e6]]),
        lambda x: rb.max(x.to_sparse()),
    ]
    for call in calls:
        errors = []
        for requires_grad in [False, True]:
            with pytest.raises((TypeError, ValueError, IndexError)) as caught:
                call(torch.ones(2, requires_grad=requires_grad))
            errors.append(repr(caught.value))
        assert errors[0] == errors[1]


def test_another_library_cannot_take_the_gradient_away():
    x = torch.tensor([1.0, 5.0], requires_grad=True)
    floor, indices, listed = np.array([2, 3], "float32")[::-1], np.array([1, 1, 0]), [0, 1, 2]
    y = rb.take(rb.take(rb.concat([floor, rb.maximum(floor, x)])[2:], indices), listed)
    floor[:], indices[:], listed[:] = 9, 0, [2, 2, 2]
    assert y.tolist() == [5, 5, 3]
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [0, 2]


def test_a_saved_tensor_that_changes_fails_the_backward_pass():
    x, indices = torch.ones(3, requires_grad=True), torch.tensor([0, 2])
    y = rb.take(x, indices)
    rb.transpose(torch.tensor([1, 1]), out=indices)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_results_may_change_in_place_and_are_freed_without_a_collection():
    x = torch.arange(6.0, requires_grad=True)
    gc.disable()
    try:
        y = rb.topk(rb.split(rb.take(x, [5, 4, 3]), [1, 2])[1].mul_(2), 1).values.mul_(3)
        assert torch.autograd.grad(y, x)[0].tolist() == [0, 0, 0, 0, 6, 0]
        references = [weakref.ref(each) for each in rb.max(x, 0)]
        assert [each() for each in references] == [None, None]
    finally:
        gc.enable()


@every_case
@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing(case, is_reentrant):
    def gradients(function):
        inputs = case.inputs("cpu")
        sum(y.square().sum() for y in function(*inputs)).backward()
        return [x.grad for x in inputs]

    ours = floats_of(case.ours)
    found = gradients(lambda *x: checkpoint(ours, *x, use_reentrant=is_reentrant))
    assert_same(found, gradients(ours))


@every_device
@pytest.mark.parametrize("requires_grad", [False, True])
def test_autocast_promotes_to_the_widest_float(device, requires_grad):
    x = torch.arange(8.0, device=device).view(2, 4).requires_grad_(requires_grad)
    with torch.autocast(device, torch.bfloat16):
        low = x @ torch.eye(4, device=device).flip(0)
        assert low.dtype == rb.take(low, [0]).dtype == rb.concat([low, low]).dtype == torch.bfloat16
        found = [rb.concat([low, x]), rb.maximum(low, x), rb.box_iou(x.bfloat16(), x)]
        assert_same(found, [torch.cat([low, x]), torch.maximum(low, x), rb.box_iou(x, x)])
        assert rb.nms(x.bfloat16(), x[:, 0]).tolist() == [1, 0]
    if requires_grad:
        assert torch.autograd.grad(found[0].sum(), x)[0].unique().tolist() == [2]
    with pytest.raises(TypeError, match=r"^concat: arrays\[1\] is float32"):
        rb.concat([low, x])


@every_device
@every_case
def test_inference_mode(case, device):
    inputs = case.inputs(device)
    with torch.inference_mode():
        found = flat(case.ours(*[x.clone() for x in inputs]))
    assert_same(found, flat(case.ours(*inputs)))


def trained(device):
    """An embedding after a few steps in which most lookups hit the same few rows."""
    generator = torch.Generator().manual_seed(0)
    table = torch.randn(500, 32, generator=generator).to(device).requires_grad_()
    start = table.detach().clone()
    for _ in range(8):
        indices = (torch.rand(4096, 8, generator=generator) ** 8 * 500).long().to(device)
        pooled = rb.max(rb.maximum(rb.take(table, indices), table[0]), 1).values
        (gradient,) = torch.autograd.grad(rb.topk(pooled, 4).values.square().sum(), table)
        with torch.no_grad():
            table -= gradient / 1024
    assert (table != start).sum() > 1000
    return table.detach().cpu()


@every_device
def test_training_gives_the_same_bits_every_time_and_everywhere(device):
    assert_same([trained(device), trained(device)], [trained("cpu")] * 2)


def capturable_step(x, indices):
    wide = rb.concat(rb.split(rb.transpose(rb.take(x, indices, check=False)), [3, 5])[::-1])
    loss = rb.topk(rb.maximum(wide, 0.25), 3).values.sum() + rb.min(wide, 0).values.square().sum()
    return torch.autograd.grad(loss, x)[0]


@pytest.mark.gpu
def test_backward_passes_on_a_side_stream_and_in_a_graph():
    values = torch.randn(2, 50, 8, generator=torch.Generator().manual_seed(0)).cuda()
    indices = torch.arange(300, device="cuda") ** 2 % 50
    expected = [capturable_step(x.cpu().requires_grad_(), indices.cpu()) for x in values]
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        x = torch.zeros_like(values[0]).requires_grad_()
        capturable_step(x, indices)
        torch.cuda._sleep(100_000_000)
        x.data.copy_(values[0])
        assert_same(capturable_step(x, indices).cpu(), expected[0])
    with torch.cuda.graph(graph, stream=stream):
        gradient = capturable_step(x, indices)
    x.data.copy_(values[1])
    graph.replay()
    assert_same(gradient.cpu(), expected[1])
