"""The operators in ONNX models: running them in ONNX Runtime, and putting them there."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rifflebox import _native
from rifflebox._native import OPSET_VERSION
from rifflebox.onnx._nodes import DOMAIN

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

__all__ = ["DOMAIN", "OPSET_VERSION", "append_detect", "export", "library_path"]


def library_path() -> str:
    """Return the file for `onnxruntime.SessionOptions.register_custom_ops_library`.

    It is the package's native module, which only Python can load. Other programs give ONNX Runtime
    the C library.
    """
    return _native.__file__


def export(
    model: Any,
    args: tuple[Any, ...],
    path: str | PathLike[str],
    *,
    standard: bool = True,
    **options: Any,
) -> Any:
    """Export a PyTorch model that calls rifflebox, and return what `torch.onnx.export` does.

    Args:
        model: A module.
        args: Its example inputs.
        path: The file to write.
        standard: Whether to write ONNX's own operators where they give the same result, so that
            any runtime can load them. All others are custom operators, which need `library_path`.
        options: Those of `torch.onnx.export`. torchvision's detectors need ``dynamo=False``.
    """
    from rifflebox.onnx import _exporting

    return _exporting.export(model, args, path, standard, options)


def append_detect(
    model: Any,
    head: str | Sequence[str] | None = None,
    *,
    scores: str | Sequence[str] | None = None,
    prefix: str = "detected_",
    keep_head: bool = False,
    **options: Any,
) -> Any:
    """Return a copy of an ONNX model, as an `onnx.ModelProto`, that ends in `rifflebox.detect`.

    Its first outputs are the boxes, scores, classes, anchors and counts. The model's own follow,
    but for those that `detect` reads.

    Args:
        model: A `ModelProto`, or the path of one.
        head: The name of the output that is the head, or a list with one for each level. It may be
            left out if the model has one output.
        scores: The same for class scores that are apart from the boxes.
        prefix: What the names of the new outputs begin with.
        keep_head: Whether the outputs that `detect` reads stay outputs, as for masks' weights.
        options: Those of `rifflebox.detect`.
    """
    from rifflebox.onnx import _appending

    return _appending.append_detect(model, head, scores, prefix, keep_head, options)
