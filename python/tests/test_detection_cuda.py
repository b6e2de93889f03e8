"""The operators that finish a detector's work, and a GPU's streams, graphs and memory."""

from functools import partial

import numpy as np
import pytest
import torch

import rifflebox
from backends import CUPY
from gpu import arriving_late, scratch_bytes
from heads import make_head
from raw_heads import LTRB, make_levels
from reference import assert_same_arrays, batch, quad_scene, scene
from segments import segments

pytestmark = pytest.mark.gpu


def fading_head(seed, anchors=300, **channels):
    """Each seed has another number of candidates, so a replay must clear what the last one left."""
    head = make_head(3, anchors, seed=seed, **channels)
    head[:, 4:9] *= [1, 0.3, 0.8][seed]
    return [head]


def fading_levels(seed):
    levels = make_levels(3, seed=seed)
    for level in levels:
        level[:, -5:] -= [0, 3, 1][seed]
    return levels


def fading_batch(seed, count=300, make_scene=scene):
    boxes, scores = batch(3, count, make_scene, seed=seed)
    return [boxes, scores * np.float32([1, 0.3, 0.8][seed])]


padded = partial(rifflebox.nms_padded, iou_threshold=0.5, max_output=200, score_threshold=0.25)

# Each is a function, and what makes its arrays from a seed.
CAPTURABLE = {
    "detect": (rifflebox.detect, fading_head),
    "unchecked detect": (partial(rifflebox.detect, check=False), fading_head),
    "detect-crowded": (
        partial(rifflebox.detect, multi_label=True, max_candidates=5000),
        partial(fading_head, anchors=8400),
    ),
    "detect-rotated": (
        partial(rifflebox.detect, angle="cw_radians"),
        partial(fading_head, angle="cw_radians"),
    ),
    "detect-levels": (
        lambda *levels: rifflebox.detect(
            levels, **LTRB, score_threshold=[0.1, 0.5, 0.25, 0.9, 0.3], classes=[0, 1, 2, 4]
        ),
        fading_levels,
    ),
    "detect-validation": (
        lambda *levels: rifflebox.detect(
            levels, **LTRB, score_threshold=[0.01, 0.5, 0.02, 0.9, 0.001], multi_label=True
        ),
        fading_levels,
    ),
    "detect-probiou": (
        partial(rifflebox.detect, angle="cw_radians", overlap="probiou", greedy=False),
        partial(fading_head, angle="cw_radians"),
    ),
    "nms_padded": (padded, fading_batch),
    "nms_padded-crowded": (padded, partial(fading_batch, count=20_000)),
    "nms_padded-quads": (padded, partial(fading_batch, make_scene=quad_scene)),
    "instance_masks": (
        lambda *arrays: [rifflebox.instance_masks(*arrays, (80, 96))],
        lambda seed: segments(seed=seed),
    ),
}
WAIT = {
    "instance_crops": (
        partial(rifflebox.instance_crops, size=(80, 96)),
        lambda seed: segments(seed=seed),
    ),
    "merge_boxes": (rifflebox.merge_boxes, partial(scene, 300)),
    "soft_nms": (rifflebox.soft_nms, partial(scene, 300)),
}


@pytest.mark.parametrize("name", CAPTURABLE | WAIT)
def test_calls_run_on_the_current_stream(cuda, name):
    function, make = (CAPTURABLE | WAIT)[name]
    values = make(2)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        # Loading a kernel, or the allocator's first block, may wait for the whole GPU.
        function(*map(cuda.array, make(0)))
        function(*arriving_late(cuda, *values))
        results = function(*arriving_late(cuda, *values))
        assert name in WAIT or name.startswith("detect") or not stream.query()
        assert_same_arrays(map(cuda.fetch, results), function(*values))


@pytest.mark.parametrize("name", CAPTURABLE)
def test_capture_and_replay(cuda, name):
    function, make = CAPTURABLE[name]
    arrays = [cuda.array(values) for values in make(1)]
    function(*arrays)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = function(*arrays)
    for seed in [0, 1, 2]:
        values = make(seed)
        for array, new in zip(arrays, values, strict=True):
            array.copy_(cuda.array(new))
        graph.replay()
        assert_same_arrays(map(cuda.fetch, results), function(*values))


@pytest.mark.parametrize("name", ["detect", "detect-levels", "nms_padded", "instance_masks"])
def test_capture_and_replay_in_cupy(name):
    function, make = CAPTURABLE[name]
    with CUPY.cupy.cuda.Stream(non_blocking=True) as stream:
        arrays = [CUPY.array(values) for values in make(1)]
        function(*arrays)
        stream.begin_capture()
        results = function(*arrays)
        graph = stream.end_capture()
        for seed in [0, 1]:
            values = make(seed)
            for array, new in zip(arrays, values, strict=True):
                array.set(new)
            graph.launch(stream)
            assert_same_arrays(map(CUPY.fetch, results), function(*values))


@pytest.mark.parametrize("name", WAIT)
def test_a_call_that_waits_refuses_capture_and_leaves_it_intact(cuda, name):
    function, make = WAIT[name]
    *others, last = map(cuda.array, make(0))
    function(*others, last)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy = last * 1
        with pytest.raises(RuntimeError, match=f"^{name}: .*cannot be captured"):
            function(*others, last)
    graph.replay()
    assert_same_arrays(map(cuda.fetch, function(*others, copy)), function(*make(0)))


def test_nms_names_what_can_be_captured(cuda):
    boxes = cuda.array(scene(300)[0])
    rifflebox.nms(boxes, None)
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        boxes.mul_(1)
        with pytest.raises(RuntimeError, match=r"^nms: .*nms_padded"):
            rifflebox.nms(boxes, None)


@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
def test_detect_makes_no_copy_of_a_strided_head(cuda, layout):
    head = cuda.array(make_head(1, 8401, 80)).repeat(8, 1, 1)[..., 1:]
    head = head.swapaxes(1, 2) if layout == "channels_last" else head
    scratch = scratch_bytes(lambda: rifflebox.detect(head, layout=layout))
    assert 0 < scratch < head.numel() * head.element_size()
