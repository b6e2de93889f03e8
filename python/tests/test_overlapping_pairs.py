"""`overlapping_pairs`, against the matrix and against shapely's tree."""

import numpy as np
import pytest
import torch

import rifflebox as rb
from backends import on_host
from reference import assert_same_arrays, cuboid_scene, quad_scene, scene

BOXES = scene(300)[0]


def entries(matrix, threshold=0.0):
    rows, columns = np.nonzero(matrix > matrix.dtype.type(threshold))
    return rows, columns, matrix[rows, columns]


@pytest.mark.parametrize(
    ("boxes", "options"),
    [
        (BOXES, {}),
        (BOXES.astype(np.int32), {"overlap": "iof", "legacy_plus_one": True}),
        (scene(300, rotated=True)[0], {"angle": "cw_degrees", "overlap": "ios"}),
        (quad_scene(300)[0].reshape(-1, 4, 2), {}),
        (cuboid_scene(300)[0], {}),
    ],
    ids=["upright", "integers", "rotated", "quads", "3d"],
)
def test_they_are_the_entries_of_the_matrix(backend, boxes, options):
    a, b = boxes[:130], boxes[130:]
    found = rb.overlapping_pairs(backend.array(a), backend.array(b), 0.3, **options)
    assert len(found[0]) > 100
    assert_same_arrays(map(backend.fetch, found), entries(rb.box_iou(a, b, **options), 0.3))


def test_shapelys_tree_finds_the_same(backend):
    shapely = pytest.importorskip("shapely")
    a, b = scene(1000, 1)[0], scene(800, 2)[0]
    of_a, of_b = shapely.box(*a.T), shapely.box(*b.T)
    expected = shapely.STRtree(of_b).query(of_a)
    expected = expected[:, ~shapely.touches(of_a[expected[0]], of_b[expected[1]])]
    found = rb.overlapping_pairs(backend.array(a), backend.array(b))[:2]
    assert_same_arrays(map(on_host, found), expected[:, np.lexsort(expected[::-1])])


def test_a_name_means_one_group_on_both_sides():
    names_a, names_b = ["cat", "dog", "owl"] * 100, np.array(["owl", "elk", "cat"] * 100)
    expected = entries(rb.box_iou(BOXES, BOXES) * (np.array(names_a)[:, None] == names_b))
    for boxes in [BOXES, torch.from_numpy(BOXES)]:
        found = rb.overlapping_pairs(boxes, boxes, groups_a=names_a, groups_b=names_b)
        assert_same_arrays(map(on_host, found), expected)
    with pytest.raises(
        TypeError, match="groups_a holds strings or objects, but groups_b holds num"
    ):
        rb.overlapping_pairs(BOXES, BOXES, groups_a=names_a, groups_b=[0] * 300)
    with pytest.raises(ValueError, match=r"^overlapping_pairs: groups_b is given, but groups_a is"):
        rb.overlapping_pairs(BOXES, BOXES, groups_b=names_b)


def test_a_list_of_boxes_takes_the_other_dtype_but_groups_keep_theirs(backend):
    a, labels = backend.array([[0, 0, 4, 4]] * 2, "float16"), [2**40, 2**40 + 1]
    found = rb.overlapping_pairs(a, [[0, 0, 4, 2]], groups_a=labels, groups_b=labels[1:])
    assert_same_arrays(map(on_host, found), [np.int64([1]), np.int64([0]), np.float32([0.5])])
    assert [len(each) for each in rb.overlapping_pairs([], a)] == [0, 0, 0]


def test_too_many_pairs_are_refused_before_they_are_all_counted(run_python):
    code = """
        import resource, numpy as np, rifflebox as rb
        boxes = np.tile(np.float32([0, 0, 9, 9]), (200_000, 1))
        rb.overlapping_pairs(boxes[:999], boxes[:999])
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
        try:
            rb.overlapping_pairs(boxes, boxes)
        except MemoryError as error:
            print(error)
    """
    words = run_python(code).split()
    assert words[:3] == ["overlapping_pairs:", "at", "least"]
    assert int(words[3]) < 10**9


@pytest.mark.gpu
def test_too_many_pairs_for_a_gpu():
    boxes = torch.tensor([0.0, 0, 9, 9], device="cuda").expand(400_000, 4)
    with pytest.raises(MemoryError, match=r"^overlapping_pairs: at least \d+ pairs overlap"):
        rb.overlapping_pairs(boxes, boxes)
