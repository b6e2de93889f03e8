"""`detect` of a YOLOv8's undecoded levels and in validation, and the NMS of oriented YOLO."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from .. import scenes
from ..agreement import Agreement, all_of, all_same_bits_as_cpu, same_bits_as_cpu, similar_indices
from ..case import Call, Case, Peer, Workload
from ..devices import Cpu, Cuda, Device, each_to_numpy
from ..environment import installed
from ..targets import Growth, H100Time
from .detect import ANCHORS, CLASSES
from .detect_peers import MAX_OUTPUT
from .nms import SPOT_CHECKED_BOXES, scratch_limit_bytes
from .nms_peers import THRESHOLD

STRIDES = (8, 16, 32)
BINS = 16
RAW = {"encoding": "ltrb", "strides": STRIDES, "bins": BINS, "logits": True}
# It spans logits from -22 to 9.
INT8_SCALE, INT8_ZERO_POINT = 0.125, 52
# Ultralytics' NMS holds several matrices of all pairs.
MOST_BOXES_FOR_ULTRALYTICS = 1_000


@dataclass(frozen=True)
class Settings:
    score_threshold: float
    iou_threshold: float
    multi_label: bool


PREDICTION = Settings(0.25, 0.45, multi_label=False)
VALIDATION = Settings(0.001, 0.7, multi_label=True)


def cases(device: Device) -> Iterator[Case]:
    for images, batch in [(1, "1 image"), (32, "32 images")]:
        raw = partial(_raw, device, images)
        yield Case(f"detect raw {batch}", Growth(1.3, "decoded"), partial(raw, PREDICTION))
        yield Case(f"detect raw {batch}, int8", Growth(1, "f32"), partial(_int8, device, images))
        if isinstance(device, Cuda):
            target = H100Time(190) if images == 32 else None
        else:
            target = Growth(2.5, "the defaults")
        yield Case(f"detect validation {batch}, decoded", target, partial(_decoded, device, images))
        yield Case(f"detect validation {batch}, raw", None, partial(raw, VALIDATION))
    for kind, count in [("dense", 1_000), ("dense", 10_000), ("tiles", 100_000)]:
        for greedy in (True, False):
            name = f"nms probiou {kind} {count:,}" + ("" if greedy else ", not greedy")
            yield Case(name, Growth(1.5, "rotated"), partial(_probiou, device, kind, count, greedy))


def _raw(device: Device, images: int, settings: Settings) -> Workload:
    values = scenes.levels(images)
    levels, head = [device.put(level) for level in values], _decode_in_numpy(values)
    call = partial(rifflebox.detect, **vars(settings))
    if isinstance(device, Cuda):
        check = partial(all_same_bits_as_cpu, partial(call, values, **RAW))
    else:
        check = partial(_compare_with_detections, call(head))
    return Workload(
        ours=partial(call, levels, **RAW),
        items=images * ANCHORS,
        check=check,
        peers=lambda _: _peers(device, levels, settings),
        baseline=partial(call, device.put(head)),
        fetch=each_to_numpy,
    )


def _int8(device: Device, images: int) -> Workload:
    """The f32 levels are rounded alike, so that both calls have the same candidates."""
    steps = [np.rint(level / INT8_SCALE) + INT8_ZERO_POINT for level in scenes.levels(images)]
    integers = [level.clip(-128, 127).astype(np.int8) for level in steps]
    floats = [(level.astype(np.float32) - INT8_ZERO_POINT) * INT8_SCALE for level in integers]
    call = partial(rifflebox.detect, **RAW)
    quantized = partial(call, quantization=(INT8_SCALE, INT8_ZERO_POINT))
    return Workload(
        ours=partial(quantized, [device.put(level) for level in integers]),
        items=images * ANCHORS,
        check=partial(all_same_bits_as_cpu, partial(call, floats)),
        baseline=partial(call, [device.put(level) for level in floats]),
        fetch=each_to_numpy,
    )


def _decoded(device: Device, images: int) -> Workload:
    values = _decode_in_numpy(scenes.levels(images))
    head, call = device.put(values), partial(rifflebox.detect, **vars(VALIDATION))
    on_gpu = isinstance(device, Cuda)
    return Workload(
        ours=partial(call, head),
        items=images * ANCHORS,
        check=partial(all_same_bits_as_cpu, partial(call, values)) if on_gpu else None,
        peers=lambda _: _peers(device, head, VALIDATION),
        baseline=partial(rifflebox.detect, head),
        fetch=each_to_numpy,
    )


def _anchor_points(levels: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """``[2, anchors]`` of x and y in cells, and each anchor's stride."""
    grids = [np.indices(level.shape[2:], np.float32)[::-1].reshape(2, -1) for level in levels]
    return np.hstack(grids) + 0.5, np.repeat(np.float32(STRIDES), [g.shape[1] for g in grids])


