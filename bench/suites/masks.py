"""Masks and crops of 50 objects, against the chain that people write and against Ultralytics."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import Agreement, close_values, same_bits_as_cpu
from ..case import Call, Case, Peer, Workload
from ..devices import Cuda, Device, each_to_numpy, to_numpy
from ..environment import installed
from ..targets import H100Time, SpeedupOver

OBJECTS = 50
PROTOTYPES = (32, 160, 160)

# Each picture's size, and the rows of the prototypes that are not its letterbox's padding.
PICTURES = {(640, 640): slice(0, 160), (1080, 1920): slice(35, 125)}

Size = tuple[int, int]


def cases(device: Device) -> Iterator[Case]:
    for operator, speedup, microseconds in [
        ("instance_masks", 25, 40),
        ("instance_crops", 150, 45),
    ]:
        for size in PICTURES:
            target: Any = SpeedupOver(speedup, "Ultralytics")
            if isinstance(device, Cuda):
                # Larger frames take longer than that to clear.
                is_small = operator == "instance_crops" or size == (640, 640)
                target = H100Time(microseconds) if is_small else None
            name = f"{operator} {OBJECTS} on {size[0]:,} x {size[1]:,}"
            yield Case(name, target, partial(_workload, operator, size, device))


def _workload(operator: str, size: Size, device: Device) -> Workload:
    rng = np.random.default_rng(0)
    scale = np.float32(2 * size[::-1]) / scenes.TILE_SIDE
    values = (
        rng.standard_normal(PROTOTYPES, np.float32),
        rng.standard_normal((OBJECTS, PROTOTYPES[0]), np.float32),
        scenes.dense(OBJECTS).boxes * scale,
    )
    prototypes, weights, boxes = map(device.put, values)
    rows = PICTURES[size]

    def check(ours: np.ndarray) -> Agreement:
        on_cpu = rifflebox.instance_masks(values[0][:, rows], *values[1:], size)
        return same_bits_as_cpu(ours, on_cpu)

    arrays = prototypes, weights, boxes
    return Workload(
        ours=partial(getattr(rifflebox, operator), prototypes[:, rows], weights, boxes, size),
        items=OBJECTS,
        check=check,
        peers=lambda _: [
            Peer("torch", partial(_torch_chain, arrays, size), _compare),
            Peer("Ultralytics", partial(_ultralytics, arrays, size), _compare),
        ],
        fetch=partial(_as_masks, size),
    )


def _as_masks(size: Size, result: Any) -> np.ndarray:
    if not isinstance(result, tuple):
        return to_numpy(result).view(bool)
    pixels, windows, offsets = each_to_numpy(result)
    masks = np.zeros((len(windows), *size), bool)
    for i, (x1, y1, x2, y2) in enumerate(windows):
        masks[i, y1:y2, x1:x2] = pixels[offsets[i] : offsets[i + 1]].reshape(y2 - y1, x2 - x1)
    return masks


def _compare(ours: np.ndarray, theirs: np.ndarray) -> Agreement:
    """Peers round differently at the threshold."""
    return close_values(ours.view(np.int8), theirs.view(np.int8), 0, allowed_share=1e-6)


def _torch_chain(arrays: tuple[Any, ...], size: Size) -> Call:
    torch = installed("torch")
    prototypes, weights, boxes = map(torch.as_tensor, arrays)
    prototypes = prototypes[:, PICTURES[size]].contiguous()
    y, x = (torch.arange(side, device=boxes.device) for side in size)

    def call() -> Any:
        sums = torch.tensordot(weights, prototypes, 1)
        masks = torch.nn.functional.interpolate(sums[None], size, mode="bilinear")[0] > 0
        x1, y1, x2, y2 = boxes.T[..., None]
        masks &= ((x1 <= x) & (x < x2))[:, None, :]
        masks &= ((y1 <= y) & (y < y2))[:, :, None]
        return masks

    return call


def _ultralytics(arrays: tuple[Any, ...], size: Size) -> Call:
    ops, tensors = installed("ultralytics.utils.ops"), map(installed("torch").as_tensor, arrays)
    if size == (640, 640):
        return partial(ops.process_mask, *tensors, size, upsample=True)
    return partial(ops.process_mask_native, *tensors, size)
