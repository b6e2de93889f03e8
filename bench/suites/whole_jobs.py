"""Whole jobs with default settings. The peer is the job as it was before it switched to us."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

import rifflebox
import rifflebox.compat
from rifflebox.compat.ultralytics import switch, switch_back
from rifflebox.compat.ultralytics.nms import first_output

from ..agreement import Agreement, all_of, close_values, similar_indices
from ..case import After, Call, Case, Peer, Unavailable, Workload
from ..devices import Cuda, Device, each_to_numpy, to_numpy
from ..environment import installed
from ..networks import detector_session
from ..targets import Speedup
from ..tensors import Tensors
from . import detect_peers
from .detect import default_head

DETECTORS = {
    "Faster R-CNN (MobileNet)": "fasterrcnn_mobilenet_v3_large_fpn",
    "SSDlite": "ssdlite320_mobilenet_v3_large",
}
# With as much arithmetic as YOLOv8n.
ONNX_LAYERS = 14
ULTRALYTICS_MODELS = {
    "detect": "yolo11n.yaml",
    "segment": "yolo11n-seg.yaml",
    "pose": "yolo11n-pose.yaml",
    "obb": "yolo11n-obb.yaml",
}
ULTRALYTICS_CANDIDATES = 80


def cases(device: Device) -> Iterator[Case]:
    case = partial(Case, target=Speedup(1), least_seconds=1.5)
    for title, name in DETECTORS.items():
        yield case(f"job: torchvision's {title}", prepare=partial(_torchvision, device, name))
    for task in ULTRALYTICS_MODELS:
        yield case(f"job: Ultralytics {task}", prepare=partial(_ultralytics, device, task))
    if not isinstance(device, Cuda):
        yield case("job: an ONNX detector and its post-processing", prepare=_onnx_detector)
    yield case("job: a training step of a point network", prepare=partial(_training, device))


def _torchvision(device: Device, name: str) -> Workload:
    """One picture of 480 x 640, with random weights. Only `batched_nms` is switched."""
    torch, torchvision = Tensors(device).torch, installed("torchvision")
    if not torchvision:
        raise Unavailable("the jobs of torchvision, which is not installed")
    model = getattr(torchvision.models.detection, name)(weights=None, weights_backbone=None)
    model, picture = model.to(device.name), torch.rand(3, 480, 640, device=device.name)
    # Its fresh batch norms would let every signal die out, and so make all scores equal.
    for norm in filter(lambda layer: isinstance(layer, torch.nn.BatchNorm2d), model.modules()):
        norm.momentum = 1.0
    with torch.no_grad():
        model.backbone.train()(model.transform.eval()([picture, picture.flip(0)])[0].tensors)
        if hasattr(model, "roi_heads"):  # Else no proposal would pass the score threshold.
            model.roi_heads.box_predictor.cls_score.bias[1] = 2
    model.eval()
    boxes, original = torchvision.ops.boxes, torchvision.ops.boxes.batched_nms

    def infer(batched_nms: Callable[..., Any]) -> Any:
        boxes.batched_nms = batched_nms
        try:
            with torch.inference_mode():
                return model([picture])[0]["scores"]
        finally:
            boxes.batched_nms = original

    before = Peer("torchvision", lambda: partial(infer, original), _close)
    return Workload(partial(infer, rifflebox.compat.batched_nms), 1, peers=lambda _: [before])


def _close(ours: np.ndarray, theirs: np.ndarray) -> Agreement:
    return close_values(ours, theirs, 1e-3)


class _AlwaysAfter(After):
    """The call that is checked needs `before` too."""

    def __call__(self) -> Any:
        self.before()
        return self.call()


def _ultralytics(device: Device, task: str) -> Workload:
    """Its `predict` of one picture of 640 x 640, from the pixels to its `Results`."""
    ultralytics = installed("ultralytics")
    if not ultralytics:
        raise Unavailable("the jobs of Ultralytics, which is not installed")
    ultralytics.settings.update(sync=False)
    torch = Tensors(device).torch
    picture = np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8)
    model = ultralytics.YOLO(ULTRALYTICS_MODELS[task], task)
    inputs = torch.from_numpy(picture).flip(2).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        _make_it_find_objects(torch, model.model, inputs)
    # Given a device's name, it would set PyTorch's thread count.
    predict = partial(model.predict, picture, device=torch.device(device.name), verbose=False)

    def fetch(results: Any) -> list[np.ndarray]:
        parts = (getattr(results[0], name) for name in ("boxes", "obb", "keypoints", "masks"))
        return [to_numpy(part.data).astype(np.float32) for part in parts if part is not None]

    def check(ours: list[np.ndarray]) -> Agreement:
        """The objects must be exactly those of Ultralytics when its shift rounds nothing."""
        if len(ours[0]) < ULTRALYTICS_CANDIDATES // 4:
            return Agreement(False, f"finds only {len(ours[0])} objects")
        switch_back()
        with _nms_in_f64():
            theirs = fetch(predict())
        return all_of(close_values(*pair, 1e-3, 1e-5) for pair in zip(ours, theirs, strict=True))

    def compare(ours: list[np.ndarray], theirs: list[np.ndarray]) -> Agreement:
        """Ultralytics' shift of the classes rounds the boxes, which can decide an overlap. A few
        of the masks' pixels are within rounding of the threshold."""
        # An object is known by its score, which is the last column but one.
        scores = [parts[0][:, -2].view(np.int32) for parts in (ours, theirs)]
        _, our_rows, their_rows = np.intersect1d(*scores, return_indices=True)
        pairs = zip(ours, theirs, strict=True)
        shared = (close_values(a[our_rows], b[their_rows], 1e-3, 1e-5) for a, b in pairs)
        return all_of([similar_indices(*scores, 0.02), *shared])

    @contextmanager
    def switching_back() -> Iterator[None]:
        try:
            yield
        finally:
            switch_back()

    before = Peer("Ultralytics", lambda: _AlwaysAfter(switch_back, predict), compare)
    return Workload(
        _AlwaysAfter(switch, predict),
        1,
        check=check,
        peers=lambda _: [before],
        fetch=fetch,
        surroundings=switching_back,
    )