def _decode_in_numpy(levels: list[np.ndarray]) -> np.ndarray:
    points, strides = _anchor_points(levels)
    flat = np.concatenate([level.reshape(*level.shape[:2], -1) for level in levels], 2)
    weights = np.exp(flat[:, : 4 * BINS]).reshape(len(flat), 4, BINS, -1)
    before, after = np.split(np.arange(BINS, dtype=np.float32) @ weights / weights.sum(2), 2, 1)
    boxes = np.hstack([points + (after - before) / 2, before + after]) * strides
    return np.hstack([boxes, 1 / (1 + np.exp(-flat[:, 4 * BINS :]))])


def _peers(device: Device, head: Any, settings: Settings) -> Iterator[Peer]:
    """Each takes levels or a decoded head, and returns the kept anchors of each image."""
    yield Peer("torchvision", partial(_torch_chain, head, settings), _compare)
    if isinstance(device, Cpu):
        yield Peer("Ultralytics", partial(_ultralytics_chain, head, settings), _compare)


def _compare(ours: list[np.ndarray], theirs: list[np.ndarray]) -> Agreement:
    """Others round differently at the thresholds."""
    *_, anchors, counts = ours
    return all_of(
        similar_indices(row[:count], kept, allowed_share=0.01)
        for row, count, kept in zip(anchors, counts, theirs, strict=True)
    )


def _compare_with_detections(expected: Any, ours: list[np.ndarray]) -> Agreement:
    return _compare(ours, [row[row >= 0] for row in expected.anchors])


def _torch_chain(head: Any, settings: Settings) -> Call:
    torch, batched_nms = installed("torch"), installed("torchvision").ops.batched_nms
    decode = _torch_decoder(head) if isinstance(head, list) else partial(torch.as_tensor, head)

    def of_image(image: Any, is_candidate: Any) -> Any:
        anchors = is_candidate.nonzero()[:, 0]
        rows = image.T[anchors]
        if settings.multi_label:
            places, classes = (rows[:, 4:] > settings.score_threshold).nonzero().T
            anchors, boxes, scores = anchors[places], rows[places, :4], rows[places, 4 + classes]
        else:
            boxes, (scores, classes) = rows[:, :4], rows[:, 4:].max(1)
        centres, halves = boxes[:, :2], boxes[:, 2:] / 2
        corners = torch.cat([centres - halves, centres + halves], 1)
        return anchors[batched_nms(corners, scores, classes, settings.iou_threshold)[:MAX_OUTPUT]]

    def call() -> list[Any]:
        decoded = decode()
        return list(map(of_image, decoded, decoded[:, 4:].amax(1) > settings.score_threshold))

    return call


def _torch_decoder(levels: list[Any]) -> Call:
    torch = installed("torch")
    levels = [torch.as_tensor(level) for level in levels]
    constants = *_anchor_points(levels), np.arange(BINS, dtype=np.float32)
    points, strides, bins = (torch.from_numpy(each).to(levels[0].device) for each in constants)

    def decode() -> Any:
        flat = torch.cat([level.flatten(2) for level in levels], 2)
        weights = flat[:, : 4 * BINS].unflatten(1, (4, BINS)).softmax(2)
        before, after = (bins @ weights).chunk(2, 1)
        centres, sizes = (points + (after - before) / 2) * strides, (before + after) * strides
        return torch.cat([centres, sizes, flat[:, 4 * BINS :].sigmoid()], 1)

    return decode


