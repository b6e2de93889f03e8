"""Other libraries' NMS, each through its public call and with the inputs it is fastest on."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from ..agreement import Agreement, same_indices, similar_indices
from ..case import Call, Peer
from ..devices import Device, to_numpy
from ..environment import installed
from ..scenes import Scene

THRESHOLD = 0.5
# Most peers insist on a score threshold; every scene's scores are above this one.
NO_SCORE_THRESHOLD = 0.0

# A quadratic peer's work is about boxes x kept boxes. These amounts take it a few seconds.
UPRIGHT_WORK_LIMIT = 600_000_000
OPENCV_BATCHED_WORK_LIMIT = 1_000_000_000
POWERBOXES_ROTATED_WORK_LIMIT = 100_000_000
ROTATED_WORK_LIMIT = 15_000_000
# torchvision's GPU mask takes a bit for each pair of boxes: 5 GB here.
CUDA_MASK_BOX_LIMIT = 200_000

# Peers may order ties differently, round differently at the threshold, or misjudge a rotated pair.
_nearly_same = partial(similar_indices, allowed_share=0.02)
# OpenCV gives a rotated box that lies inside another an overlap of 1, and so drops far more.
_roughly_same = partial(similar_indices, allowed_share=0.5)


def cpu_peers(scene: Scene, keep: np.ndarray) -> Iterator[Peer]:
    work = len(scene.boxes) * len(keep)
    return _rotated_cpu_peers(scene, work) if scene.angle else _upright_cpu_peers(scene, work)


def cuda_peers(scene: Scene, device: Device, keep: np.ndarray) -> Iterator[Peer]:
    if _torchvision_takes(scene):
        compare = _nearly_same if scene.angle else partial(_compare_with_torchvision_cuda, scene)
        too_large = len(scene.boxes) > CUDA_MASK_BOX_LIMIT
        yield Peer("torchvision", partial(_torchvision, scene, device.put), compare, too_large)


def _upright_cpu_peers(scene: Scene, work: int) -> Iterator[Peer]:
    group_count = 1 if scene.groups is None else len(np.unique(scene.groups))
    too_large = work // group_count > UPRIGHT_WORK_LIMIT
    if _torchvision_takes(scene):
        compare = _nearly_same if _has_ties(scene) else same_indices
        yield Peer("torchvision", partial(_torchvision_cpu, scene), compare, too_large)
    if installed("cv2"):
        # NMSBoxesBatched shifts the groups apart and still compares them with each other.
        limit = UPRIGHT_WORK_LIMIT if scene.groups is None else OPENCV_BATCHED_WORK_LIMIT
        yield Peer("OpenCV", partial(_opencv, scene), _nearly_same, work > limit)
    compare_batch = partial(_compare_with_batch, scene)
    if installed("onnxruntime") and installed("onnx"):
        yield Peer("onnxruntime", partial(_onnxruntime, scene), compare_batch, too_large)
    if installed("openvino") and installed("onnx"):
        yield Peer("OpenVINO", partial(_openvino, scene), compare_batch, too_large)
    if powerboxes := installed("powerboxes"):
        plain = partial(_powerboxes, powerboxes.nms, scene)
        rtree = partial(_powerboxes, powerboxes.rtree_nms, scene)
        yield Peer("powerboxes", plain, _nearly_same, too_large)
        yield Peer("powerboxes rtree", rtree, _nearly_same)
    if installed("lsnms"):
        yield Peer("lsnms", partial(_lsnms, scene), _nearly_same)


def _rotated_cpu_peers(scene: Scene, work: int) -> Iterator[Peer]:
    too_large = work > ROTATED_WORK_LIMIT
    if _torchvision_takes(scene):
        yield Peer("torchvision", partial(_torchvision_cpu, scene), _nearly_same, too_large)
    if installed("cv2"):
        yield Peer("OpenCV", partial(_opencv_rotated, scene), _roughly_same, too_large)
    if powerboxes := installed("powerboxes"):
        plain = partial(_powerboxes, powerboxes.rotated_nms, scene)
        rtree = partial(_powerboxes, powerboxes.rtree_rotated_nms, scene)
        yield Peer("powerboxes", plain, _nearly_same, work > POWERBOXES_ROTATED_WORK_LIMIT)
        yield Peer("powerboxes rtree", rtree, _nearly_same)


def _has_ties(scene: Scene) -> bool:
    return len(np.unique(scene.scores)) < len(scene.scores)


def _group_members(scene: Scene) -> list[np.ndarray]:
    if scene.groups is None:
        return [np.arange(len(scene.boxes))]
    return [np.flatnonzero(scene.groups == group) for group in np.unique(scene.groups)]


def _torchvision_takes(scene: Scene) -> bool:
    if not installed("torchvision"):
        return False
    return not scene.angle or hasattr(installed("torch").ops.torchvision, "nms_rotated")


def _torchvision(scene: Scene, put: Callable[[np.ndarray], Any]) -> Call:
    ops, scores = installed("torchvision").ops, put(scene.scores)
    if scene.angle:
        boxes = put(scene.boxes_in_degrees(clockwise=False).astype(np.float32))
        return partial(installed("torch").ops.torchvision.nms_rotated, boxes, scores, THRESHOLD)
    if scene.groups is None:
        return partial(ops.nms, put(scene.boxes), scores, THRESHOLD)
    return partial(ops.batched_nms, put(scene.boxes), scores, put(scene.groups), THRESHOLD)


def _torchvision_cpu(scene: Scene) -> Call:
    return _torchvision(scene, installed("torch").from_numpy)


def _compare_with_torchvision_cuda(scene: Scene, ours: np.ndarray, theirs: np.ndarray) -> Agreement:
    if np.array_equal(ours, theirs) or _has_ties(scene):
        return _nearly_same(ours, theirs)
    # Its GPU kernel may round differently from its CPU one, whose rule is ours: let that decide.
    on_cpu = same_indices(ours, to_numpy(_torchvision_cpu(scene)()))
    return _nearly_same(ours, theirs) if on_cpu.acceptable else on_cpu


def _opencv(scene: Scene) -> Call:
    dnn = installed("cv2").dnn
    # It reads lists of tuples faster than arrays.
    boxes = [(x1, y1, x2 - x1, y2 - y1) for x1, y1, x2, y2 in scene.boxes.tolist()]
    if scene.groups is None:
        return partial(dnn.NMSBoxes, boxes, scene.scores, NO_SCORE_THRESHOLD, THRESHOLD)
    groups = scene.groups.astype(np.int32)
    return partial(dnn.NMSBoxesBatched, boxes, scene.scores, groups, NO_SCORE_THRESHOLD, THRESHOLD)


def _opencv_rotated(scene: Scene) -> Call:
    rows = scene.boxes_in_degrees(clockwise=True).tolist()
    boxes = [((x, y), (width, height), angle) for x, y, width, height, angle in rows]
    nms = installed("cv2").dnn.NMSBoxesRotated
    return partial(nms, boxes, scene.scores, NO_SCORE_THRESHOLD, THRESHOLD)


def _as_onnx_model(scene: Scene) -> tuple[bytes, dict[str, np.ndarray]]:
    """The model and its inputs. Each group is an image, padded with scores below the threshold."""
    members = _group_members(scene)
    longest = max(map(len, members))
    boxes = np.zeros((len(members), longest, 4), np.float32)
    scores = np.full((len(members), 1, longest), -1, np.float32)
    for image, rows in enumerate(members):
        boxes[image, : len(rows)] = scene.boxes[rows]
        scores[image, 0, : len(rows)] = scene.scores[rows]

    onnx = installed("onnx")
    helper, types = onnx.helper, onnx.TensorProto
    inputs = {"boxes": boxes, "scores": scores}
    constants = [
        helper.make_tensor("max_output", types.INT64, [1], [longest]),
        helper.make_tensor("iou_threshold", types.FLOAT, [1], [THRESHOLD]),
        helper.make_tensor("score_threshold", types.FLOAT, [1], [NO_SCORE_THRESHOLD]),
    ]
    graph = helper.make_graph(
        [helper.make_node("NonMaxSuppression", [*inputs, *(c.name for c in constants)], ["keep"])],
        "nms",
        [helper.make_tensor_value_info(name, types.FLOAT, x.shape) for name, x in inputs.items()],
        [helper.make_tensor_value_info("keep", types.INT64, [None, 3])],
        constants,
    )
    # Old versions of the format, since onnx is often newer than onnxruntime can read.
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 11)])
    return model.SerializeToString(), inputs


def _onnxruntime(scene: Scene) -> Call:
    (model, inputs), onnxruntime = _as_onnx_model(scene), installed("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = rifflebox.get_num_threads()
    runner = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: runner.run(None, inputs)[0]


def _openvino(scene: Scene) -> Call:
    (model, inputs), openvino = _as_onnx_model(scene), installed("openvino")
    core = openvino.Core()
    options = {
        "INFERENCE_NUM_THREADS": rifflebox.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "f32",
        # It would pin the calling thread too, during the turns of the other contenders.
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(core.read_model(model), "CPU", options).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def _compare_with_batch(scene: Scene, ours: np.ndarray, theirs: np.ndarray) -> Agreement:
    members = _group_members(scene)
    return _nearly_same(ours, np.array([members[image][box] for image, _, box in theirs]))


def _powerboxes(nms: Callable[..., np.ndarray], scene: Scene) -> Call:
    # It computes in f64 whatever it is given.
    boxes = scene.boxes_in_degrees(clockwise=True) if scene.angle else scene.boxes.astype(float)
    scores = scene.scores.astype(float)
    if scene.groups is None:
        return partial(nms, boxes, scores, THRESHOLD, NO_SCORE_THRESHOLD)
    # It has no groups, so it gets them already split and needn't merge them by score.
    groups = [(rows, boxes[rows], scores[rows]) for rows in _group_members(scene)]
    return lambda: np.concatenate(
        [rows[nms(*group, THRESHOLD, NO_SCORE_THRESHOLD)] for rows, *group in groups]
    )


def _lsnms(scene: Scene) -> Call:
    nms, boxes, scores = installed("lsnms").nms, scene.boxes, scene.scores
    if scene.groups is not None:
        # It shifts groups apart by the largest coordinate, so negative ones would make them meet.
        boxes = boxes.astype(float) - boxes.min()
    return partial(nms, boxes, scores, THRESHOLD, NO_SCORE_THRESHOLD, class_ids=scene.groups)
