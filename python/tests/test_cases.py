"""Cases from public bug reports, and the output of real detectors."""

import numpy as np
import pytest

import rifflebox


def test_nms_cases(backend, recorded):
    cases = recorded["nms"]

    def solve(case):
        kept = rifflebox.nms(
            backend.array(np.reshape(case["boxes"], (-1, 4)), case["dtype"]),
            backend.array(case["scores"], case["dtype"]),
            case["iou_threshold"],
            groups=backend.array(case["groups"], "int64") if "groups" in case else None,
            legacy_plus_one=case["legacy_plus_one"],
        )
        return backend.fetch(kept).tolist()

    assert cases
    assert [case["name"] for case in cases if solve(case) != case["keep"]] == []


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_rotated_iou_cases(backend, recorded, order, dtype):
    cases = recorded["rotated_iou"]
    a, b = (backend.array([case[side] for case in cases], dtype) for side in order)
    aligned = backend.fetch(rifflebox.box_iou(a, b, angle="ccw_degrees", aligned=True))
    pairs = backend.fetch(rifflebox.box_iou(a, b, angle="ccw_degrees"))

    errors = {
        case["name"]: abs(iou - case["iou"]) for case, iou in zip(cases, aligned, strict=True)
    }
    assert [name for name, error in errors.items() if not error <= 1e-6] == []
    np.testing.assert_array_equal(pairs.diagonal(), aligned)
    assert ((pairs >= 0) & (pairs <= 1)).all()


@pytest.mark.parametrize(
    ("name", "by_class", "options", "count"),
    [
        ("faces_299", False, {}, 107),
        ("faces_11137", False, {}, 2494),
        ("deep_field_69846", False, {}, 20896),
        ("rotated_faces_10286", False, {"angle": "cw_radians"}, 1242),
        ("page_30000", False, {}, 2491),
        ("page_30000", True, {}, 8990),
        ("tiled_vehicles_1600", False, {}, 907),
        ("tiled_vehicles_1600", True, {}, 1002),
        ("tiled_vehicles_1600", True, {"score_threshold": 0.3}, 119),
        ("tiled_vehicles_1600", True, {"score_threshold": 0.3, "overlap": "ios"}, 82),
    ],
)
def test_real_candidates(backend, shared, name, by_class, options, count):
    with np.load(shared / f"data/candidates/{name}.npz") as data:
        boxes, scores, classes = data["boxes"], data["scores"], data["classes"]

    def solve(convert):
        groups = convert(classes) if by_class else None
        return rifflebox.nms(convert(boxes), convert(scores), groups=groups, **options)

    kept = backend.fetch(solve(backend.array))
    assert len(kept) == count
    np.testing.assert_array_equal(kept, solve(np.asarray))
