"""Non-maximum suppression with unsorted scores: in f32 and at IoU 0.5, unless a scene differs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import AGREES, Agreement, same_bits_as_cpu
from ..case import Call, Case, Peer, Unavailable, Workload
from ..devices import Cpu, Cuda, Device
from ..scenes import Scene
from ..targets import Growth, H100Time, Speedup, SpeedupOver
from .nms_peers import cpu_peers, cuda_peers

MILLION = 1_000_000
SCRATCH_BYTES_PER_BOX = 128
SCRATCH_BYTES_FIXED = 4_000_000
SPOT_CHECKED_BOXES = 32

SceneMaker = Callable[[], Scene]

# Scenes that aren't named here run on the CPU only.
H100_MICROSECONDS = {
    "dense 1,000": 35,
    "dense 10,000": 70,
    "dense 100,000": 800,
    "tiles 100,000": 140,
    "tiles 1,000,000": 500,
    "dense 30,000 in 80 groups": 400,
    "chain 10,000": 1_000,
    "faces_11137": 170,
    "deep_field_69846": 500,
    "page_30000": 700,
    "rotated dense 1,000": 80,
    "rotated dense 10,000": 300,
    "rotated tiles 100,000": 800,
    "rotated_faces_10286": 400,
}

# On one thread.
LEADS_OVER_OPENVINO = {
    "dense 1,000": 6,
    "dense 10,000": 6,
    "dense 100,000": 8,
    "tiles 10,000": 6,
    "dense 30,000 in 80 groups": 2,
}
MANY_THREADS = 16
GAINS_FROM_MANY_THREADS = {100_000: 6, MILLION: 9}

# Two places in Web Mercator, in metres.
SITES = [(13_522_390.0, 3_662_707.0), (-8_238_310.0, 4_970_072.0)]

AWKWARD_SCENES = {
    "identical": scenes.identical,
    "disjoint": scenes.disjoint,
    "mixed sizes": scenes.mixed_sizes,
    "covered": scenes.covered,
    "one far off": scenes.one_far_off,
}


def cases(device: Device) -> Iterator[Case]:
    for name, make_scene, cpu_speedup in _scenes():
        prepare = partial(_workload, device, make_scene)
        if isinstance(device, Cpu):
            yield Case(f"nms {name}", Speedup(cpu_speedup), prepare)
        elif name in H100_MICROSECONDS:
            yield Case(f"nms {name}", H100Time(H100_MICROSECONDS[name]), prepare)
    yield from _growth_cases(device, rotated=False)
    yield from _growth_cases(device, rotated=True)
    quads, rotated = partial(scenes.tiles_as_quads, 100_000), partial(scenes.tiles, 100_000, True)
    prepare = partial(_workload, device, quads, rotated)
    yield Case("nms quads of tiles 100,000", Growth(3, "rotated"), prepare)
    yield from _slanted_cases(device)
    yield from _far_cases(device)
    if isinstance(device, Cpu):
        yield from _thread_cases(device)


def scratch_limit_bytes(count: int) -> int:
    return SCRATCH_BYTES_PER_BOX * count + SCRATCH_BYTES_FIXED


def _scenes() -> Iterator[tuple[str, SceneMaker, int]]:
    """Each scene's name, its maker, and the speed-up wanted on the CPU."""
    yield from _synthetic_scenes(rotated=False)
    yield "dense 30,000 in 80 groups", partial(scenes.dense_in_groups, 30_000, 80), 5
    yield "chain 10,000", partial(scenes.chain, 10_000), 5
    yield "faces_11137", scenes.faces, 5
    for name in ("deep_field_69846", "page_30000"):
        yield name, partial(scenes.real, name), 5
    yield from _synthetic_scenes(rotated=True)
    yield "rotated_faces_10286", partial(scenes.real, "rotated_faces_10286", "cw_radians"), 5


def _synthetic_scenes(rotated: bool) -> Iterator[tuple[str, SceneMaker, int]]:
    prefix = "rotated " if rotated else ""
    for count in (100, 1_000, 10_000, 100_000):
        speedup = 5 if count >= 1_000 else 1
        yield f"{prefix}dense {count:,}", partial(scenes.dense, count, rotated), speedup
    # Up to 1,000 boxes, `tiles` is a single tile and the very same scene as `dense`.
    for count in (100, 1_000, 10_000, 100_000, MILLION):
        speedup = 5 if count >= 1_000 else 1
        yield f"{prefix}tiles {count:,}", partial(scenes.tiles, count, rotated), speedup