def _nms_in_f64() -> Any:
    module = installed("ultralytics.utils.nms")
    nms = module.non_max_suppression

    def widened(prediction: Any, *arguments: Any, **options: Any) -> list[Any]:
        found = nms(first_output(prediction).double(), *arguments, **options)
        return [rows.float() for rows in found]

    return mock.patch.object(module, "non_max_suppression", widened)


def _make_it_find_objects(torch: Any, network: Any, inputs: Any) -> None:
    """Lets signals through the batch norms, then moves the class logits so that a few pass."""
    for norm in filter(lambda layer: isinstance(layer, torch.nn.BatchNorm2d), network.modules()):
        norm.momentum = 1.0
    last_layers = [branch[-1] for branch in network.model[-1].cv3]
    for layer in last_layers:
        layer.bias.zero_()
    network.train()(inputs)
    best_logits = network.eval()(inputs)[1]["scores"][0].amax(0)
    cut = best_logits.topk(ULTRALYTICS_CANDIDATES + 1).values[-2:].mean()
    # Higher scores would round to 1, and the order of equal ones is open.
    scale = 4 / (best_logits.max() - cut)
    for layer in last_layers:
        layer.weight *= scale
        layer.bias += torch.tensor(0.25).logit() - scale * cut


def _onnx_detector() -> Workload:
    run = detector_session(default_head(1), ONNX_LAYERS)
    chains = list(detect_peers.numpy_chains(run))
    return Workload(lambda: rifflebox.detect(run()), 1, peers=lambda _: chains, fetch=each_to_numpy)


def _training(device: Device) -> Workload:
    """Two edge convolutions, as in DGCNN (Wang et al., 2019), on 8 clouds of 512 points."""
    torch = Tensors(device).torch
    theirs = SimpleNamespace(
        topk=torch.topk,
        take=lambda x, rows: x[rows],
        concat=torch.cat,
        max=torch.max,
    )
    steps = [_training_step(torch, device, operators) for operators in (rifflebox, theirs)]
    before = Peer("torch", lambda: steps[1], _close)
    return Workload(steps[0], 1, peers=lambda _: [before], fetch=to_numpy)


def _training_step(torch: Any, device: Device, operators: Any) -> Call:
    clouds, points, neighbours = 8, 512, 16
    torch.manual_seed(0)
    sizes = [(2 * 3, 64), (2 * 64, 64), (64, 10)]
    layers = torch.nn.ModuleList([torch.nn.Linear(*size) for size in sizes]).to(device.name)
    inputs = torch.randn(clouds, points, 3).to(device.name)
    labels = torch.arange(clouds, device=device.name)
    optimizer = torch.optim.SGD(layers.parameters(), lr=1e-3)

    def step() -> Any:
        x = inputs
        for layer in layers[:-1]:
            with torch.no_grad():
                nearness = 2 * x @ x.mT - x.square().sum(2)[:, None]
                rows = operators.topk(nearness, neighbours)[1] + points * labels[:, None, None]
            near, own = operators.take(x.flatten(0, 1), rows), x[:, :, None]
            edges = operators.concat([near - own, own.expand_as(near)], 3)
            x = operators.max(layer(edges), 2)[0].relu()
        loss = torch.nn.functional.cross_entropy(layers[-1](operators.max(x, 1)[0]), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step
