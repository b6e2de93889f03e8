"""`process_mask` and `process_mask_native`, against Ultralytics' own where it is installed."""

import importlib
import inspect

import numpy as np
import pytest
import torch

import rifflebox as rb
from backends import TORCH_CPU
from rifflebox.compat import ultralytics as ours
from segments import segments

INPUT = (128, 160)
PROTOTYPES = (8, 32, 40)


@pytest.fixture(scope="module")
def theirs(ultralytics):
    return importlib.import_module("ultralytics.utils.ops")


def assert_same_masks(name, theirs, tensors, values, *options):
    """Theirs bound ours, once every logit is moved a little either way by one more prototype."""
    prototypes, weights, boxes = map(tensors.array, values)
    found = getattr(ours, name)(prototypes, weights, boxes, *options)
    prototypes = torch.cat([prototypes.float(), torch.ones_like(prototypes[:1])])
    fewest, most = (
        getattr(theirs, name)(
            prototypes, torch.nn.functional.pad(weights, (0, 1), value=shift), boxes, *options
        )
        for shift in (-2e-4, 2e-4)
    )
    assert (found.dtype, found.shape, found.device) == (most.dtype, most.shape, most.device)
    assert ((fewest <= found) & (found <= most)).all()
    assert (fewest != most).sum() <= 0.002 * most.sum() + 2


@pytest.mark.parametrize("name", ["process_mask", "process_mask_native"])
def test_signatures(theirs, name):
    def parameters(module):
        listed = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in listed]

    assert parameters(ours) == parameters(theirs)


@pytest.mark.parametrize("count", [0, 12])
@pytest.mark.parametrize("upsample", [False, True])
@pytest.mark.parametrize("shape", [INPUT, (100, 150)])
def test_process_mask(theirs, tensors, shape, upsample, count):
    values = segments(count, PROTOTYPES, shape)
    assert_same_masks("process_mask", theirs, tensors, values, shape, upsample)


@pytest.mark.parametrize("count", [0, 3, 12])
def test_process_mask_native(theirs, tensors, count):
    """The padding ends between cells, in their middle or elsewhere, at every kind of scale."""
    shapes = [INPUT, (96, 160), (124, 160), (107, 160), (128, 85), (62, 80), (31, 40), (1, 900)]
    for shape in shapes + np.random.default_rng(0).integers(10, 400, (25, 2)).tolist():
        values = segments(count, PROTOTYPES, shape)
        assert_same_masks("process_mask_native", theirs, tensors, values, shape)


def test_half_prototypes_and_a_nan_weight(theirs, tensors):
    prototypes, weights, boxes = segments(3, PROTOTYPES, (214, 320))
    weights[1, 0] = np.nan
    values = [prototypes.astype("float16"), weights, boxes]
    assert_same_masks("process_mask_native", theirs, tensors, values, (214, 320))


def test_a_model(theirs):
    """It is untrained and finds nothing, so only the prototypes are its own."""
    from ultralytics.nn.tasks import SegmentationModel

    torch.manual_seed(0)
    model = SegmentationModel("yolo11n-seg.yaml", verbose=False).train()
    with torch.no_grad():
        prototypes = model(torch.rand(2, 3, *INPUT))["proto"][0].numpy()
    for name, shape, options in [
        ("process_mask", INPUT, [True]),
        ("process_mask_native", (333, 500), []),
    ]:
        values = [prototypes, *segments(12, prototypes.shape, shape)[1:]]
        assert_same_masks(name, theirs, TORCH_CPU, values, shape, *options)


def test_they_are_instance_masks_of_the_picture(tensors):
    """This needs no Ultralytics."""
    prototypes, weights, boxes = arrays = [*map(tensors.array, segments(5, PROTOTYPES, INPUT))]
    for found, expected in [
        (ours.process_mask(*arrays, INPUT, True), (prototypes, weights, boxes, INPUT)),
        (ours.process_mask(*arrays, INPUT), (prototypes, weights, boxes / 4, (32, 40))),
        (ours.process_mask_native(*arrays, (48, 80)), (prototypes[:, 4:28], *arrays[1:], (48, 80))),
    ]:
        assert found.dtype == torch.uint8
        assert torch.equal(found.bool(), rb.instance_masks(*expected))


@pytest.mark.parametrize("function", [ours.process_mask, ours.process_mask_native])
def test_errors(function):
    prototypes, *others = map(torch.from_numpy, segments())
    with pytest.raises(TypeError, match=f"{function.__name__}: protos is ndarray"):
        function(prototypes.numpy(), *others, INPUT)
    with pytest.raises(
        ValueError, match=rf"{function.__name__}: protos has shape \[1, 8, 20, 24\]"
    ):
        function(prototypes[None], *others, INPUT)
