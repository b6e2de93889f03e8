"""Work that calls every operator, for the tests of threads, processes and devices."""

import numpy as np
import torch

import rifflebox
from reference import scene


def operands(seed, rows=256):
    """NumPy arrays for `every_operator`. With 2,048 rows, they are worth waking the thread pool."""
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((2, rows, 256), np.float32)
    indices = rng.integers(rows // 8, size=rows)
    return [x, y, indices, rng.permutation(rows), *scene(rows, seed)]


def every_operator(x, y, indices, permutation, boxes, scores):
    rows, columns = x.shape
    best = rifflebox.topk(x, 5)
    return [
        rifflebox.transpose(x),
        rifflebox.invert_permutation(permutation),
        rifflebox.concat([x, y], 1),
        *rifflebox.split(x, [3, columns - 3], 1),
        rifflebox.take(x, indices),
        rifflebox.take_backward(x, indices, rows),
        rifflebox.minimum(x, y[0]),
        rifflebox.maximum(x, 0.5),
        *rifflebox.minimum_backward(y, x, y[0]),
        *rifflebox.maximum_backward(y, x, y),
        *rifflebox.min(x, 0),
        *rifflebox.max(x, 1),
        rifflebox.argmin(x),
        rifflebox.argmax(x, 0),
        *best,
        rifflebox.select_backward(*best, columns, 1),
        rifflebox.nms(boxes, scores),
        rifflebox.box_iou(boxes[:256], boxes),
        *rifflebox.box_iou_backward(x[:, : len(boxes)], boxes, boxes[:256]),
        *rifflebox.overlapping_pairs(boxes, boxes[:256]),
        *rifflebox.nms_padded(boxes[None], scores[None], 0.5, 20),
        *rifflebox.detect(x[None], layout="channels_first", max_output=20, check=False),
        *rifflebox.merge_boxes(boxes, scores),
        *rifflebox.soft_nms(boxes, scores, max_output=20),
        rifflebox.instance_masks(x[:64].reshape(4, 64, 64), y[:8, :4], boxes[:8], (640, 640)),
        *rifflebox.instance_crops(x[:64].reshape(4, 64, 64), y[:, :4], boxes, (640, 640)),
    ]


def gradients(x, y, indices, permutation, boxes, scores):
    """The gradient of each differentiable operator, with its result as the incoming gradient.

    They are not added up, as autograd's order of addition may vary.
    """
    x, boxes = x.detach().requires_grad_(), boxes.detach().requires_grad_()
    results = [
        rifflebox.transpose(x),
        rifflebox.concat([y, x], 1),
        rifflebox.split(x, [3, x.shape[1] - 3], 1)[1],
        rifflebox.take(x, indices),
        rifflebox.minimum(x[0], y),
        rifflebox.maximum(x, y),
        rifflebox.min(x, 0).values,
        rifflebox.max(x, 1).values,
        rifflebox.topk(x, 5).values,
    ]
    overlaps = rifflebox.box_iou(boxes, boxes.detach()[:64] + 1)
    pairs = [*((result, x) for result in results), (overlaps, boxes)]
    return [torch.autograd.grad(result, leaf, result.detach())[0] for result, leaf in pairs]


class Model(torch.nn.Module):
    """A mean loss over rows of tokens, which every differentiable operator lies on the way to."""

    def __init__(self):
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        shapes = {"table": (20, 8), "floor": (8,), "ceiling": (8,), "weights": (22, 4)}
        for name, shape in shapes.items():
            values = torch.randn(shape, generator=generator, dtype=torch.float64)
            self.register_parameter(name, torch.nn.Parameter(values))

    def forward(self, tokens):
        x = rifflebox.take(self.table, tokens)
        x = x + rifflebox.minimum(rifflebox.maximum(x, self.floor - 1), self.ceiling + 1)
        x = rifflebox.transpose(x, (0, 2, 1))
        best = rifflebox.topk(x, 3).values[:, :2].flatten(1)
        pooled = rifflebox.concat([rifflebox.min(x, 2).values, rifflebox.max(x, 2).values, best], 1)
        centres, sizes = rifflebox.split((pooled @ self.weights / 20).tanh(), [2, 2], 1)
        boxes = rifflebox.concat([centres, sizes + 3], 1)
        target = boxes.new_tensor([[0, 0, 3, 3]])
        return 1 - rifflebox.box_iou(boxes, target, box_format="cxcywh").mean()
