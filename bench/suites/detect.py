"""From the raw head of a YOLOv8 at 640 x 640 to final boxes, with `detect`'s default options.

On a GPU it is timed as one call and then a wait for the stream.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import Agreement, all_of, all_same_bits_as_cpu, same_indices
from ..case import Case, Workload
from ..devices import Cuda, Device, each_to_numpy
from ..targets import H100Time, Speedup, Target
from ..tensors import describe
from .detect_peers import IOU_THRESHOLD, MAX_OUTPUT, SCORE_THRESHOLD, peers
from .nms import SCRATCH_BYTES_FIXED

CLASSES = 80
ANCHORS = 8_400
CANDIDATES = 300
H100_MICROSECONDS = {1: 60, 32: 65}
# Where every anchor is a candidate.
H100_MICROSECONDS_IF_CROWDED = {32: 400}


@dataclass(frozen=True)
class Head:
    images: int
    layout: Literal["channels_first", "channels_last"] = "channels_first"
    dtype: Literal["f16", "f32"] = "f32"
    candidates: int = CANDIDATES
    # About as many boxes are kept.
    objects: int = CANDIDATES // scenes.BOXES_PER_OBJECT

    def __str__(self) -> str:
        is_last = self.layout == "channels_last"
        axes = (ANCHORS, 4 + CLASSES) if is_last else (4 + CLASSES, ANCHORS)
        name = describe((self.images, *axes), self.dtype) + " channels_last" * is_last
        return f"{name}, {self.candidates:,} candidates of {self.objects} objects"

    def target(self, device: Device) -> Target | None:
        if self.candidates != CANDIDATES:
            microseconds = H100_MICROSECONDS_IF_CROWDED.get(self.images)
            return H100Time(microseconds) if microseconds and isinstance(device, Cuda) else None
        if isinstance(device, Cuda):
            return H100Time(H100_MICROSECONDS[self.images])
        return Speedup(2) if self.images == 1 else None


def cases(device: Device) -> Iterator[Case]:
    for images in H100_MICROSECONDS:
        heads = [Head(images), Head(images, "channels_last"), Head(images, objects=CANDIDATES)]
        if isinstance(device, Cuda):
            heads.append(Head(images, dtype="f16"))
        # As when a model is scored, with a threshold near zero.
        heads.append(Head(images, candidates=ANCHORS, objects=100))
        for head in heads:
            yield Case(f"detect {head}", head.target(device), partial(_workload, device, head))


def default_head(images: int) -> np.ndarray:
    """``[images, channels, anchors]``, with the candidates of an ordinary picture."""
    head = Head(images)
    return np.stack([_image(head.candidates, head.objects, seed) for seed in range(images)])


@cache
def _image(candidates: int, objects: int, seed: int) -> np.ndarray:
    """``[channels, anchors]``. The candidates of an object have its class and about its box."""
    rng = np.random.default_rng(seed)
    image = rng.random((4 + CLASSES, ANCHORS), np.float32)
    image[:2] *= scenes.TILE_SIDE
    image[2:4] = 16 + 100 * image[2:4]
    image[4:] *= 0.01
    anchors, owners = rng.permutation(ANCHORS)[:candidates], np.arange(candidates) % objects
    centres, sizes = np.split(image[:4, anchors[owners]], 2)
    image[:2, anchors] = centres + sizes * rng.normal(0, 0.08, sizes.shape)
    image[2:4, anchors] = sizes * np.exp(rng.normal(0, 0.1, sizes.shape))
    classes = rng.integers(CLASSES, size=objects)[owners]
    image[4 + classes, anchors] = rng.permutation(np.linspace(0.3, 0.95, candidates))
    return image


def _workload(device: Device, head: Head) -> Workload:
    images = [_image(head.candidates, head.objects, seed) for seed in range(head.images)]
    is_last = head.layout == "channels_last"
    values = np.stack([image.T if is_last else image for image in images])
    values = values.astype(f"float{head.dtype[1:]}", order="C", copy=False)
    array, call = device.put(values), partial(rifflebox.detect, layout=head.layout)
    if isinstance(device, Cuda):
        check = partial(all_same_bits_as_cpu, partial(call, values))
    else:
        check = partial(_compare_with_chain, images)
    return Workload(
        ours=partial(call, array),
        items=head.images * ANCHORS,
        scratch_limit_bytes=values.nbytes + SCRATCH_BYTES_FIXED,
        check=check,
        peers=lambda _: peers(array.swapaxes(1, 2) if is_last else array, device),
        fetch=each_to_numpy,
    )


def _compare_with_chain(images: list[np.ndarray], ours: list[np.ndarray]) -> Agreement:
    def kept_anchors(image: np.ndarray) -> np.ndarray:
        scores, classes = rifflebox.max(image[4:], 0)
        options = {"score_threshold": SCORE_THRESHOLD, "max_output": MAX_OUTPUT}
        boxes = image[:4].T
        return rifflebox.nms(
            boxes, scores, IOU_THRESHOLD, groups=classes, box_format="cxcywh", **options
        )

    *_, anchors, counts = ours
    return all_of(
        same_indices(row[:count], kept_anchors(image))
        for row, count, image in zip(anchors, counts, images, strict=True)
    )
