"""Gaussian soft-NMS with its default options, against `nms` of the same boxes."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import AGREES, Agreement, all_same_bits_as_cpu
from ..case import Case, Workload
from ..devices import Cuda, Device, each_to_numpy
from ..scenes import Scene
from ..targets import Growth, H100Time
from .nms import SPOT_CHECKED_BOXES, SceneMaker

SIGMA = 0.5
SCORE_THRESHOLD = 0.001

# Each scene's maker, and its microseconds on an H100.
SCENES = {
    "tiles 1,000": (partial(scenes.tiles, 1_000), None),
    "tiles 10,000": (partial(scenes.tiles, 10_000), None),
    "tiles 100,000": (partial(scenes.tiles, 100_000), 10_000),
    "dense 10,000": (partial(scenes.dense, 10_000), 8_000),
    "dense 10,000 in 80 groups": (partial(scenes.dense_in_groups, 10_000, 80), 400),
}


def cases(device: Device) -> Iterator[Case]:
    for name, (make_scene, microseconds) in SCENES.items():
        if isinstance(device, Cuda):
            target = H100Time(microseconds) if microseconds else None
        else:
            target = Growth(30, "nms") if name == "tiles 100,000" else None
        yield Case(f"soft_nms {name}", target, partial(_workload, device, make_scene))


def _workload(device: Device, make_scene: SceneMaker) -> Workload:
    scene = make_scene()
    arrays = device.put(scene.boxes), device.put(scene.scores)
    groups = None if scene.groups is None else device.put(scene.groups)
    call = partial(rifflebox.soft_nms, sigma=SIGMA, score_threshold=SCORE_THRESHOLD)
    on_cpu = partial(call, scene.boxes, scene.scores, groups=scene.groups)
    compare_with_cpu = partial(all_same_bits_as_cpu, on_cpu)
    return Workload(
        ours=partial(call, *arrays, groups=groups),
        items=len(scene.boxes),
        check=compare_with_cpu if isinstance(device, Cuda) else partial(_spot_check, scene),
        baseline=partial(rifflebox.nms, *arrays, groups=groups),
        fetch=each_to_numpy,
    )


def _spot_check(scene: Scene, ours: list[np.ndarray]) -> Agreement:
    """Works out the final score of random boxes from the picks before them."""
    picks, scores = ours
    if (np.diff(scores) > 0).any():
        return Agreement(False, "the scores do not fall")
    sample = np.random.default_rng(0).integers(0, len(scene.boxes), SPOT_CHECKED_BOXES)
    overlaps = rifflebox.box_iou(scene.boxes[sample], scene.boxes[picks]).astype(np.float64)
    if scene.groups is not None:
        overlaps *= scene.groups[sample, None] == scene.groups[picks]
    for box, row in zip(sample, overlaps, strict=True):
        (place,) = np.flatnonzero(picks == box) if box in picks else [None]
        expected = scene.scores[box] * np.exp(-np.sum(row[:place] ** 2) / SIGMA)
        found = min(expected, SCORE_THRESHOLD) if place is None else scores[place]
        if not np.isclose(found, expected, rtol=1e-5, atol=0):
            return Agreement(False, f"box {box} should end with a score of {expected:g}")
    return AGREES
