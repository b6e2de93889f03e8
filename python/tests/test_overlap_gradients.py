"""The gradients of rotated, quad and 3-D overlaps: that they are right, and that they train."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import rifflebox as rb
from differentiable import assert_same, every_device, with_gradients
from reference import assert_same_arrays, cuboid_scene, quad_scene, scene
from test_rotated import KINDS, by_shapely, generate
from tracing import compiled, opcheck

SHAPES = {
    "upright": (scene, {}),
    "rotated": (partial(scene, rotated=True), {"angle": "ccw_degrees"}),
    "probiou": (partial(scene, rotated=True), {"angle": "cw_degrees", "overlap": "probiou"}),
    "quad": (quad_scene, {"overlap": "ios"}),
    "corners": (lambda count: [quad_scene(count)[0].reshape(-1, 4, 2)], {}),
    "3d": (cuboid_scene, {"overlap": "iof"}),
}
every_shape = pytest.mark.parametrize("shape", SHAPES)


def call(shape, device="cpu", dtype=torch.float64, counts=(3, 2), **more):
    """A function, and its two inputs, which all lie around one object."""
    make_scene, options = SHAPES[shape]
    boxes = torch.from_numpy(make_scene(sum(counts))[0]).to(device, dtype)
    inputs = [part.clone().requires_grad_() for part in boxes.split(counts)]
    return lambda a, b: rb.box_iou(a, b, **options | more), inputs


@every_device
@every_shape
@pytest.mark.parametrize("aligned", [False, True])
def test_finite_differences(shape, device, aligned):
    function, inputs = call(shape, device, counts=(2, 2), aligned=aligned)
    assert function(*inputs).min() > 0
    assert gradcheck(function, inputs, check_forward_ad=True)


def test_upright_iof_has_higher_orders():
    function, inputs = call("upright", overlap="iof")
    assert gradcheck(function, inputs, check_forward_ad=True)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("shape", ["upright", "rotated", "corners", "3d"])
def test_an_infinite_gradient_of_a_pair_that_is_apart_does_not_spread(shape, aligned):
    function, (a, b) = call(shape, counts=(2, 2), aligned=aligned)
    with torch.no_grad():
        a[1, ..., 0] += 1e4

    def loss(a):
        return function(a, b).sqrt().sum()

    (expected,) = torch.autograd.grad(loss(a), a)
    assert expected[0].any()
    assert not expected[1].any()
    assert_close(torch.autograd.grad(loss(a), a, create_graph=True)[0], expected)
    assert_close(torch.func.grad(loss)(a), expected)


def test_a_second_derivative_of_rotated_boxes_is_refused():
    function, (a, b) = call("rotated")
    (slopes,) = torch.autograd.grad(function(a, b).sum(), a, create_graph=True)
    with pytest.raises(ValueError, match="only box_iou of upright boxes has second derivatives"):
        slopes.square().sum().backward()
    with pytest.raises(ValueError, match="only box_iou of upright boxes has second derivatives"):
        torch.func.hessian(lambda a: function(a, b).sum())(a)


@pytest.mark.parametrize("shape", ["rotated", "corners"])
def test_transforms_agree_with_autograd(shape):
    function, inputs = call(shape)
    expected = torch.autograd.functional.jacobian(function, tuple(inputs))
    for jacobian in [torch.func.jacrev, torch.func.jacfwd]:
        assert_close(jacobian(function, (0, 1))(*inputs), expected)


@every_device
@pytest.mark.usefixtures("no_compiled_code")
def test_compiled_in_half_precision(device):
    function, (a, b) = call("3d", device, torch.float16)
    found = with_gradients(compiled(function), [a, b])
    assert_same(found, with_gradients(function, [a, b]))
    assert [each.dtype for each in found] == [torch.float32, torch.float16, torch.float16]
    only_a = compiled(lambda a: function(a, b.detach()))
    assert_same(with_gradients(only_a, [a]), found[:2])
    assert opcheck(function, a.detach().double(), b.detach().double()) == {"box_iou"}


@every_shape
def test_every_backend_has_the_same_bits(backend, shape):
    make_scene, options = SHAPES[shape]
    boxes, grad = make_scene(600)[0], np.random.default_rng(0).random((290, 310), np.float32)
    arrays = grad, boxes[:290], boxes[290:]
    found = rb.box_iou_backward(*map(backend.array, arrays), **options)
    assert_same_arrays(map(backend.fetch, found), rb.box_iou_backward(*arrays, **options))


def test_the_gradient_is_that_of_shapelys_overlap():
    a, b = (side[:60].astype(np.float64) for side in generate("general"))
    found, _ = rb.box_iou_backward(np.ones(60), a, b, angle="ccw_degrees", aligned=True)
    steps = 1e-5 * np.eye(5)
    rises = [by_shapely(a + step, b, "iou") - by_shapely(a - step, b, "iou") for step in steps]
    assert np.abs(found).max(0).min() > 1e-3
    assert_allclose(found, np.transpose(rises) / 2e-5, rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", KINDS)
def test_hard_pairs_have_gradients_of_a_sensible_size(name):
    """No overlap changes by much more than 1 while an edge moves by its box's shorter side."""
    pair = [side.astype(np.float64) for side in generate(name)]
    found = rb.box_iou_backward(np.ones(len(pair[0])), *pair, angle="ccw_degrees", aligned=True)
    for boxes, slopes in zip(pair, found, strict=True):
        short, long = np.sort(np.abs(boxes[:, 2:4])).T[:, :, None]
        assert (np.abs(slopes[:, :4]) * short <= 3).all()
        assert (np.abs(slopes[:, 4:]) * short <= np.radians(long)).all()


