"""Calls of every differentiable operator, each beside the same in PyTorch's own operators."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
from torchvision import ops

import rifflebox as rb

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
every_device = pytest.mark.parametrize("device", DEVICES)


@dataclass(frozen=True)
class Case:
    ours: Callable
    theirs: Callable
    shapes: list

    def inputs(self, device, dtype=torch.float64, seed=0):
        """Values far enough apart for finite differences. Every other input is column-major."""
        generator = torch.Generator().manual_seed(seed)
        inputs = []
        for place, shape in enumerate(self.shapes):
            count = torch.Size(shape).numel()
            values = (torch.randperm(count, generator=generator) - count // 2) / 4 + place / 16
            values = values.to(device, dtype)
            if place % 2 == 0:
                values = values.view(shape[::-1]).permute(list(reversed(range(len(shape)))))
            inputs.append(values.view(shape).detach().requires_grad_())
        return inputs


def flat(results):
    return [results] if isinstance(results, torch.Tensor) else list(results)


def at(indices, x):
    return torch.tensor(indices, dtype=torch.int64, device=x.device)


def scattered(grad, indices, size, axis):
    shape = list(grad.shape)
    shape[axis] = size
    return grad.new_zeros(shape).scatter(axis, at(indices, grad) % size, grad)


def beside(x, values):
    """`x.new_tensor`, which fails inside a transform on PyTorch 2.4."""
    return torch.tensor(values, dtype=x.dtype, device=x.device)


def boxes(x):
    """Overlapping boxes in general position."""
    return x.sin() + beside(x, [0, 0, 3, 3])


def pairwise_gradients(wins, grad, a, b):
    for_a = torch.where(wins(a, b), grad, 0)
    return for_a.sum_to_size(a.shape), (grad - for_a).sum_to_size(b.shape)


def smaller_share(a, b):
    sides = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2]) + 1
    areas = [(each[:, 2:] - each[:, :2] + 1).prod(1) for each in (a, b)]
    return sides.prod(1) / torch.minimum(*areas)


CASES = {
    "transpose": Case(
        lambda x: rb.transpose(x, (-1, 0, 1)), lambda x: x.permute(2, 0, 1), [(2, 3, 4)]
    ),
    "transpose-reversed": Case(rb.transpose, lambda x: x.T, [(2, 3)]),
    "transpose-empty": Case(rb.transpose, lambda x: x.T, [(0, 3)]),
    "concat": Case(
        lambda a, b, c: rb.concat([a, b, c, a], -1),
        lambda a, b, c: torch.cat([a, b, c, a], -1),
        [(2, 3), (2, 0), (2, 1)],
    ),
    "concat-constants": Case(
        lambda x: rb.concat([torch.ones_like(x), x, torch.zeros_like(x), x, torch.ones_like(x)]),
        lambda x: torch.cat([torch.ones_like(x), x, torch.zeros_like(x), x, torch.ones_like(x)]),
        [(2, 2)],
    ),
    "split": Case(lambda x: rb.split(x, [1, 0, 3], 1), lambda x: x.split([1, 0, 3], 1), [(2, 4)]),
    "split-unused": Case(lambda x: rb.split(x, (1, 3))[1], lambda x: x[1:], [(4,)]),
    "take": Case(
        lambda x: rb.take(x, at([[2, -1], [0, 2]], x), -2),
        lambda x: x[:, at([[2, -1], [0, 2]], x)],
        [(2, 3, 2)],
    ),
    "take-list": Case(lambda x: rb.take(x, [1, 1, 0]), lambda x: x[[1, 1, 0]], [(3, 2)]),
    "take-number": Case(lambda x: rb.take(x, -1, 1), lambda x: x[:, -1], [(3, 2)]),
    "take-nothing": Case(lambda x: rb.take(x, []), lambda x: x[:0], [(3, 2)]),
    "take-unchecked": Case(
        lambda x: rb.take(x, [7, 1], check=False), lambda x: x[:2] * at([0, 1], x), [(3,)]
    ),
    "take_backward": Case(
        lambda g: rb.take_backward(g, at([2, 0, 2], g), 4, -1),
        lambda g: g.new_zeros(2, 4).index_add(1, at([2, 0, 2], g), g),
        [(2, 3)],
    ),
    "minimum": Case(rb.minimum, torch.minimum, [(2, 3), (2, 3)]),
    "maximum-broadcast": Case(rb.maximum, torch.maximum, [(3, 1), (2, 1, 4)]),
    "maximum-scalar": Case(lambda x: rb.maximum(x, 0.1), lambda x: x.clamp(min=0.1), [(2, 3)]),
    "minimum-scalar-first": Case(lambda x: rb.minimum(0.1, x), lambda x: x.clamp(max=0.1), [(5,)]),
    "minimum-list": Case(
        lambda x: rb.minimum(x, [[0.1], [-0.3]]),
        lambda x: torch.minimum(x, beside(x, [[0.1], [-0.3]])),
        [(3,)],
    ),
    "minimum_backward": Case(
        rb.minimum_backward,
        lambda *operands: pairwise_gradients(torch.lt, *operands),
        [(2, 3), (2, 3), (3,)],
    ),
    "maximum_backward-scalar": Case(
        lambda g, a: rb.maximum_backward(g, a, 0.1),
        lambda g, a: pairwise_gradients(torch.gt, g, a, beside(a, 0.1)),
        [(4,), (4,)],
    ),
    "min": Case(lambda x: rb.min(x, 1), lambda x: x.min(1), [(2, 3, 2)]),
    "max-keepdims": Case(
        lambda x: rb.max(x, -2, keepdims=True), lambda x: x.max(0, keepdim=True), [(3, 2)]
    ),
    "max-flat": Case(lambda x: rb.max(x).values, torch.max, [(2, 3)]),
    "min-flat-keepdims": Case(
        lambda x: rb.min(x, keepdims=True)[0], lambda x: x.min().view(1, 1), [(2, 3)]
    ),
    "max-rank-0": Case(lambda x: rb.max(x).values, torch.max, [()]),
    "topk": Case(lambda x: rb.topk(x, 2), lambda x: x.topk(2), [(2, 4)]),
    "topk-smallest": Case(
        lambda x: rb.topk(x, 3, 0, largest=False), lambda x: x.topk(3, 0, False), [(4, 2)]
    ),
    "select_backward": Case(
        lambda g: rb.select_backward(g, [[2, -4], [1, -1]], 4, -1),
        lambda g: scattered(g, [[2, -4], [1, -1]], 4, 1),
        [(2, 2)],
    ),
    "select_backward-unchecked": Case(
        lambda g: rb.select_backward(g, [1, 9], 3, 0, keepdims=False, check=False),
        lambda g: scattered((g * at([1, 0], g))[None], [[1, 0]], 3, 0),
        [(2,)],
    ),
    "box_iou": Case(
        lambda a, b: rb.box_iou(boxes(a), boxes(b)),
        lambda a, b: ops.box_iou(boxes(a), boxes(b)),
        [(3, 4), (2, 4)],
    ),
    "box_iou-centres": Case(
        lambda a: rb.box_iou(boxes(a), [[0, 0, 2, 2], [9, 9, 1, 1]], box_format="cxcywh"),
        lambda a: ops.box_iou(
            ops.box_convert(boxes(a), "cxcywh", "xyxy"),
            beside(a, [[-1, -1, 1, 1], [8.5, 8.5, 9.5, 9.5]]),
        ),
        [(3, 4)],
    ),
    "box_iou-sizes": Case(
        lambda a, b: rb.box_iou(boxes(a), boxes(b), box_format="xywh"),
        lambda *both: ops.box_iou(*[ops.box_convert(boxes(x), "xywh", "xyxy") for x in both]),
        [(2, 4), (2, 4)],
    ),
    "box_iou-aligned-ios": Case(
        lambda a, b: rb.box_iou(
            boxes(a), boxes(b), overlap="ios", legacy_plus_one=True, aligned=True
        ),
        lambda a, b: smaller_share(boxes(a), boxes(b)),
        [(3, 4), (3, 4)],
    ),
}
every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def floats_of(function):
    """`function` without its indices."""
    return lambda *inputs: tuple(y for y in flat(function(*inputs)) if y.is_floating_point())


def with_gradients(function, inputs):
    """The results, and then the gradients of a weighted sum of them."""
    results = flat(function(*inputs))
    floats = [y for y in results if y.is_floating_point()]
    weights = [torch.arange(y.numel(), device=y.device).to(y).view(y.shape) - 1.5 for y in floats]
    gradients = torch.autograd.grad(floats, inputs, weights, materialize_grads=True)
    return [*results, *gradients]


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
