"""`instance_masks` and `instance_crops`, against PyTorch's interpolation."""

import re
import sys

import numpy as np
import pytest
import torch

import rifflebox as rb
from backends import FLOATS, on_host, with_all_libraries
from gpu import scratch_bytes
from segments import assert_masks_are_right, framed, segments

SIZE = (80, 96)
both = pytest.mark.parametrize("function", [rb.instance_masks, rb.instance_crops])


def checked_masks(arrays, size, **options):
    """The masks, once the crops are known to hold the same pixels."""
    masks = on_host(rb.instance_masks(*arrays, size, **options))
    crops = [on_host(each) for each in rb.instance_crops(*arrays, size, **options)]
    assert [each.dtype for each in crops] == ["bool", "int64", "int64"]
    np.testing.assert_array_equal(framed(*crops, size), masks, strict=True)
    return masks


@with_all_libraries
@pytest.mark.parametrize("size", [SIZE, (67, 301), (20, 24), (7, 9), (1, 1)])
def test_any_scale(backend, size):
    values = segments(size=size)
    assert_masks_are_right(checked_masks([*map(backend.array, values)], size), *values)


@pytest.mark.parametrize("region", [(0, 3, 24, 17), (2.25, 0.5, 21.5, 19.75), (-3, -2, 30, 21)])
def test_region_and_threshold(backend, region):
    values, options = segments(), {"region": region, "threshold": 0.8}
    masks = checked_masks([*map(backend.array, values)], SIZE, **options)
    assert_masks_are_right(masks, *values, **options)


@pytest.mark.parametrize("dtype", [*FLOATS, "int8"])
def test_dtypes_may_differ(backend, dtype):
    prototypes, weights, boxes = segments()
    prototypes, boxes = (prototypes * 20).round().clip(-100, 100), boxes.astype("int32")
    arrays = [backend.array(prototypes, dtype), backend.array(weights), backend.array(boxes)]
    assert_masks_are_right(checked_masks(arrays, SIZE), prototypes, weights, boxes)


def test_channels_last_and_columns_of_one_table(tensors):
    prototypes, weights, boxes = segments()
    table = tensors.array(np.hstack([boxes, weights]))
    last = tensors.array(prototypes.transpose(1, 2, 0).copy())
    masks = checked_masks([last.permute(2, 0, 1), table[:, 4:], table[:, :4]], SIZE)
    np.testing.assert_array_equal(masks, rb.instance_masks(prototypes, weights, boxes, SIZE))


def test_bad_boxes_are_empty(backend):
    boxes = [[np.nan, 0, 9, 9], [9, 0, 2, 9], [9, 9, 2, 2], [-9, -9, 0, 0], [-np.inf, 1, np.inf, 2]]
    arrays = [backend.array(each) for each in (np.ones((1, 2, 2)), np.ones((5, 1)), boxes)]
    assert checked_masks(arrays, (6, 7)).sum((1, 2)).tolist() == [0, 0, 0, 0, 7]
    windows = on_host(rb.instance_crops(*arrays, (6, 7))[1])
    assert windows.tolist() == [[0, 0, 0, 0]] * 4 + [[0, 1, 7, 2]]


@with_all_libraries
def test_no_objects(backend):
    prototypes, *others = map(backend.array, segments(0))
    assert checked_masks([prototypes, *others], SIZE).shape == (0, *SIZE)
    assert checked_masks([prototypes, [], []], SIZE).shape == (0, *SIZE)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
def test_crops_need_only_the_memory_of_their_boxes(run_python):
    code = """
        import resource
        import numpy as np, rifflebox as rb

        rb.set_num_threads(1)
        corners = np.random.default_rng(0).uniform(0, 2900, (300, 2))
        arrays = np.ones((32, 120, 160), "f"), np.ones((300, 32)), np.c_[corners, corners + 100]
        held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + (16 << 20), -1))
        print(np.count_nonzero(rb.instance_crops(*arrays, (3000, 4000))[0]))
        try:
            rb.instance_masks(*arrays, (3000, 4000))
        except MemoryError as error:
            print(error)
    """
    pixels, refusal = run_python(code).splitlines()
    assert int(pixels) == 300 * 100 * 100
    assert refusal.startswith("instance_masks: cannot allocate [300, 3000, 4000] of bool")


@both
def test_a_gpu_needs_no_scratch(cuda, function):
    arrays = [*map(cuda.array, segments())]

    def call():
        results = function(*arrays, SIZE)
        return results if isinstance(results, tuple) else [results]

    assert scratch_bytes(call) == 0


def test_inputs_may_need_a_gradient(tensors):
    values = segments()
    masks = rb.instance_masks(*[tensors.array(each).requires_grad_() for each in values], SIZE)
    assert not masks.requires_grad
    np.testing.assert_array_equal(on_host(masks), rb.instance_masks(*values, SIZE))


def test_vmap_takes_a_batch():
    images = [[*map(torch.from_numpy, segments(seed=seed))] for seed in range(3)]
    batch = map(torch.stack, zip(*images, strict=True))
    found = torch.vmap(lambda *arrays: rb.instance_masks(*arrays, SIZE))(*batch)
    assert torch.equal(found, torch.stack([rb.instance_masks(*each, SIZE) for each in images]))


@both
@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"prototypes": np.ones((1, 8, 2, 2))}, ValueError, "prototypes has shape [1, 8, 2, 2]"),
        ({"prototypes": np.ones((8, 2, 2), bool)}, TypeError, "prototypes is bool"),
        (
            {"weights": np.ones((8, 12))},
            ValueError,
            "weights has shape [8, 12], but must be [12, 8]",
        ),
        ({"boxes": np.ones((12, 6))}, ValueError, "boxes has shape [12, 6], but must be [N, 4]"),
        ({"size": 640}, TypeError, "size has type int"),
        ({"size": (480, 640, 3)}, ValueError, "size is [480, 640, 3], but must be (height, width)"),
        ({"size": (480, -1)}, ValueError, "size[1] is -1"),
        ({"size": (480.5, 640)}, TypeError, "size[0] has type float"),
        ({"region": 3.0}, TypeError, "region has type float"),
        ({"region": (0, 0, 4)}, ValueError, "region is [0.0, 0.0, 4.0], but must be (x1, y1,"),
        ({"region": (0, "0", 4, 4)}, TypeError, "region[1] has type str"),
        ({"region": (4, 0, 0, 4)}, ValueError, "region is [4.0, 0.0, 0.0, 4.0], but must be fin"),
        ({"threshold": np.nan}, ValueError, "threshold is NaN"),
    ],
)
def test_errors(backend, function, change, kind, message):
    arguments = dict(zip(["prototypes", "weights", "boxes"], segments(), strict=True), size=SIZE)
    with pytest.raises(kind, match=re.escape(f"{function.__name__}: {message}")):
        backend.call(function, arguments | change)
