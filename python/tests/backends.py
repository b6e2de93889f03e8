"""The libraries and devices that the tests run on."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch


class AttributeTensor(torch.Tensor):
    """A tensor as older PyTorch has it, without DLPack's C functions."""

    __dlpack_c_exchange_api__ = None
    __torch_function__ = torch._C._disabled_torch_function_impl


@dataclass(frozen=True)
class Backend:
    """NumPy, or PyTorch on `device`."""

    device: str | None = None
    tensor_type: type[torch.Tensor] = torch.Tensor

    @property
    def is_gpu(self):
        return self.device == "cuda"

    def array(self, values, dtype=None):
        """Copy `values` here. `dtype` is a name, as NumPy has no bfloat16 of its own."""
        if self.device is None:
            if dtype == "bfloat16":
                dtype = pytest.importorskip("ml_dtypes").bfloat16
            return np.array(values, dtype)
        if dtype == "bfloat16":
            return self.adopt(torch.from_numpy(np.array(values, "float32")).bfloat16())
        return self.adopt(torch.from_numpy(np.array(values, dtype)))

    def adopt(self, tensor):
        """Move a tensor to this backend's device and type."""
        tensor = tensor.to(self.device)
        return tensor if self.tensor_type is torch.Tensor else tensor.as_subclass(self.tensor_type)

    def assert_is_new(self, result):
        """Check that `result` is a new contiguous array of this backend."""
        if self.device is None:
            assert type(result) is np.ndarray
            assert result.flags.c_contiguous
            assert result.flags.owndata
            assert result.flags.writeable
        else:
            assert type(result) is torch.Tensor
            assert result.device.type == self.device
            assert result.is_contiguous()
            assert result._base is None

    def fetch(self, result):
        """Return a new result as NumPy's."""
        self.assert_is_new(result)
        return result if self.device is None else result.cpu().numpy()


NUMPY = Backend()
TORCH_CPU = Backend("cpu")
TORCH_CUDA = Backend("cuda")

CPU_TENSORS = [
    pytest.param(TORCH_CPU, id="torch-cpu"),
    pytest.param(Backend("cpu", AttributeTensor), id="torch-cpu-attributes"),
]
CUDA_TENSORS = [
    pytest.param(TORCH_CUDA, id="torch-cuda", marks=pytest.mark.gpu),
    pytest.param(
        Backend("cuda", AttributeTensor), id="torch-cuda-attributes", marks=pytest.mark.gpu
    ),
]
TENSORS = CPU_TENSORS + CUDA_TENSORS
ALL = [pytest.param(NUMPY, id="numpy"), *TENSORS]

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