def _ultralytics_chain(head: Any, settings: Settings) -> Call:
    torch = installed("torch")
    installed("torchvision")  # Ultralytics uses its NMS only if it has been imported.
    is_raw = isinstance(head, list)
    decode = _ultralytics_decoder(head) if is_raw else partial(torch.as_tensor, head)
    nms = partial(
        installed("ultralytics.utils.nms").non_max_suppression,
        conf_thres=settings.score_threshold,
        iou_thres=settings.iou_threshold,
        multi_label=settings.multi_label,
        max_time_img=float("inf"),
        return_idxs=True,
    )
    return lambda: nms(decode())[1]


def _ultralytics_decoder(levels: list[np.ndarray]) -> Call:
    torch = installed("torch")
    tensors = [torch.from_numpy(level) for level in levels]
    layer = installed("ultralytics.nn.modules").Detect(CLASSES, BINS, ch=[16] * len(levels))
    layer.stride = torch.tensor(STRIDES, dtype=torch.float32)

    def decode() -> Any:
        flat = torch.cat([level.flatten(2) for level in tensors], 2)
        boxes, scores = flat.split([4 * BINS, CLASSES], 1)
        return layer._inference({"boxes": boxes, "scores": scores, "feats": tensors})

    return decode


def _probiou(device: Device, kind: str, count: int, greedy: bool) -> Workload:
    scene = getattr(scenes, kind)(count, rotated=True)
    arrays = device.put(scene.boxes), device.put(scene.scores)
    rotated = partial(rifflebox.nms, iou_threshold=THRESHOLD, angle=scene.angle)
    call = partial(rotated, overlap="probiou", greedy=greedy)

    def check(keep: np.ndarray) -> Agreement:
        if isinstance(device, Cuda):
            return same_bits_as_cpu(keep, call(scene.boxes, scene.scores))
        return _spot_check(scene, keep, keep if greedy else np.arange(count))

    peer = Peer(
        "Ultralytics",
        partial(_ultralytics_fast_nms, scene, device),
        partial(similar_indices, allowed_share=0.01),
        too_large=count > MOST_BOXES_FOR_ULTRALYTICS,
    )
    return Workload(
        ours=partial(call, *arrays),
        items=count,
        scratch_limit_bytes=scratch_limit_bytes(count),
        check=check,
        peers=None if greedy else lambda _: [peer],
        baseline=partial(rotated, *arrays),
    )


def _spot_check(scene: scenes.Scene, keep: np.ndarray, rivals: np.ndarray) -> Agreement:
    """Random boxes, kept ones among them, stay unless a better one of `rivals` overlaps them."""
    rng = np.random.default_rng(0)
    sample = np.hstack([rng.choice(rows, SPOT_CHECKED_BOXES) for rows in (len(scene.boxes), keep)])
    boxes, scores = scene.boxes, scene.scores
    overlaps = rifflebox.box_iou(boxes[rivals], boxes[sample], angle=scene.angle, overlap="probiou")
    should_drop = ((overlaps > THRESHOLD) & (scores[rivals, None] > scores[sample])).any(0)
    wrong = sample[should_drop == np.isin(sample, keep)]
    return Agreement(not len(wrong), f"box {wrong[0]} is judged wrongly" if len(wrong) else "")


def _ultralytics_fast_nms(scene: scenes.Scene, device: Device) -> Call:
    boxes = scene.boxes_in_degrees(clockwise=True).astype(np.float32)
    boxes[:, 4] = np.radians(boxes[:, 4])
    tensors = (installed("torch").as_tensor(device.put(each)) for each in (boxes, scene.scores))
    probiou = installed("ultralytics.utils.metrics").batch_probiou
    fast_nms = installed("ultralytics.utils.nms").TorchNMS.fast_nms
    return partial(fast_nms, *tensors, THRESHOLD, iou_func=probiou)
