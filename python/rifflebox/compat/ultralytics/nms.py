"""`ultralytics.utils.nms.non_max_suppression`, as of version 8.4."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rifflebox._detectors import Detections, detect
from rifflebox.compat._arguments import torch_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from torch import Tensor

__all__ = ["non_max_suppression"]

# A box, its score and its class.
_FINAL_COLUMNS = 6


def non_max_suppression(
    prediction: Tensor | Sequence[Any],
    conf_thres: float = 0.25,
    iou_thres: float = 0.45,
    classes: int | Sequence[int] | Tensor | None = None,
    agnostic: bool = False,
    multi_label: bool = False,
    max_det: int = 300,
    nc: int = 0,
    max_time_img: float = 0.05,
    max_nms: int = 30000,
    max_wh: int = 7680,
    rotated: bool = False,
    end2end: bool = False,
    return_idxs: bool = False,
    *,
    exact_rotated: bool = False,
) -> list[Tensor] | tuple[list[Tensor], list[Tensor]]:
    """Return a tensor for each image, with a row for each object: box, score, class and extras.

    On a GPU the call waits once, whatever the number of images.

    Args:
        prediction: A decoded head, ``[B, 4 + nc + extras, anchors]``, or a sequence that starts
            with one.
        conf_thres: `detect`'s `score_threshold`, in [0, 1].
        iou_thres: Its `iou_threshold`.
        classes: Keep only these. One that the model lacks matches nothing.
        agnostic: Its `class_agnostic`.
        multi_label: As in `detect`.
        max_det: Its `max_output`.
        nc: Its `num_classes`, or 0 if there are no extras.
        max_time_img: Unused, as no image is ever skipped.
        max_nms: Its `max_candidates`.
        max_wh: Unused, as classes are compared and not shifted apart.
        rotated: The last extra is an angle in ``cw_radians``. Boxes are then cxcywh, not xyxy.
        end2end: `prediction` is final rows, ``[B, N, 6 + extras]``, so only `conf_thres`, `classes`
            and `max_det` apply. A last axis of 6 implies it.
        return_idxs: Also return a list of each image's anchors.
        exact_rotated: For rotated boxes, use greedy NMS on their exact IoU, and not Fast NMS on
            ProbIoU. Ultralytics has no such option.
    """
    head = first_output(prediction)
    torch = torch_of("non_max_suppression", "prediction", head, "B, channels, anchors")
    for name, value in [("conf_thres", conf_thres), ("iou_thres", iou_thres)]:
        if not 0 <= value <= 1:
            raise ValueError(f"non_max_suppression: {name} is {value}, but must be in [0, 1]")
    for name, value in [("max_det", max_det), ("max_nms", max_nms), ("nc", nc)]:
        if value < 0:
            raise ValueError(f"non_max_suppression: {name} is {value}, but must not be negative")
    wanted = None if classes is None else torch.as_tensor(classes).flatten().tolist()

    if end2end or head.shape[2] == _FINAL_COLUMNS:
        rows, anchors, counts = _filter_final_rows(torch, head, conf_thres, wanted, max_det)
    else:
        nc = nc or head.shape[1] - 4
        # Results are padded to `max_output`, and callers pass a huge one for no limit.
        most = min(max_nms, head.shape[2] * (nc if multi_label else 1))
        is_gaussian = rotated and not exact_rotated
        found = detect(
            **_as_ultralytics_rounds(torch, head, nc, conf_thres, rotated),
            layout="channels_first",
            num_classes=nc,
            angle="cw_radians" if rotated else None,
            classes=None if wanted is None else [int(c) for c in wanted if c in range(nc)],
            iou_threshold=iou_thres,
            overlap="probiou" if is_gaussian else "iou",
            greedy=not is_gaussian,
            multi_label=bool(multi_label),
            class_agnostic=bool(agnostic),
            max_candidates=most,
            max_output=min(max_det, most),
            check=False,
        )
        rows, anchors, counts = _join_columns(torch, found, head, 4 + nc)

    objects = _without_padding(rows, counts)
    return (objects, _without_padding(anchors, counts)) if return_idxs else objects


def first_output(prediction: Any) -> Any:
    """In validation, a model also returns what its loss needs."""
    return prediction[0] if isinstance(prediction, (list, tuple)) and prediction else prediction


def _as_ultralytics_rounds(
    torch: Any, head: Tensor, classes: int, threshold: float, rotated: bool
) -> dict[str, Any]:
    """It works out the threshold and the corners in half precision, which `detect` would widen."""
    if head.dtype not in (torch.float16, torch.bfloat16):
        return {"head": head, "score_threshold": threshold}
    threshold = torch.tensor(threshold, dtype=head.dtype, device="cpu").item()
    if rotated:
        return {"head": head, "score_threshold": threshold}
    centres, halves = head[:, :2], head[:, 2:4] / 2
    return {
        "head": torch.cat([centres - halves, centres + halves], 1),
        "scores": head[:, 4 : 4 + classes],
        "encoding": "xyxy",
        "score_threshold": threshold,
    }


def _join_columns(
    torch: Any, found: Detections[Tensor], head: Tensor, first_extra: int
) -> tuple[Tensor, Tensor, list[int]]:
    counts = found.counts.tolist()
    most = max(counts, default=0)
    anchors = found.anchors[:, :most]
    columns = [found.boxes[:, :most, :4], found.scores[:, :most, None]]
    columns.append(found.classes[:, :most, None])
    if first_extra < head.shape[1]:
        columns.append(_take_rows(head[:, first_extra:].mT, anchors.clamp(min=0)))
    return torch.cat(columns, 2), anchors, counts


def _filter_final_rows(
    torch: Any, rows: Tensor, threshold: float, classes: list[float] | None, limit: int
) -> tuple[Tensor, Tensor, list[int]]:
    passes = rows[..., 4] > threshold
    if classes is not None:
        passes &= (rows[..., 5, None] == torch.tensor(classes, device=rows.device)).any(2)
    counts = [min(count, limit) for count in passes.sum(1).tolist()]
    order = passes.argsort(dim=1, descending=True, stable=True)[:, : max(counts, default=0)]
    return _take_rows(rows, order).float(), order, counts


def _take_rows(rows: Tensor, indices: Tensor) -> Tensor:
    return rows.gather(1, indices[..., None].expand(-1, -1, rows.shape[2]))


def _without_padding(batch: Tensor, counts: list[int]) -> list[Tensor]:
    return [batch[image, :count] for image, count in enumerate(counts)]
