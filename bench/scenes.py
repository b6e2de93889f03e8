"""The boxes that the suites run on: seeded synthetic scenes, and real detector output."""

import functools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from .case import Unavailable

Angle = Literal["ccw_degrees", "cw_degrees", "cw_radians"]

REPOSITORY = Path(__file__).resolve().parents[1]
SHARED_DATA = Path(os.environ.get("RIFFLEBOX_SHARED") or REPOSITORY.parent / "shared")

TILE_SIDE = 640.0
OBJECTS_PER_TILE = 50
BOXES_PER_OBJECT = 20


@dataclass(frozen=True)
class Scene:
    """Boxes, mostly f32, with f32 scores: xyxy, quads, 3-D, or cxcywha where `angle` is set."""

    boxes: np.ndarray
    scores: np.ndarray
    angle: Angle | None = None
    groups: np.ndarray | None = None
    overlap: Literal["iou", "ios"] = "iou"
    threshold: float = 0.5

    def boxes_in_degrees(self, clockwise: bool) -> np.ndarray:
        """The rotated boxes as f64, in a peer's convention."""
        factors = {"cw_radians": 180 / np.pi, "cw_degrees": 1.0, "ccw_degrees": -1.0}
        to_clockwise_degrees = factors[self.angle]
        boxes = self.boxes.astype(np.float64)
        boxes[:, 4] *= to_clockwise_degrees if clockwise else -to_clockwise_degrees
        return boxes


def dense(count: int, rotated: bool = False, seed: int = 0) -> Scene:
    """Detector-like boxes on one tile, which gets more crowded as the count grows."""
    return _around_objects(count, TILE_SIDE, rotated, seed)


@functools.cache  # Every growth case is measured against one of these.
def tiles(count: int, rotated: bool = False, seed: int = 0) -> Scene:
    """Detector-like boxes on a picture that grows with the count, as in aerial imagery."""
    return _around_objects(count, _side_of_tiles(count), rotated, seed)


def tiles_as_quads(count: int) -> Scene:
    return as_quads(tiles(count, rotated=True))


def as_quads(scene: Scene) -> Scene:
    """The corners of rotated boxes."""
    x, y, width, height, degrees = scene.boxes_in_degrees(clockwise=True).T[..., None]
    offsets = (width * [-1, 1, 1, -1] + 1j * height * [-1, -1, 1, 1]) / 2
    corners = x + 1j * y + offsets * np.exp(1j * np.radians(degrees))
    quads = np.dstack([corners.real, corners.imag]).reshape(-1, 8)
    return replace(scene, boxes=quads.astype(np.float32), angle=None)


def page(count: int, degrees: float, seed: int = 0) -> Scene:
    """Candidates around 60 lines of text of 1000 x 12, on a page that is turned as a whole."""
    # The targets were set on these very boxes: keep the draws and their order as they are.
    rng = np.random.default_rng(seed)
    along, across = rng.normal(0, 80, count), rng.integers(0, 60, count) * 16
    centres = (along + 1j * (across + rng.normal(0, 1, count))) * np.exp(1j * np.radians(degrees))
    sizes = [1000, 12] * np.exp(rng.normal(0, 0.08, (count, 2)))
    angles = degrees + rng.normal(0, 0.1, count)
    boxes = np.column_stack([centres.real, centres.imag, sizes, angles]).astype(np.float32)
    return Scene(boxes, rng.random(count, np.float32), "cw_degrees", threshold=0.8)


