"""What PyTorch is doing at the moment. `torch.compile` reads all of this.

Most of it has private names only. Where one is missing, the native module sends every call through
the dispatcher, which then gives the right result or an error.
"""

import torch
from torch.autograd import forward_ad

# No wrapper will do: after a graph break, the compiler may compile it alone, to a constant True.
is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)


def _rifflebox_is_in_transform() -> bool:
    """Whether a `torch.func` transform is running."""
    return bool(getattr(torch._C, "_are_functorch_transforms_active", bool)())


# The compiler calls it instead of reading it, which that of PyTorch 2.4 cannot. That version stores
# the answer under the function's own name, in the globals of whatever it compiles: hence two names.
_rifflebox_is_in_transform._dynamo_marked_constant = True  # type: ignore[attr-defined]
is_in_transform = _rifflebox_is_in_transform


def is_in_forward_mode(*, if_unknown: bool = False) -> bool:
    level = getattr(forward_ad, "_current_level", None)
    return if_unknown if level is None else level >= 0


def carries_tangents() -> bool:
    """Whether forward mode is on, and has not been turned off for an `autograd.Function`."""
    return is_in_forward_mode() and getattr(torch._C, "_is_fwd_grad_enabled", lambda: True)()
