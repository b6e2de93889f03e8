"""The rotated and 3-D operators of `mmcv.ops`, whose angles are radians, clockwise by default."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import rifflebox
from rifflebox.compat._arguments import as_groups, library_of, nms_of_any_boxes, nms_on_the_ground

if TYPE_CHECKING:
    from rifflebox._typing import NumpyOrTorch as Array

__all__ = ["box_iou_rotated", "diff_iou_rotated_2d", "diff_iou_rotated_3d", "nms3d", "nms_rotated"]


def nms_rotated(
    dets: Array,
    scores: Array,
    iou_threshold: float,
    labels: Array | None = None,
    clockwise: bool = True,
) -> tuple[Array, Array | None]:
    """Return the kept boxes with their scores, and their indices, as mmcv does.

    The rules and errors are those of `rifflebox.nms`, but any number of boxes may be flipped.

    Args:
        dets: ``[N, 5]``, as centre, width, height and radians.
        scores: ``[N]``. Equal scores go by lower index.
        iou_threshold: A box is dropped when its overlap with a kept one is strictly above this.
        labels: ``[N]`` integers, floats or bools. Only boxes with equal values drop each other,
            whereas mmcv's CPU and CUDA kernels never compare them.
        clockwise: The direction of a positive angle on screen, with y down.

    Returns:
        ``[K, 6]`` rows of a box and its score, which carry gradients, and ``[K]`` int64 indices,
        best first. Without any boxes, `dets` itself and None.
    """
    library = library_of("nms_rotated", "dets", dets)
    if library_of("nms_rotated", "scores", scores) is not library:
        raise TypeError("nms_rotated: dets and scores must both be tensors, or both NumPy arrays")
    if dets.ndim > 0 and _is_known_empty(library, dets):
        return dets, None
    keep = nms_of_any_boxes(
        dets,
        scores,
        iou_threshold,
        groups=None if labels is None else as_groups("nms_rotated", "labels", labels),
        box_format="cxcywha",
        angle="cw_radians" if clockwise else "ccw_radians",
    )
    return library.concatenate([dets[keep], scores[keep][:, None]], 1), keep


def _is_known_empty(library: Any, dets: Any) -> bool:
    """A compiled graph cannot branch on a length that depends on data, as after a score filter."""
    is_empty: bool = dets.shape[0] == 0
    compiler = getattr(library, "compiler", None)
    if hasattr(compiler, "is_compiling") and library.compiler.is_compiling():
        shapes = library.fx.experimental.symbolic_shapes
        if hasattr(shapes, "guard_or_false"):
            is_empty = shapes.statically_known_true(is_empty)
        else:  # Older compilers, that of PyTorch 2.4 among them, cannot read that function.
            is_empty = shapes.guard_size_oblivious(is_empty)
    return is_empty


def nms3d(boxes: Array, scores: Array, iou_threshold: float) -> Array:
    """Return the int64 indices of the kept boxes, best first, as mmcv does.

    Like mmcv's, it compares the boxes as seen from above, and ignores z and the height.
    `rifflebox.nms` of the same boxes compares their volumes.

    Args:
        boxes: ``[N, 7]``, as x, y, z, three sizes, and a heading in radians.
        scores: ``[N]``. Equal scores go by lower index.
        iou_threshold: A box is dropped when its overlap with a kept one is strictly above this.
    """
    return nms_on_the_ground("nms3d", boxes, scores, iou_threshold)


def box_iou_rotated(
    bboxes1: Array,
    bboxes2: Array,
    mode: Literal["iou", "iof"] = "iou",
    aligned: bool = False,
    clockwise: bool = True,
) -> Array:
    """Return the ``[N, M]`` overlaps of rotated boxes, or ``[N]`` with `aligned`, as mmcv does.

    The rules and errors are those of `rifflebox.box_iou`, so it also has a gradient.

    Args:
        bboxes1, bboxes2: ``[N, 5]`` and ``[M, 5]``, as centre, width, height and radians.
        mode: ``"iou"`` divides the intersection by the union, ``"iof"`` by the first box's area.
        aligned: Compare matching rows only.
        clockwise: The direction of a positive angle on screen, with y down.
    """
    if mode not in ("iou", "iof"):
        raise ValueError(f'box_iou_rotated: mode is {mode!r}, but must be "iou" or "iof"')
    return rifflebox.box_iou(
        bboxes1,
        bboxes2,
        box_format="cxcywha",
        angle="cw_radians" if clockwise else "ccw_radians",
        overlap=mode,
        aligned=aligned,
    )


def diff_iou_rotated_2d(box1: Array, box2: Array) -> Array:
    """Return the differentiable ``[B, N]`` IoU of matching ``[B, N, 5]`` boxes, as mmcv does."""
    pair = {"box1": box1, "box2": box2}
    return _iou_of_batches("diff_iou_rotated_2d", pair, 5, angle="cw_radians")


def diff_iou_rotated_3d(box3d1: Array, box3d2: Array) -> Array:
    """Return the differentiable ``[B, N]`` IoU of matching ``[B, N, 7]`` boxes, as mmcv does.

    A box is its centre's x, y and z, its three sizes, and a heading in radians.
    """
    return _iou_of_batches("diff_iou_rotated_3d", {"box3d1": box3d1, "box3d2": box3d2}, 7)


def _iou_of_batches(operator: str, pair: dict[str, Array], columns: int, **options: Any) -> Array:
    for name, boxes in pair.items():
        library_of(operator, name, boxes)
    (first, a), (second, b) = pair.items()
    if a.ndim != 3 or a.shape[2] != columns or a.shape != b.shape:
        raise ValueError(
            f"{operator}: {first} has shape {list(a.shape)} and {second} has {list(b.shape)}, but "
            f"both must be one [B, N, {columns}]"
        )
    rows_a, rows_b = a.reshape(-1, columns), b.reshape(-1, columns)
    return rifflebox.box_iou(rows_a, rows_b, aligned=True, **options).reshape(a.shape[:2])