@every_device
def test_descent_brings_boxes_onto_their_targets(device):
    """Each box learns its steps in units of its own size, as a detector's head does."""
    generator = torch.Generator().manual_seed(0)
    thinness = torch.tensor([1.0, 2, 10, 100, 1000]).repeat(20)[:, None]
    x, y, z, yaw = (100 * torch.rand(100, 4, generator=generator)).split(1, 1)
    length, width = 0 * x + 40, 40 / thinness

    def boxes(steps):
        along, across, up, longer, wider, higher, turn = steps.cpu().split(1, 1)
        offset = torch.complex(along * length, across * width) * torch.polar(x * 0 + 1, yaw)
        sizes = [length * longer.exp(), width * wider.exp(), higher.exp()]
        columns = [x + offset.real, y + offset.imag, z + up, *sizes, yaw + turn / thinness]
        return torch.cat(columns, 1).to(device)

    def flat(cuboids):
        return cuboids[:, [0, 1, 3, 4, 6]]

    def corners(cuboids):
        x, y, length, width, yaw = flat(cuboids).split(1, 1)
        signs = cuboids.new_tensor([[1, -1, -1, 1], [1, 1, -1, -1]]) / 2
        along, across, cos, sin = length * signs[0], width * signs[1], yaw.cos(), yaw.sin()
        return torch.stack([x + along * cos - across * sin, y + along * sin + across * cos], 2)

    targets = boxes(torch.zeros(100, 7))
    for form, options in [(flat, {"angle": "cw_radians"}), (corners, {}), (torch.clone, {})]:
        steps = (torch.rand(100, 7, generator=generator) - 0.5).requires_grad_()
        history = []
        for rate in np.geomspace(0.1, 0.0005, 150):
            history.append(rb.box_iou(form(boxes(steps)), form(targets), aligned=True, **options))
            (slopes,) = torch.autograd.grad((1 - history[-1]).sum(), steps)
            steps = (steps - rate * slopes).detach().requires_grad_()
        assert history[0].mean() < 0.5
        assert history[-1].min() > 0.98
