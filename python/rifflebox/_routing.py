"""Who runs a call: the native module, or the layer that shows it to PyTorch first."""

import sys
from typing import Any

from rifflebox import _native

# The module, once `find_torch` has seen it.
torch: Any = None


def find_torch() -> bool:
    """Return whether the program has imported PyTorch."""
    global torch
    torch = sys.modules.get("torch")
    return torch is not None


# This is `torch.compiler.assume_constant_result`: the compiler calls the function, and does not
# read it. PyTorch 2.11 would walk all of `sys.modules`, and fail on any import meanwhile.
find_torch._dynamo_marked_constant = True  # type: ignore[attr-defined]


def route() -> Any:
    """Return the module that has a function for each operator, with its arguments by name.

    That is the native one, which hands a call to `_torch.calls` if PyTorch must see it. But
    `torch.compile` reads this function, and cannot follow a call into the native module.
    """
    try:
        if not (find_torch() and torch.compiler.is_dynamo_compiling()):
            return _native
    except AttributeError:  # Before PyTorch 2.3, or while it is being imported.
        return _native
    from rifflebox._torch import calls

    return calls
