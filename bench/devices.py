"""What differs between the CPU and a GPU: where arrays live, waiting, and memory statistics."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np


class Cpu:
    """NumPy arrays. PyTorch need not be installed."""

    default_budget = 1.5
    peer_packages = ("torch", "torchvision", "cv2", "onnxruntime", "onnx", "powerboxes", "lsnms")

    def put(self, array: np.ndarray) -> Any:
        return array

    def wait(self) -> None:
        pass


class Cuda:
    """PyTorch tensors on the current GPU and stream."""

    default_budget = 0.1
    peer_packages = ("torchvision",)

    def __init__(self) -> None:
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
        return int(self.torch.cuda.max_memory_allocated() - before - result.nbytes)

    def describe(self) -> str:
        torch = self.torch
        return f"{torch.cuda.get_device_name()}; torch {torch.__version__}"


Device = Cpu | Cuda


def to_numpy(result: Any) -> np.ndarray:
    return np.asarray(result.cpu() if hasattr(result, "cpu") else result)
