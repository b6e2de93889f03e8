"""The chains that people write in place of `detect`: a loop over the images, and a library's NMS.

Each takes a view of ``[images, channels, anchors]`` and returns the kept anchors of each image. It
looks for the classes of the candidates only, and is spared gathering the results and padding them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..agreement import Agreement, all_of, similar_indices
from ..case import Call, Peer
from ..devices import Cpu, Device
from ..environment import installed

SCORE_THRESHOLD = 0.25
IOU_THRESHOLD = 0.45
MAX_OUTPUT = 300
# Further than any box reaches, for the libraries that have no groups.
CLASS_OFFSET = 2_048

# From corners, scores and classes to the rows that are kept, best first.
Nms = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]


def peers(head: Any, device: Device) -> Iterator[Peer]:
    yield Peer("torchvision", partial(_torch_chain, head), _compare)
    if isinstance(device, Cpu):
        yield from numpy_chains(lambda: head)


def numpy_chains(make_head: Call) -> Iterator[Peer]:
    for library, nms in [
        ("torchvision", _torchvision),
        ("OpenCV", _opencv),
        ("powerboxes", _powerboxes),
        ("lsnms", _lsnms),
    ]:
        yield Peer(f"{library} after NumPy", partial(_numpy_chain, make_head, nms), _compare)


def _compare(ours: list[np.ndarray], theirs: list[np.ndarray]) -> Agreement:
    """Peers round differently at the threshold, more so once they have shifted the classes."""
    *_, anchors, counts = ours
    return all_of(
        similar_indices(row[:count], kept, allowed_share=0.05)
        for row, count, kept in zip(anchors, counts, theirs, strict=True)
    )


def _torch_chain(head: Any) -> Call:
    torch, batched_nms = installed("torch"), installed("torchvision").ops.batched_nms
    head = torch.as_tensor(head)

    def of_image(image: Any, is_candidate: Any) -> Any:
        anchors = is_candidate.nonzero()[:, 0]
        rows = image.T[anchors].float()
        scores, classes = rows[:, 4:].max(1)
        centres, halves = rows[:, :2], rows[:, 2:4] / 2
        corners = torch.cat([centres - halves, centres + halves], 1)
        return anchors[batched_nms(corners, scores, classes, IOU_THRESHOLD)[:MAX_OUTPUT]]

    return lambda: list(map(of_image, head, head[:, 4:].amax(1) > SCORE_THRESHOLD))


def _numpy_chain(make_head: Call, nms: Nms) -> Call:
    def of_image(image: np.ndarray) -> np.ndarray:
        best = image[4:].max(0)
        anchors = np.flatnonzero(best > SCORE_THRESHOLD)
        rows = image.T[anchors]
        centres, halves = rows[:, :2], rows[:, 2:4] / 2
        corners = np.hstack([centres - halves, centres + halves])
        return anchors[nms(corners, best[anchors], rows[:, 4:].argmax(1))[:MAX_OUTPUT]]

    return lambda: list(map(of_image, make_head()))


def _torchvision(corners: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> Any:
    tensors = map(installed("torch").from_numpy, (corners, scores, classes))
    return installed("torchvision").ops.batched_nms(*tensors, IOU_THRESHOLD).numpy()


def _opencv(corners: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> Any:
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
    nms = installed("cv2").dnn.NMSBoxesBatched
    return nms(boxes, scores, classes.astype(np.int32), SCORE_THRESHOLD, IOU_THRESHOLD)


def _powerboxes(corners: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> Any:
    apart = corners + float(CLASS_OFFSET) * classes[:, None]
    return installed("powerboxes").nms(apart, scores.astype(float), IOU_THRESHOLD, SCORE_THRESHOLD)


def _lsnms(corners: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> Any:
    # It shifts classes apart by the largest coordinate, so negative ones would make them meet.
    corners = corners.astype(float) - corners.min()
    return installed("lsnms").nms(
        corners, scores, IOU_THRESHOLD, SCORE_THRESHOLD, class_ids=classes
    )
