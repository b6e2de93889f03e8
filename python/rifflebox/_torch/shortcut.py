"""A shorter way through the dispatcher, for the calls of a compiled program.

The usual way enters Python twice, for autograd and for the device, and checks the results for
aliases. That takes longer than most operators do on a GPU.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from rifflebox._torch.operator import Operator
from rifflebox._torch.state import is_in_forward_mode

# Its kernels last as long as it does.
_LIBRARY = torch.library.Library("rifflebox", "FRAGMENT")


def add_shortcut(operator: type[Operator], run: Callable[..., Any]) -> None:
    """Let `run` take a call of the registered operator as soon as nothing else must see it."""
    if hasattr(torch.library, "get_kernel"):  # Since PyTorch 2.9.
        for device in ("CPU", "CUDA"):
            _add_on(device, operator, run)


def _add_on(device: str, operator: type[Operator], run: Callable[..., Any]) -> None:
    autograd = f"Autograd{device}"
    usual = torch.library.get_kernel(f"rifflebox::{operator.name}", autograd)
    plain = torch.DispatchKeySet(getattr(torch.DispatchKey, device))
    plain = plain.add(getattr(torch.DispatchKey, autograd))

    def kernel(keys: Any, *values: Any) -> Any:
        is_plain = keys == plain and not is_in_forward_mode(if_unknown=True)
        if is_plain and not (torch.is_grad_enabled() and _needs_gradient(values)):
            return run(*values)
        return usual.call_boxed(keys, *values)

    _LIBRARY.impl(operator.name, kernel, autograd, with_keyset=True)


def _needs_gradient(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_needs_gradient, value))
    return getattr(value, "requires_grad", False)
