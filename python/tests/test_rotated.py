"""Rotated overlap on generated pairs of each kind that trips other libraries."""

import numpy as np
import pytest

import rifflebox
from backends import TORCH_CUDA

PAIRS = 300
KINDS = {}


def kind(make_pairs):
    """Register a function from a generator and general boxes to two arrays of boxes."""
    KINDS[make_pairs.__name__] = make_pairs
    return make_pairs


def moved(boxes, along, across):
    """Move boxes along their own axes."""
    turn = np.radians(boxes[:, 4])
    result = boxes.copy()
    result[:, 0] += along * np.cos(turn) + across * np.sin(turn)
    result[:, 1] += across * np.cos(turn) - along * np.sin(turn)
    return result


def scaled(pair, factors):
    return [np.column_stack([boxes[:, :4] * factors[:, None], boxes[:, 4]]) for boxes in pair]


@kind
def general(rng, a):
    return a, a + rng.uniform(-1, 1, a.shape) * [20, 20, 9, 9, 90]


@kind
def identical(rng, a):
    return a, a


@kind
def near_identical(rng, a):
    return a, a * (1 + rng.normal(size=a.shape) * 10 ** rng.uniform(-8, -4, (PAIRS, 1)))


@kind
def equivalent_form(rng, a):
    quarters = rng.integers(-4, 5, PAIRS)
    b = np.where(quarters[:, None] % 2, a[:, [0, 1, 3, 2, 4]], a)
    b[:, 4] += 90 * quarters
    return a, b


@kind
def collinear_edges(rng, a):
    a[::2, 4] = rng.choice([0, 45, 90, 180], PAIRS // 2)
    b = moved(a, a[:, 2] * rng.choice([0, 0.25, 0.5], PAIRS), 0)
    b[:, 2] *= rng.choice([0.5, 0.83, 1], PAIRS)
    return a, b


@kind
def disjoint_or_touching(rng, a):
    along, across = rng.choice([1, 1, 1.001, 2], PAIRS), rng.choice([0, 0.5, 1], PAIRS)
    return a, moved(a, a[:, 2] * along, a[:, 3] * across)


@kind
def vertex_on_edge(rng, a):
    a[:, 3] = a[:, 2]
    turn = rng.uniform(0, np.pi / 2, PAIRS)
    side = a[:, 2] / (np.cos(turn) + np.sin(turn))
    return a, np.column_stack([a[:, :2], side, side, a[:, 4] + np.degrees(turn)])


@kind
def containment(rng, a):
    sides = a[:, 2:4].min(axis=1, keepdims=True) * rng.uniform(0.01, 0.5, (PAIRS, 2))
    return a, np.column_stack([moved(a, 1, -1)[:, :2], sides, rng.uniform(-180, 180, PAIRS)])


@kind
def thin(rng, a):
    a, b = general(rng, a)
    a[:, 3] = 10 ** rng.uniform(-6, -1, PAIRS)
    b[::2] = a[::2] + np.outer(a[::2, 3], [0.2, 0.2, 0, 0.5, 1])
    return a, b


@kind
def tiny(rng, a):
    return scaled(general(rng, a), 10 ** rng.uniform(-12, -2, PAIRS))


@kind
def huge(rng, a):
    return scaled(general(rng, a), 10 ** rng.uniform(3, 12, PAIRS))


@kind
def large_coordinates(rng, a):
    a[:, :2] = rng.uniform(-5e6, 5e6, (PAIRS, 2))
    return general(rng, a)


@kind
def angle_convention(rng, a):
    """Pairs that overlap far more under one direction of turning than under the other."""
    a[:, 2:4] = [100, 8]
    return a, moved(a, rng.uniform(20, 60, PAIRS), 1)


@kind
def angle_range(rng, a):
    a[::2, 4] = rng.choice([-180, 180], PAIRS // 2) + rng.uniform(-1, 1, PAIRS // 2)
    a, b = general(rng, a)
    b[:, 4] += 360 * rng.integers(-100, 100, PAIRS)
    return a, b


@kind
def degenerate(rng, a):
    a, b = general(rng, a)
    a[:, 2:4] *= rng.choice([-1, 0, 1], (PAIRS, 2))
    return a, b


def generate(name):
    rng = np.random.default_rng(list(name.encode()))
    boxes = rng.uniform([0, 0, 10, 10, -180], [600, 600, 120, 120, 180], (PAIRS, 5))
    return [np.float32(side) for side in KINDS[name](rng, boxes)]


def by_shapely(a, b, overlap):
    shapely = pytest.importorskip("shapely")
    a, b = a.astype(np.float64), b.astype(np.float64)
    # Its doubles have the most room near the origin, at a size of about one.
    origin, unit = a[:, None, :2], np.abs(np.hstack([a[:, 2:4], b[:, 2:4]])).max(axis=1)

    def polygons(boxes):
        centred = np.column_stack([boxes[:, :2] - origin[:, 0], boxes[:, 2:]])
        signs = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        corners = [moved(centred, x * boxes[:, 2] / 2, y * boxes[:, 3] / 2) for x, y in signs]
        return shapely.polygons(np.stack(corners, axis=1)[..., :2] / unit[:, None, None])

    real = (a[:, 2:4] > 0).all(axis=1) & (b[:, 2:4] > 0).all(axis=1)
    first, second = polygons(a)[real], polygons(b)[real]
    # Without a grid, its overlay can fail on edges that nearly coincide.
    inter = shapely.area(shapely.intersection(first, second, grid_size=2.0**-50))
    areas = shapely.area([first, second])
    result = np.zeros(len(a))
    result[real] = inter / (areas.min(axis=0) if overlap == "ios" else areas.sum(axis=0) - inter)
    return result


@pytest.mark.parametrize("name", KINDS)
def test_agrees_with_shapely(backend, name):
    a, b = generate(name)
    for overlap in ["iou", "ios"]:
        expected = by_shapely(a, b, overlap)
        for pair in [(a, b), (b, a)]:
            options = {"angle": "ccw_degrees", "overlap": overlap, "aligned": True}
            found = backend.fetch(rifflebox.box_iou(*map(backend.array, pair), **options))
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)
            assert ((found >= 0) & (found <= 1)).all()


@pytest.mark.gpu
@pytest.mark.parametrize("name", KINDS)
def test_the_gpu_gives_the_bits_of_the_cpu(name):
    pair = generate(name)
    for overlap in ["iou", "ios"]:
        options = {"angle": "ccw_degrees", "overlap": overlap}
        found = TORCH_CUDA.fetch(rifflebox.box_iou(*map(TORCH_CUDA.array, pair), **options))
        np.testing.assert_array_equal(found, rifflebox.box_iou(*pair, **options))


def test_every_kind_of_case_is_generated(recorded):
    cases = recorded["rotated_iou"]
    assert {case["kind"] for case in cases} <= KINDS.keys()