def _growth_cases(device: Device, rotated: bool) -> Iterator[Case]:
    def against_tiles(name: str, make_scene: SceneMaker, count: int, factor: int) -> Case:
        return Case(
            f"nms growth: {'rotated ' if rotated else ''}{name}",
            Growth(factor, f"tiles {count:,}"),
            partial(_workload, device, make_scene, partial(scenes.tiles, count, rotated)),
        )

    for count in (100_000, MILLION, 10 * MILLION):
        larger = partial(scenes.tiles, count, rotated)
        yield against_tiles(f"tiles {count:,}", larger, count // 10, factor=15)
    for name, make in AWKWARD_SCENES.items():
        awkward = partial(make, MILLION, rotated)
        yield against_tiles(f"{name} {MILLION:,}", awkward, MILLION, factor=10)


def _slanted_cases(device: Device) -> Iterator[Case]:
    def quads(degrees: float) -> Scene:
        return scenes.as_quads(scenes.page(30_000, degrees))

    for name, make in [("page", partial(scenes.page, 30_000)), ("quads of page", quads)]:
        prepare = partial(_workload, device, partial(make, 30), partial(make, 0))
        yield Case(f"nms {name} 30,000 at 30 degrees", Growth(3, "0 degrees"), prepare)
    turned, level = (partial(scenes.pages, 30_000, turns) for turns in ([0, 37, 74, 111], [0] * 4))
    yield Case("nms 4 pages 30,000 at 4 angles", None, partial(_workload, device, turned, level))


def _far_cases(device: Device) -> Iterator[Case]:
    for count in (10_000, 100_000):
        near = partial(scenes.on_a_map, count, [(0.0, 0.0)])
        for name, sites in [("a site", SITES[:1]), ("two sites", SITES)]:
            prepare = partial(_workload, device, partial(scenes.on_a_map, count, sites), near)
            yield Case(f"nms f64 {count:,} at {name} on a map", Growth(1.4, "the origin"), prepare)


def _thread_cases(device: Cpu) -> Iterator[Case]:
    def on_one_thread(make_scene: SceneMaker) -> Workload:
        def peers(keep: np.ndarray) -> Iterator[Peer]:
            for peer in cpu_peers(make_scene(), keep):
                if peer.name == "OpenVINO":
                    yield replace(peer, prepare=partial(_on_threads, 1, peer.prepare))

        return replace(
            _workload(device, make_scene), peers=peers, surroundings=partial(_threads, 1)
        )

    def on_many_threads(count: int) -> Workload:
        if rifflebox.get_num_threads() < MANY_THREADS:
            raise Unavailable(f"the cases that need {MANY_THREADS} threads")
        workload = _workload(device, partial(scenes.tiles, count))
        return replace(
            workload,
            peers=None,
            baseline=partial(_on_threads, 1, workload.ours),
            surroundings=partial(_threads, MANY_THREADS),
        )

    for name, make_scene, _ in _scenes():
        if name in LEADS_OVER_OPENVINO:
            target = SpeedupOver(LEADS_OVER_OPENVINO[name], "OpenVINO")
            yield Case(f"nms one thread: {name}", target, partial(on_one_thread, make_scene))
    for count, gain in GAINS_FROM_MANY_THREADS.items():
        name, target = f"nms {MANY_THREADS} threads: tiles {count:,}", Growth(1 / gain, "one")
        yield Case(name, target, partial(on_many_threads, count))


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = rifflebox.get_num_threads()
    rifflebox.set_num_threads(count)
    try:
        yield
    finally:
        rifflebox.set_num_threads(before)


def _on_threads(count: int, call: Call) -> Any:
    with _threads(count):
        return call()


def _workload(
    device: Device, make_scene: SceneMaker, make_baseline: SceneMaker | None = None
) -> Workload:
    scene = make_scene()
    count = len(scene.boxes)
    on_gpu = isinstance(device, Cuda)
    peers = partial(cuda_peers, scene, device) if on_gpu else partial(cpu_peers, scene)
    return Workload(
        ours=_our_call(scene, device),
        items=count,
        scratch_limit_bytes=scratch_limit_bytes(count),
        check=partial(_compare_with_cpu if on_gpu else _spot_check, scene),
        peers=None if make_baseline else peers,
        baseline=_our_call(make_baseline(), device) if make_baseline else None,
    )


def _our_call(scene: Scene, device: Device) -> Call:
    arrays = device.put(scene.boxes), device.put(scene.scores)
    call = partial(rifflebox.nms, *arrays, scene.threshold)
    if scene.groups is not None:
        call = partial(call, groups=device.put(scene.groups))
    if scene.overlap != "iou":
        call = partial(call, overlap=scene.overlap)
    return partial(call, angle=scene.angle) if scene.angle else call


def _compare_with_cpu(scene: Scene, keep: np.ndarray) -> Agreement:
    return same_bits_as_cpu(keep, _our_call(scene, Cpu())())


def _spot_check(scene: Scene, keep: np.ndarray) -> Agreement:
    """Tests the greedy rule on random boxes, which works at sizes that no peer reaches."""
    sample = np.random.default_rng(0).integers(0, len(scene.boxes), SPOT_CHECKED_BOXES)
    overlaps = rifflebox.box_iou(
        scene.boxes[keep], scene.boxes[sample], angle=scene.angle, overlap=scene.overlap
    )
    kept_scores = scene.scores[keep]
    for box, overlapping in zip(sample, (overlaps > scene.threshold).T, strict=True):
        score = scene.scores[box]
        rivals = (kept_scores > score) | ((kept_scores == score) & (keep < box))
        if scene.groups is not None:
            rivals &= scene.groups[keep] == scene.groups[box]
        should_drop = (rivals & overlapping).any()
        if should_drop == (box in keep):
            return Agreement(False, f"box {box} is wrongly {'kept' if should_drop else 'dropped'}")
    return AGREES
