"""The gradient of taking rows, with as many int64 indices as rows, and unchecked by default."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rifflebox

from .. import jobs
from ..case import Call, Case
from ..devices import Cuda, Device
from ..jobs import Job
from ..onnx_node import Node
from ..targets import H100Time, Speedup, Target
from ..tensors import Shape, Tensor, Tensors, describe

SCRATCH_BYTES_PER_INDEX = 32
SCRATCH_BYTES_PER_ROW = 8

# Shape, the H100's target in µs, and the CPU's.
COMMON = (
    ((1 << 16, 1024), 270, None),
    ((1 << 20, 64), 400, Speedup(1.5)),
    ((1 << 23, 4), 1_100, Speedup(1.5)),
)

# Shape, dtype and kind of indices.
NEARBY = (
    ((1_000_003, 63), "f32", "uniform"),
    ((1 << 20, 32), "f64", "uniform"),
    ((1 << 24, 1), "f32", "uniform"),
    ((1 << 16, 1024), "f32", "equal"),
    ((1 << 23, 4), "f32", "equal"),
)


def cases(device: Device) -> Iterator[Case]:
    def case(label: str, shape: Shape, dtype: str, kind: str, target: Target | None) -> Case:
        name = f"take_backward {label}: {describe(shape, dtype)}, {kind} indices"
        return jobs.case(
            name, target, device, partial(_job, shape, dtype, kind, label == "checked")
        )

    for shape, microseconds, cpu_target in COMMON:
        target = H100Time(microseconds) if isinstance(device, Cuda) else cpu_target
        for kind in ("uniform", "Zipf"):
            yield case("common", shape, "f32", kind, target)
    for shape, _, _ in COMMON:
        yield case("checked", shape, "f32", "uniform", None)
    for shape, dtype, kind in NEARBY:
        yield case("nearby", shape, dtype, kind, None)


def _job(shape: Shape, dtype: str, kind: str, check: bool, tensors: Tensors) -> Job:
    torch, rows = tensors.torch, shape[0]
    grad = tensors.gradient(shape, dtype)

    def ours(grad: Tensor, indices: Tensor, check: bool = check) -> Call:
        return partial(rifflebox.take_backward, grad, indices, rows, check=check)

    def index_add(grad: Tensor, indices: Tensor) -> Tensor:
        return grad.new_zeros(shape).index_add_(0, indices, grad)

    def embedding_backward(grad: Tensor, indices: Tensor) -> Tensor:
        # On a GPU it sorts the indices, and is the fastest of PyTorch's deterministic ways.
        return torch.ops.aten.embedding_dense_backward(grad, indices, rows, -1, False)

    def numpy_into(out: np.ndarray, grad: np.ndarray, indices: np.ndarray) -> None:
        out.fill(0)
        np.add.at(out, indices, grad)

    return Job(
        inputs=[grad, tensors.indices(rows, kind)],
        ours=ours,
        baseline=partial(ours, check=False) if check else None,
        eager={"torch atomic": index_add, "torch deterministic": embedding_backward},
        jax=lambda jnp, grad, indices: (
            jnp.zeros_like(grad).at[indices].add(grad, mode="promise_in_bounds")
        ),
        on_cpu={
            "NumPy": numpy_into,
            "torch": lambda out, grad, indices: out.zero_().index_add_(0, indices, grad),
            "torch embedding": lambda _, grad, indices: embedding_backward(grad, indices),
        },
        onnx=lambda grad, indices: Node(
            "ScatterND", [np.zeros_like(grad), indices[:, None], grad], {"reduction": "add"}
        ),
        extra_scratch_bytes=(SCRATCH_BYTES_PER_INDEX + SCRATCH_BYTES_PER_ROW) * rows,
    )
