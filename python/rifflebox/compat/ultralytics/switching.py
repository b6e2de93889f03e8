"""Puts our functions into an installed Ultralytics, which looks them up at each call."""

from __future__ import annotations

import functools
import importlib
import inspect
from typing import TYPE_CHECKING, Any

from rifflebox import _routing
from rifflebox.compat.ultralytics.masks import process_mask, process_mask_native
from rifflebox.compat.ultralytics.nms import first_output, non_max_suppression

if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

__all__ = ["switch", "switch_back"]

_MODULES: dict[Callable[..., Any], str] = {
    non_max_suppression: "ultralytics.utils.nms",
    process_mask: "ultralytics.utils.ops",
    process_mask_native: "ultralytics.utils.ops",
}

_originals: dict[tuple[ModuleType, str], Callable[..., Any]] = {}
# The options that only our functions have.
_options: dict[Callable[..., Any], dict[str, Any]] = {}


def switch(*, exact_rotated: bool = False) -> None:
    """Make Ultralytics use our NMS and masks, in this process. A second call only sets the option.

    Its own functions still get the tensors on devices other than the CPU and NVIDIA's GPUs, and a
    prediction that needs a gradient.

    Args:
        exact_rotated: As in `non_max_suppression`.

    Raises:
        ImportError: If Ultralytics is missing, or its functions take other arguments than ours.
            Nothing is switched then.
    """
    if not _originals:
        modules = {ours: importlib.import_module(name) for ours, name in _MODULES.items()}
        for ours, module in modules.items():
            _expect_same_parameters(ours, module)
        for ours, module in modules.items():
            theirs = _originals[module, ours.__name__] = getattr(module, ours.__name__)
            setattr(module, ours.__name__, _ours_where_possible(ours, theirs))
    _options[non_max_suppression] = {"exact_rotated": exact_rotated}


def switch_back() -> None:
    """Undo `switch`, if it is in force."""
    while _originals:
        (module, name), theirs = _originals.popitem()
        setattr(module, name, theirs)


def _positional_parameters(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]


def _expect_same_parameters(ours: Callable[..., Any], module: ModuleType) -> None:
    theirs = getattr(module, ours.__name__, None)
    found = list(inspect.signature(theirs).parameters) if theirs else None
    if found != _positional_parameters(ours):
        state = "is missing" if found is None else f"takes ({', '.join(found)})"
        raise ImportError(
            f"switch: {module.__name__}.{ours.__name__} {state}, "
            "but must be as in Ultralytics 8.4.190"
        )


def _ours_where_possible(
    ours: Callable[..., Any], theirs: Callable[..., Any]
) -> Callable[..., Any]:
    first_name = _positional_parameters(ours)[0]

    @functools.wraps(theirs)
    def switched(*arguments: Any, **keywords: Any) -> Any:
        if _can_take(first_output(arguments[0] if arguments else keywords.get(first_name))):
            return ours(*arguments, **_options.get(ours, {}), **keywords)
        return theirs(*arguments, **keywords)

    return switched


def _can_take(tensor: Any) -> bool:
    if not (_routing.find_torch() and isinstance(tensor, _routing.torch.Tensor)):
        return False
    torch = _routing.torch
    if tensor.requires_grad and torch.is_grad_enabled():
        return False
    # PyTorch calls AMD's GPUs "cuda" too.
    return bool(tensor.is_cpu or (tensor.is_cuda and torch.version.hip is None))
