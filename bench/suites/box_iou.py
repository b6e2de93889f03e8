"""The matrix of overlaps between two dense scenes, allocating and freeing the result included.

On a GPU `box_iou` returns before its kernel ends. It is timed like everything else, one call and
then a wait for the stream, so its time is the latency of a lone call, launch and wait included.
Calls queued back to back would cost less each.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import Agreement, close_values, same_bits_as_cpu
from ..case import Call, Case, Peer, Workload
from ..devices import Cpu, Cuda, Device
from ..environment import installed
from ..scenes import Scene
from ..targets import H100Time, Speedup

COUNT = 4_000

Compare = Callable[[np.ndarray, np.ndarray], Agreement]

_compare_upright = partial(close_values, tolerance=1e-5)
# The peers' rotated geometry misjudges some pairs; a wrong angle convention would spoil far more.
_compare_rotated = partial(close_values, tolerance=1e-4, allowed_share=0.002)


def cases(device: Device) -> Iterator[Case]:
    for prefix, rotated, h100_microseconds in (("", False, 50), ("rotated ", True, 400)):
        yield Case(
            f"box_iou {prefix}dense {COUNT:,} x {COUNT:,}",
            H100Time(h100_microseconds) if isinstance(device, Cuda) else Speedup(5),
            partial(_workload, device, rotated),
        )


def _workload(device: Device, rotated: bool) -> Workload:
    a, b = scenes.dense(COUNT, rotated, seed=0), scenes.dense(COUNT, rotated, seed=1)
    return Workload(
        ours=_our_call(a, b, device),
        items=2 * COUNT,
        check=partial(_compare_with_cpu, a, b) if isinstance(device, Cuda) else None,
        peers=lambda _: _peers(a, b, device),
    )


def _our_call(a: Scene, b: Scene, device: Device) -> Call:
    return partial(rifflebox.box_iou, device.put(a.boxes), device.put(b.boxes), angle=a.angle)


def _compare_with_cpu(a: Scene, b: Scene, overlaps: np.ndarray) -> Agreement:
    return same_bits_as_cpu(overlaps, _our_call(a, b, Cpu())())


def _peers(a: Scene, b: Scene, device: Device) -> Iterator[Peer]:
    compare = _compare_rotated if a.angle else _compare_upright
    if installed("torchvision") and (not a.angle or _torchvision_has_rotated(device)):
        put = device.put if isinstance(device, Cuda) else installed("torch").from_numpy
        yield Peer("torchvision", partial(_torchvision, a, b, put), compare)
    if isinstance(device, Cpu) and installed("powerboxes"):
        serial = "rotated_iou_distance" if a.angle else "iou_distance"
        compare_distances = partial(_compare_distances, compare)
        for name, function in (
            ("powerboxes", serial),
            ("powerboxes parallel", f"parallel_{serial}"),
        ):
            yield Peer(name, partial(_powerboxes, function, a, b), compare_distances)


def _torchvision_has_rotated(device: Device) -> bool:
    # Some releases have the operator for the CPU only, so only a call can tell.
    torch = installed("torch")
    box = torch.ones(1, 5, device="cuda" if isinstance(device, Cuda) else "cpu")
    try:
        installed("torchvision").ops.box_iou(box, box, fmt="cxcywhr")
    except (TypeError, ValueError, AttributeError, RuntimeError):
        return False
    return True


def _torchvision(a: Scene, b: Scene, put: Callable[[np.ndarray], Any]) -> Call:
    box_iou = installed("torchvision").ops.box_iou
    if not a.angle:
        return partial(box_iou, put(a.boxes), put(b.boxes))
    boxes = [put(scene.boxes_in_degrees(clockwise=False).astype(np.float32)) for scene in (a, b)]
    return partial(box_iou, *boxes, fmt="cxcywhr")


def _powerboxes(function: str, a: Scene, b: Scene) -> Call:
    boxes = [s.boxes_in_degrees(clockwise=True) if s.angle else s.boxes for s in (a, b)]
    return partial(getattr(installed("powerboxes"), function), *boxes)


def _compare_distances(compare: Compare, ours: np.ndarray, distances: np.ndarray) -> Agreement:
    """powerboxes gives 1 - IoU, and isn't made to pay for turning it back."""
    return compare(ours, 1 - distances)