def pages(count: int, degrees: list[float]) -> Scene:
    """As many pages as angles, side by side."""
    each = [page(count // len(degrees), turn, seed) for seed, turn in enumerate(degrees)]
    boxes = [one.boxes + np.float32([3000 * place, 0, 0, 0, 0]) for place, one in enumerate(each)]
    return replace(each[0], boxes=np.vstack(boxes), scores=np.hstack([one.scores for one in each]))


def on_a_map(count: int, sites: list[tuple[float, float]]) -> Scene:
    """`tiles` in f64, shrunk to boxes of about 3 cm. It is cut into a strip for each site."""
    scene = tiles(count)
    corners = scene.boxes.astype(np.float64).reshape(count, 2, 2)
    strips = (corners[:, 0, 0] / _side_of_tiles(count) * len(sites)).astype(int)
    places = np.array(sites)[strips.clip(0, len(sites) - 1), None]
    return replace(scene, boxes=(corners * (0.03 / 48) + places).reshape(count, 4))


def lifted(scene: Scene, seed: int = 0) -> Scene:
    """Rotated boxes as 3-D ones, which stand at about one height, as on a street."""
    rng, boxes = np.random.default_rng(seed), scene.boxes_in_degrees(clockwise=True)
    z, height = rng.normal([0, 0], [0.16, 0.1], (len(boxes), 2)).T
    columns = [boxes[:, :2], z, boxes[:, 2:4], 2 * np.exp(height), np.radians(boxes[:, 4])]
    return Scene(np.column_stack(columns).astype(np.float32), scene.scores)


def dense_in_groups(count: int, group_count: int) -> Scene:
    return replace(dense(count), groups=np.random.default_rng(1).integers(0, group_count, count))


def chain(count: int) -> Scene:
    """10 px boxes, 2 px apart, by falling score: each one's fate hangs on the one before."""
    left = 2.0 * np.arange(count)
    boxes = np.column_stack([left, np.zeros(count), left + 10, np.full(count, 10.0)])
    return Scene(boxes.astype(np.float32), np.linspace(1, 0.01, count, dtype=np.float32))


def identical(count: int, rotated: bool) -> Scene:
    centres, sizes = np.full((count, 2), 100.0), np.full((count, 2), (60.0, 40.0))
    angles = np.full(count, 30.0) if rotated else None
    return _with_random_scores(centres, sizes, angles, np.random.default_rng(0))


def disjoint(count: int, rotated: bool) -> Scene:
    """10 px squares in random order, on a grid wide enough that they never touch when turned."""
    rng = np.random.default_rng(0)
    cells = np.divmod(rng.permutation(count), int(np.ceil(count**0.5)))
    angles = rng.uniform(-90, 90, count) if rotated else None
    return _with_random_scores(16.0 * np.column_stack(cells), np.full((count, 2), 10), angles, rng)


def mixed_sizes(count: int, rotated: bool) -> Scene:
    """Roughly square boxes, log-uniform from 1 to 100,000 px, centred on the picture of `tiles`."""
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, _side_of_tiles(count), (count, 2))
    sizes = 10 ** rng.uniform(0, 5, (count, 1)) * np.exp(rng.normal(0, 0.3, (count, 2)))
    angles = rng.uniform(-90, 90, count) if rotated else None
    return _with_random_scores(centres, sizes.clip(1, 100_000), angles, rng)


def covered(count: int, rotated: bool) -> Scene:
    """Small boxes that, by IoS, drop the worse and far larger ones which cover them all."""
    rng = np.random.default_rng(0)
    side = 3 * _side_of_tiles(count)
    centres, sizes = rng.uniform(0, side, (count, 2)), rng.uniform(8, 60, (count, 2))
    sizes[count // 2 :] = rng.uniform(0.4 * side, 0.6 * side, (count - count // 2, 2))
    scene = _with_random_scores(
        centres, sizes, rng.uniform(-90, 90, count) if rotated else None, rng
    )
    return replace(scene, scores=np.sort(scene.scores)[::-1].copy(), overlap="ios")


def one_far_off(count: int, rotated: bool) -> Scene:
    """`tiles`, with one box so far away that a grid over the whole extent would be useless."""
    scene = tiles(count, rotated)
    far, side = 1e8, 64  # f32 still resolves this side at this distance.
    boxes = scene.boxes.copy()
    boxes[count // 2] = (far, far, side, side, 0) if rotated else (far, far, far + side, far + side)
    return replace(scene, boxes=boxes)


def faces() -> Scene:
    """The one real set that comes with the repository."""
    table = np.loadtxt(REPOSITORY / "examples" / "faces.csv", np.float32, delimiter=",", skiprows=1)
    return Scene(table[:, :4].copy(), table[:, 4].copy())


def real(name: str, angle: Angle | None = None) -> Scene:
    """A detector's raw candidates, from a data folder that isn't part of the repository."""
    path = SHARED_DATA / "data" / "candidates" / f"{name}.npz"
    if not path.is_file():
        raise Unavailable(
            "real detector output, which is read from data/candidates/ in $RIFFLEBOX_SHARED, "
            "or else in ../shared"
        )
    with np.load(path) as arrays:
        boxes, scores = (np.ascontiguousarray(arrays[key]) for key in ("boxes", "scores"))
    return Scene(boxes, scores, angle)


def levels(
    images: int, classes: int = 80, side: int = 640, bins: int = 16, seed: int = 0
) -> list[np.ndarray]:
    """A raw head of YOLOv8: ``[images, 4 * bins + classes, H, W]`` of logits at strides 8 to 32.

    An image has about 350 anchors over 0.25 and, with 80 classes, about 4,000 scores over 0.001.
    """
    # The targets were set on these very numbers: keep the draws and their order as they are.
    rng, result = np.random.default_rng(seed), []
    for cells in (side // 8, side // 16, side // 32):
        level = rng.standard_normal((images, 4 * bins + classes, cells, cells), np.float32)
        level[:, 4 * bins :] = level[:, 4 * bins :] * 1.8 - 11.5
        for image in np.repeat(np.arange(images), 10):
            y, x, label = rng.integers(0, [cells - 3, cells - 3, classes])
            level[image, 4 * bins + label, y : y + 4, x : x + 4] = rng.normal(0, 1.5, (4, 4))
        result.append(level)
    return result


def _object_count(count: int) -> int:
    return max(1, count // BOXES_PER_OBJECT)


def _side_of_tiles(count: int) -> float:
    return TILE_SIDE * max(1.0, float((_object_count(count) / OBJECTS_PER_TILE) ** 0.5))


def _around_objects(count: int, side: float, rotated: bool, seed: int) -> Scene:
    # The targets were set on these very boxes: keep the draws and their order as they are.
    rng = np.random.default_rng(seed)
    objects = _object_count(count)
    object_centres = rng.uniform(0, side, (objects, 2))
    log_scales = rng.normal(np.log(48), 0.5, (objects, 1))
    object_sizes = np.exp(log_scales + rng.normal(0, 0.3, (objects, 2)))
    object_angles = rng.uniform(-90, 90, objects)

    owners = rng.integers(0, objects, count)
    true_sizes = object_sizes[owners]
    centres = object_centres[owners] + true_sizes * rng.normal(0, 0.08, (count, 2))
    sizes = true_sizes * np.exp(rng.normal(0, 0.1, (count, 2)))
    angles = object_angles[owners] + rng.normal(0, 4, count)
    return _with_random_scores(centres, sizes, angles if rotated else None, rng)


def _with_random_scores(
    centres: np.ndarray, sizes: np.ndarray, angles: np.ndarray | None, rng: np.random.Generator
) -> Scene:
    count = len(centres)
    distinct_scores = ((rng.permutation(count) + 1) / (count + 1)).astype(np.float32)
    if angles is None:
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
        return Scene(corners.astype(np.float32), distinct_scores)
    boxes = np.column_stack([centres, sizes, angles])
    return Scene(boxes.astype(np.float32), distinct_scores, "ccw_degrees")
