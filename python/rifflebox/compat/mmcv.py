"""The rotated NMS of `mmcv.ops`, whose angles are radians, and clockwise by default."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rifflebox.compat._arguments import as_groups, library_of, nms_of_any_boxes

if TYPE_CHECKING:
    from rifflebox._typing import NumpyOrTorch as Array

__all__ = ["nms_rotated"]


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
