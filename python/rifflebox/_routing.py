"""Who runs a call: the native module, or the layer that shows it to PyTorch first."""

import sys
from typing import Any

from rifflebox import _native

# The module, and its `is_dynamo_compiling`, once `find_torch` has seen them.
torch: Any = None
_is_compiling: Any = None


def _rifflebox_find_torch() -> bool:
    """Return whether the program has imported PyTorch."""
    global torch, _is_compiling
    if _is_compiling is not None:
        return True
    if "torch" not in sys.modules:
        return False
    torch = sys.modules["torch"]
    # It is missing before PyTorch 2.3, and while PyTorch is being imported.
    _is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", None)
    return torch is not None


# This is `torch.compiler.assume_constant_result`: the compiler calls the function, and does not
# read it. PyTorch 2.11 would walk all of `sys.modules`, and fail on any import meanwhile.
# PyTorch 2.4 overwrites the global of the function's own name with the answer: hence two names.
_rifflebox_find_torch._dynamo_marked_constant = True  # type: ignore[attr-defined]
find_torch = _rifflebox_find_torch


def is_exporting_onnx() -> bool:
    """Return whether one of PyTorch's ONNX exporters is tracing this call."""
    if not (find_torch() and _is_compiling is not None):
        return False
    # Only then is `torch.onnx` worth importing.
    is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
    return bool(is_traced and torch.onnx.is_in_onnx_export())


def route() -> Any:
    """Return the module that has a function for each operator, with its arguments by name.

    That is the native one, which hands a call to `_torch.calls` if PyTorch must see it. But
    `torch.compile` reads this function, and cannot follow a call into the native module.
    """
    if not (find_torch() and _is_compiling is not None and _is_compiling()):
        return _native
    from rifflebox._torch import calls

    return calls
