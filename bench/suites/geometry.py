"""Gradients of overlaps, 3-D boxes, merging of rotated boxes, and sparse pairs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import AGREES, Agreement, all_of, all_same_bits_as_cpu, close_values, same_indices
from ..case import Call, Case, Peer, Unavailable, Workload
from ..devices import Cuda, Device, each_to_numpy
from ..environment import installed
from ..scenes import Scene
from ..targets import Growth, Speedup
from .nms_peers import THRESHOLD

MATRIX = 2_000
MANY = 100_000
SURVEY = 200_000


def cases(device: Device) -> Iterator[Case]:
    size = f"{MATRIX:,} x {MATRIX:,}"
    yield Case(f"box_iou and its backward {size}", Speedup(5), partial(_training, device))
    for kind in ("rotated", "3-D"):
        for name, aligned in ((f"dense {size}", False), (f"aligned {MANY:,}", True)):
            workload = partial(_backward, device, kind == "3-D", aligned)
            yield Case(f"box_iou_backward {kind} {name}", Growth(3, "forward"), workload)
    yield Case(f"nms 3-D tiles {MANY:,}", Growth(1.5, "rotated"), partial(_nms, device))
    for method in ("hull", "mean"):
        name = f"merge_boxes rotated tiles {MANY:,}, {method}"
        yield Case(name, Growth(2.5, "nms"), partial(_merge, device, method))
    target = Growth(5, "nms of all") if isinstance(device, Cuda) else Speedup(20)
    yield Case(f"overlapping_pairs tiles {SURVEY:,} x {SURVEY:,}", target, partial(_pairs, device))


def _checked(
    device: Device,
    call: Callable[..., Sequence[Any]],
    arrays: Sequence[np.ndarray],
    check_on_cpu: Callable[[list[np.ndarray]], Agreement],
    **more: Any,
) -> Workload:
    on_gpu = partial(all_same_bits_as_cpu, partial(call, *arrays))
    return Workload(
        ours=partial(call, *map(device.put, arrays)),
        items=len(arrays[-1]),
        check=on_gpu if isinstance(device, Cuda) else check_on_cpu,
        fetch=each_to_numpy,
        **more,
    )


def _training(device: Device) -> Workload:
    if not installed("torchvision"):
        raise Unavailable("the gradient of torchvision, which is not installed")
    torch, where = installed("torch"), "cuda" if isinstance(device, Cuda) else "cpu"
    sides = [scenes.dense(MATRIX, seed=seed).boxes for seed in (0, 1)]
    leaves = [torch.tensor(boxes, device=where, requires_grad=True) for boxes in sides]
    grad = torch.from_numpy(_weights(MATRIX, MATRIX)).to(where)

    def step(box_iou: Callable[..., Any]) -> Call:
        return lambda: torch.autograd.grad(box_iou(*leaves), leaves, grad)

    def compare(ours: list[np.ndarray], theirs: list[np.ndarray]) -> Agreement:
        return close_values(np.stack(ours), np.stack(theirs), 1e-4, allowed_share=0.001)

    peer = Peer("torchvision", partial(step, installed("torchvision").ops.box_iou), compare)
    return Workload(
        step(rifflebox.box_iou), 2 * MATRIX, peers=lambda _: [peer], fetch=each_to_numpy
    )


def _weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _backward(device: Device, is_3d: bool, aligned: bool) -> Workload:
    a, b = (scenes.dense(MANY if aligned else MATRIX, True, seed) for seed in (0, 1))
    if aligned:
        # A loss compares each box with a target that it overlaps.
        b = Scene(a.boxes + _weights(MANY, 5) * np.float32([3, 3, 1, 1, 4]), a.scores, a.angle)
    if is_3d:
        a, b = scenes.lifted(a, 0), scenes.lifted(b, 1)
    options: dict[str, Any] = {"angle": a.angle, "aligned": aligned}
    grad = _weights(MANY) if aligned else _weights(MATRIX, MATRIX)

    def check(ours: list[np.ndarray]) -> Agreement:
        """Against a finite difference of the forward pass, along one random direction of `a`."""
        wide_a, wide_b = a.boxes.astype(np.float64), b.boxes.astype(np.float64)
        step = 1e-7 * np.random.default_rng(1).standard_normal(wide_a.shape)
        after, before = (rifflebox.box_iou(wide_a + by, wide_b, **options) for by in (step, -step))
        rises = ((after - before) * grad).reshape(len(step), -1).sum(1) / 2
        return close_values((ours[0] * step).sum(1), rises, 1e-10, allowed_share=0.001)

    forward = partial(rifflebox.box_iou, device.put(a.boxes), device.put(b.boxes), **options)
    call = partial(rifflebox.box_iou_backward, **options)
    return _checked(device, call, [grad, a.boxes, b.boxes], check, baseline=forward)


def _rotated_nms(device: Device, scene: Scene, **options: Any) -> Call:
    arrays = device.put(scene.boxes), device.put(scene.scores)
    return partial(rifflebox.nms, *arrays, THRESHOLD, angle=scene.angle, **options)


def _nms(device: Device) -> Workload:
    flat = scenes.tiles(MANY, rotated=True)
    scene = scenes.lifted(flat)

    def check(ours: list[np.ndarray]) -> Agreement:
        """A box is kept exactly when no better kept box overlaps it."""
        kept, rows, _ = rifflebox.overlapping_pairs(scene.boxes[ours[0]], scene.boxes, THRESHOLD)
        dropped = rows[scene.scores[ours[0]][kept] > scene.scores[rows]]
        return same_indices(np.sort(ours[0]), np.setdiff1d(np.arange(MANY), dropped))

    return _checked(
        device,
        lambda boxes, scores: [rifflebox.nms(boxes, scores, THRESHOLD)],
        [scene.boxes, scene.scores],
        check,
        baseline=_rotated_nms(device, flat),
    )


def _merge(device: Device, method: str) -> Workload:
    scene = scenes.tiles(MANY, rotated=True)
    nms = _rotated_nms(device, scene, overlap="ios")
    options: dict[str, Any] = {"threshold": THRESHOLD, "angle": scene.angle, "method": method}

    def check(ours: list[np.ndarray]) -> Agreement:
        merged, kept, owners = ours
        if method == "mean":
            weighted = np.bincount(owners, scene.scores * scene.boxes[:, 0].astype(np.float64))
            verdict = close_values(merged[:, 0], weighted / np.bincount(owners, scene.scores), 1e-3)
        else:
            pair = scene.boxes, merged[owners]
            covered = rifflebox.box_iou(*pair, angle=scene.angle, overlap="iof", aligned=True)
            verdict = close_values(covered, np.ones(MANY), 1e-3)
        return all_of([same_indices(kept, nms()), verdict])

    call = partial(rifflebox.merge_boxes, **options)
    return _checked(device, call, [scene.boxes, scene.scores], check, baseline=nms)


def _pairs(device: Device) -> Workload:
    a, b = scenes.tiles(SURVEY), scenes.tiles(SURVEY, seed=1)

    def check(ours: list[np.ndarray]) -> Agreement:
        matrix, end = rifflebox.box_iou(a.boxes[:100], b.boxes), np.searchsorted(ours[0], 100)
        expected = [*matrix.nonzero(), matrix[matrix > 0]]
        is_same = all(map(np.array_equal, [each[:end] for each in ours], expected))
        return AGREES if is_same else Agreement(False, "the first rows differ from box_iou's")

    arrays = [a.boxes, b.boxes]
    if isinstance(device, Cuda):
        both = (np.concatenate(pair) for pair in [arrays, (a.scores, b.scores)])
        nms = partial(rifflebox.nms, *map(device.put, both), THRESHOLD)
        return _checked(device, rifflebox.overlapping_pairs, arrays, check, baseline=nms)
    peers = (
        [Peer("shapely", partial(_shapely, *arrays), _same_pairs)] if installed("shapely") else []
    )
    return _checked(device, rifflebox.overlapping_pairs, arrays, check, peers=lambda _: peers)


def _shapely(a: np.ndarray, b: np.ndarray) -> Call:
    """It isn't made to pay for its polygons, for sorting the pairs, or for their overlaps."""
    shapely = installed("shapely")
    polygons = [shapely.box(*boxes.T) for boxes in (a, b)]
    return lambda: list(shapely.STRtree(polygons[1]).query(polygons[0]))


def _same_pairs(ours: list[np.ndarray], theirs: list[np.ndarray]) -> Agreement:
    """shapely also gives the boxes that only touch."""
    found, expected = (pairs[0] * SURVEY + pairs[1] for pairs in (ours, theirs))
    is_subset, extra = np.isin(found, expected).all(), len(expected) - len(found)
    return Agreement(bool(is_subset) and extra < len(found) / 1000, f"{extra:,} more, which touch")
