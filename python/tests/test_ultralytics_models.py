"""Ultralytics' own models, built from its YAML files, with its post-processing and with ours."""

import contextlib
import copy
import functools
import math

import numpy as np
import pytest
import torch

import rifflebox as rb
from differentiable import every_device
from rifflebox.compat.ultralytics import switch, switch_back
from tracing import Recorder

SIZE = (128, 160)
CANDIDATES = 120
PICTURES = np.random.default_rng(0).integers(0, 256, (2, *SIZE, 3), np.uint8)
INPUTS = torch.from_numpy(PICTURES).flip(3).permute(0, 3, 1, 2) / 255
TASKS = ["yolo11n", "yolo11n-seg", "yolo11n-pose", "yolo11n-obb"]
RAW = {"encoding": "ltrb", "strides": (8, 16, 32), "logits": True}

pytestmark = pytest.mark.usefixtures("ultralytics")


@functools.cache
@torch.no_grad()
def model_of(name):
    """Random weights, with batch norms that let signals through and scores of which some pass."""
    from ultralytics import YOLO

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = YOLO(f"{name}.yaml")
        network, head = model.model, model.model.model[-1]
        is_end_to_end = hasattr(head, "one2one_cv3")
        branches = head.one2one if is_end_to_end else head.one2many
        for branch in branches["cls_head"]:
            branch[-1].bias.zero_()
    for norm in network.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
    if is_end_to_end:
        network.end2end = True
    network.train()(INPUTS)
    best = raw_output(network.eval())["scores"].amax(1).flatten()
    cut = best.topk(CANDIDATES + 1).values[-2:].mean()
    # Higher scores would round to 1, and the order of equal ones is open.
    scale = 4 / (best.max() - cut)
    for branch in branches["cls_head"]:
        branch[-1].weight *= scale
        branch[-1].bias += math.log(0.25 / 0.75) - scale * cut
    return model


@torch.no_grad()
def raw_output(network):
    raw = network(INPUTS)[1]
    return raw.get("one2one", raw)


@contextlib.contextmanager
def switched():
    """Gives the names of our operators that were called, once it has ended."""
    names = set()
    switch()
    try:
        with Recorder() as recorder:
            yield names
    finally:
        switch_back()
    names.update(operator.__name__.removesuffix(".default") for operator, _ in recorder.calls)


def operators_for(name):
    if name not in TASKS:
        return set()
    return {"detect", "instance_masks"} if "seg" in name else {"detect"}


def assert_same_objects(found, expected):
    """Each is a dictionary of tensors for each image."""
    for ours, theirs in zip(found, expected, strict=True):
        assert all(len(tensor) > 1 for tensor in theirs.values())
        if "masks" in theirs:
            masks, their_masks = ours.pop("masks"), theirs.pop("masks")
            assert (masks.shape, masks.dtype) == (their_masks.shape, their_masks.dtype)
            # The tests of the mask functions show that these are within rounding of the threshold.
            assert (masks != their_masks).sum() < 1e-4 * their_masks.sum()
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@every_device
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in TASKS),
        ("yolo26n", {"nms": False}),
        ("yolo11n-seg", {"retina_masks": True, "agnostic_nms": True}),
        ("yolo11n", {"classes": list(range(5, 80)), "max_det": 9}),
    ],
)
def test_prediction(name, options, device):
    model = copy.deepcopy(model_of(name))

    def predict():
        # Given a device's name, it would set PyTorch's threads and hide the other devices.
        settings = {"imgsz": SIZE, "device": torch.device(device), "verbose": False}
        parts = ("boxes", "obb", "keypoints", "masks")
        return [
            {part: getattr(result, part).data for part in parts if getattr(result, part)}
            for result in model.predict(list(PICTURES), **settings, **options)
        ]

    expected = predict()
    with switched() as called:
        found = predict()
    assert called == operators_for(name)
    assert_same_objects(found, expected)


@every_device
@pytest.mark.parametrize("name", [*TASKS, "yolo26n"])
def test_validation(name, device, tmp_path):
    model = model_of(name)
    network = copy.deepcopy(model.model).to(device)
    with torch.no_grad():
        output = network(INPUTS.to(device))
    # A lower threshold would pass most random scores, and its oriented NMS holds all pairs.
    validator = model.task_map[model.task]["validator"](save_dir=tmp_path, args={"conf": 0.23})
    validator.data = {"val": "", "kpt_shape": [17, 3]}

    def postprocess():
        validator.init_metrics(network)
        return validator.postprocess(output)

    expected = postprocess()
    with switched() as called:
        found = postprocess()
    assert called == operators_for(name)
    assert_same_objects(found, expected)


def levels_of(raw):
    flat = torch.cat([raw[part] for part in ("boxes", "scores", "angle") if part in raw], 1)
    grids = [features.shape[2:] for features in raw["feats"]]
    pieces = flat.split([grid.numel() for grid in grids], 2)
    return [piece.unflatten(2, grid) for piece, grid in zip(pieces, grids, strict=True)]


def assert_same_rows(found, expected):
    for image, rows in enumerate(expected):
        assert found.counts[image] == len(rows) > 1
        boxes, scores, classes = (each[image, : len(rows)].cpu() for each in found[:3])
        ours = torch.column_stack([boxes[:, :4], scores, classes, boxes[:, 4:]])
        torch.testing.assert_close(ours, rows, rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("name", ["yolov8n", "yolo11n", "yolo11n-obb"])
def test_raw_levels_against_its_decoding_and_nms(tensors, name, multi_label):
    from ultralytics.utils.nms import non_max_suppression

    network, rotated = model_of(name).model, "obb" in name
    with torch.no_grad():
        head, raw = network(INPUTS)
    expected = non_max_suppression(head, nc=80, rotated=rotated, multi_label=multi_label)
    options = {"angle": "cw_radians", "overlap": "probiou", "greedy": False} if rotated else {}
    levels = [tensors.adopt(level) for level in levels_of(raw)]
    assert_same_rows(
        rb.detect(levels, **RAW, bins=16, multi_label=multi_label, **options), expected
    )


@pytest.mark.parametrize(("name", "bins"), [("yolov10n", 16), ("yolo26n", 1)])
def test_raw_levels_against_its_end_to_end_rows(tensors, name, bins):
    network = model_of(name).model
    with torch.no_grad():
        expected = [rows[rows[:, 4] > 0.25] for rows in network(INPUTS)[0]]
    levels = [tensors.adopt(level) for level in levels_of(raw_output(network))]
    found = rb.detect(levels, **RAW, bins=bins, multi_label=True, iou_threshold=1)
    assert_same_rows(found, expected)
