"""What differs between the CPU and a GPU: where arrays live, waiting, and memory statistics."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


class Cpu:
    """NumPy arrays. PyTorch need not be installed."""

    name = "cpu"
    default_budget = 1.5
    other_form = "without out="
    peer_packages = (
        *("torch", "torchvision", "cv2", "onnxruntime", "onnx"),
        *("openvino", "powerboxes", "lsnms", "shapely", "ultralytics"),
    )

    def put(self, array: np.ndarray) -> Any:
        return array

    def wait(self) -> None:
        pass

    def scratch_bytes(self, call: Callable[[], Any]) -> int | None:
        """How far a call with `out=` raises the resident memory, on a system that tells.

        Memory that the allocator had kept from earlier calls goes unseen.
        """
        try:
            Path("/proc/self/clear_refs").write_text("5")  # Linux then starts the peak afresh.
        except OSError:
            return None
        before = _peak_resident_bytes()
        call()
        return max(0, _peak_resident_bytes() - before)


class Cuda:
    """PyTorch tensors on the current GPU and stream."""

    name = "cuda"
    default_budget = 0.1
    other_form = "with out="
    peer_packages = ("torchvision", "jax", "ultralytics")

    def __init__(self) -> None:
        # JAX would take most of the GPU's memory, and narrow f64 and int64 inputs.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        os.environ.setdefault("JAX_ENABLE_X64", "1")
        # torch.compile's worker processes would start up beside the timings.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        try:
            import torch
        except ImportError:
            sys.exit("--device cuda needs PyTorch, which holds the arrays: pip install torch")
        if not torch.cuda.is_available():
            sys.exit("--device cuda needs a GPU, and PyTorch finds none")
        self.torch = torch
        # torch.cuda.synchronize() would add microseconds of Python to every timing.
        self.wait: Callable[[], None] = torch.cuda.current_stream().synchronize

    def put(self, array: np.ndarray) -> Any:
        return self.torch.from_numpy(array).cuda()

    def scratch_bytes(self, call: Callable[[], Any]) -> int:
        """The most that a call holds from PyTorch's allocator, less the size of its result."""
        self.torch.cuda.reset_peak_memory_stats()
        before = self.torch.cuda.memory_allocated()
        result = call()
        self.wait()
        result_bytes = sum(getattr(piece, "nbytes", 0) for piece in pieces(result))
        return int(self.torch.cuda.max_memory_allocated() - before - result_bytes)

    def describe(self) -> str:
        torch = self.torch
        return f"{torch.cuda.get_device_name()}; torch {torch.__version__}"


Device = Cpu | Cuda


def _peak_resident_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def pieces(result: Any) -> list[Any]:
    """The arrays of a result that is one array or several."""
    return list(result) if isinstance(result, list | tuple) else [result]


def to_numpy(result: Any) -> np.ndarray:
    return np.asarray(result.cpu() if hasattr(result, "cpu") else result)


def each_to_numpy(results: Any) -> list[np.ndarray]:
    return [to_numpy(result) for result in results]
