"""NMS of a batch of dense scenes, against a loop of our own `nms` that stops as early."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import Agreement, all_of, same_indices
from ..case import Case, Workload
from ..devices import Cuda, Device, each_to_numpy
from ..targets import Growth, H100Time
from .nms import scratch_limit_bytes
from .nms_peers import THRESHOLD

MAX_OUTPUT = 300


def cases(device: Device) -> Iterator[Case]:
    # On the CPU there is no wait to save.
    target = Growth(1, "a loop of nms") if isinstance(device, Cuda) else None
    for images, count in [(1, 1_000), (32, 1_000), (1, 10_000), (32, 10_000)]:
        prepare = partial(_workload, device, images, count)
        yield Case(f"nms_padded {images} x dense {count:,}", target, prepare)
    # The proposals of a two-stage detector.
    for count in (32_768, 33_000):
        target = H100Time(400) if isinstance(device, Cuda) else None
        prepare = partial(_workload, device, 16, count, threshold=0.7, max_output=1_000)
        yield Case(f"nms_padded 16 x dense {count:,}, IoU 0.7, best 1,000", target, prepare)


def _workload(
    device: Device,
    images: int,
    count: int,
    threshold: float = THRESHOLD,
    max_output: int = MAX_OUTPUT,
) -> Workload:
    batch = [scenes.dense(count, seed=seed) for seed in range(images)]
    boxes = device.put(np.stack([scene.boxes for scene in batch]))
    scores = device.put(np.stack([scene.scores for scene in batch]))
    pairs = list(zip(boxes, scores, strict=True))
    nms = partial(rifflebox.nms, iou_threshold=threshold, max_output=max_output)

    def check(ours: list[np.ndarray]) -> Agreement:
        return all_of(
            same_indices(row[:kept], nms(scene.boxes, scene.scores))
            for row, kept, scene in zip(*ours, batch, strict=True)
        )

    return Workload(
        ours=partial(rifflebox.nms_padded, boxes, scores, threshold, max_output),
        items=images * count,
        scratch_limit_bytes=scratch_limit_bytes(images * count),
        check=check,
        baseline=lambda: [nms(*pair) for pair in pairs],
        fetch=each_to_numpy,
    )
