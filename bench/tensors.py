"""The inputs of the tensor operators: seeded random PyTorch tensors, made on their device."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .case import Unavailable
from .devices import Cuda, Device
from .environment import installed

Tensor = Any
Shape = tuple[int, ...]

DTYPES = {"u8": "uint8", "f16": "float16", "f32": "float32", "f64": "float64"}
DTYPES |= {"bf16": "bfloat16", "i32": "int32", "i64": "int64"}
LARGEST_CPU_RESULT_BYTES = 256 << 20
LARGEST_GRADIENT = 255
ZIPF_EXPONENT = 1.2
# So that enough are accepted even for a few indices.
SPARE_CANDIDATES = 64


class Tensors:
    """Makes the tensors of one case."""

    def __init__(self, device: Device) -> None:
        self.torch = installed("torch")
        if not self.torch:
            raise Unavailable("the tensor operators, which need PyTorch for their data and copy")
        self.torch.manual_seed(0)
        self._device = device

    def empty(self, shape: Sequence[int], dtype: str) -> Tensor:
        torch_dtype = getattr(self.torch, DTYPES[dtype])
        if isinstance(self._device, Cuda):
            return self.torch.empty(shape, dtype=torch_dtype, device=self._device.name)
        # NumPy asks for huge pages and PyTorch doesn't: all contenders get the same kind of memory.
        return self.torch.from_numpy(np.empty(shape, f"i{size_of(dtype)}")).view(torch_dtype)

    def empty_like(self, tensor: Tensor) -> Tensor:
        short_names = {getattr(self.torch, name): short for short, name in DTYPES.items()}
        return self.empty(tuple(tensor.shape), short_names[tensor.dtype])

    def random(self, shape: Sequence[int], dtype: str = "f32") -> Tensor:
        tensor = self.empty(shape, dtype)
        return tensor.uniform_(-1, 1) if tensor.is_floating_point() else tensor.random_()

    def scores(self, shape: Sequence[int], dtype: str = "f32", kind: str = "random") -> Tensor:
        """Values to select from. Floats are normal, so that the best of a row is seldom tied."""
        match kind:
            case "random" if "f" in dtype:
                return self.empty(shape, dtype).normal_()
            case "random":
                return self.random(shape, dtype)
            case "strided":
                return self.scores((*shape[:-1], shape[-1] + 2), dtype)[..., 1:-1]
            case "every other":
                return self.scores((*shape[:-1], 2 * shape[-1]), dtype)[..., ::2]
            case "transposed":
                return self.scores((*shape[:-2], shape[-1], shape[-2]), dtype).mT
            case "rising" | "falling":
                row = self.scores(shape[-1:], dtype).sort(descending=kind == "falling").values
                return self.empty(shape, dtype).copy_(row)
            case "equal":
                return self.empty(shape, dtype).fill_(1)
        raise ValueError(f"unknown kind of scores: {kind}")

    def gradient(self, shape: Sequence[int], dtype: str = "f32") -> Tensor:
        """Random integers this small add up exactly in any order, so there is one right answer."""
        return self.empty(shape, dtype).random_(-LARGEST_GRADIENT, LARGEST_GRADIENT + 1)

    def cropped(self, shape: Sequence[int], dtype: str = "f32") -> Tensor:
        """A strided view: the rows of a wider tensor without their first and last element."""
        return self.random((*shape[:-1], shape[-1] + 2), dtype)[..., 1:-1]

    def permutation(self, count: int, dtype: str) -> Tensor:
        return self.torch.randperm(count, out=self.empty((count,), dtype))

    def indices(self, count: int, rows: int, kind: str) -> Tensor:
        match kind:
            case "uniform":
                return self.empty((count,), "i64").random_(rows)
            case "equal":
                return self.empty((count,), "i64").fill_(rows // 2)
            case "Zipf":
                return self.empty((count,), "i64").copy_(self._zipf_ranks(count) % rows)
        raise ValueError(f"unknown kind of indices: {kind}")

    def _zipf_ranks(self, count: int) -> Tensor:
        """Devroye's rejection method, which accepts about seven candidates in ten."""
        power = ZIPF_EXPONENT - 1
        u, v = self.empty((2, 2 * count + SPARE_CANDIDATES), "f64").uniform_()
        ranks = u.pow_(-1 / power).floor_()
        t_less_one = (power * ranks.reciprocal().log1p_()).expm1_()
        accepted = v * ranks * t_less_one / (2**power - 1) <= (1 + t_less_one) / 2**power
        return ranks[accepted & (ranks < 2.0**63)][:count].long()


def fit(shape: Shape, dtype: str, device: Device, arrays: int = 1) -> Shape:
    """The CPU gets the GPU's shapes, with the first axis halved until this many arrays fit."""
    size = arrays * math.prod(shape) * size_of(dtype)
    if isinstance(device, Cuda) or size <= LARGEST_CPU_RESULT_BYTES:
        return shape
    return fit((shape[0] // 2, *shape[1:]), dtype, device, arrays)


def describe(shape: Sequence[int], dtype: str = "f32") -> str:
    return " x ".join(f"{length:,}" for length in shape) + ("" if dtype == "f32" else f" {dtype}")


def size_of(dtype: str) -> int:
    return int(dtype.lstrip("bfiu")) // 8
