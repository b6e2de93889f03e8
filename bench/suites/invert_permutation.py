"""The inverse of a random permutation. The peers scatter, and never check that it is one."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rifflebox

from .. import jobs
from ..case import Call, Case
from ..devices import Cuda, Device
from ..jobs import Job
from ..onnx_node import Node
from ..targets import H100Time, Overhead, Speedup
from ..tensors import Tensor, Tensors, describe

# Label, count, dtype, `check` and target.
ON_GPU = (
    ("common", 1 << 24, "i64", False, H100Time(700)),
    ("checked", 1 << 24, "i64", True, Overhead(1.5, microseconds=25)),
)
ON_CPU = (
    ("common", 10_000_000, "i64", False, None),
    ("checked", 10_000_000, "i64", True, Speedup(1.5)),
)
NEARBY = (
    ("nearby", 20_000_003, "i32", False, None),
    ("nearby", 1_000_003, "i64", False, None),
)


def cases(device: Device) -> Iterator[Case]:
    rows = ON_GPU if isinstance(device, Cuda) else ON_CPU
    for label, count, dtype, check, target in (*rows, *NEARBY):
        name = f"invert_permutation {label}: {describe((count,), dtype)}"
        make_job = partial(job, count, dtype, check)
        yield jobs.case(name, target, device, make_job)


def job(count: int, dtype: str, check: bool, tensors: Tensors) -> Job:
    torch = tensors.torch
    # The CPU's peers are spared making these.
    positions = torch.arange(count, out=tensors.empty((count,), dtype))

    def ours(p: Tensor, check: bool = check) -> Call:
        return partial(rifflebox.invert_permutation, p, check=check)

    def scatter(p: Tensor) -> Tensor:
        values = torch.arange(count, dtype=p.dtype, device=p.device)
        return torch.empty_like(p).scatter_(0, p.long(), values)

    def numpy_into(out: np.ndarray, p: np.ndarray) -> None:
        out[p] = positions.numpy()

    return Job(
        inputs=[tensors.permutation(count, dtype)],
        ours=ours,
        baseline=partial(ours, check=False) if check else None,
        eager={"torch": scatter},
        jax=lambda jnp, p: (
            jnp.empty_like(p)
            .at[p]
            .set(jnp.arange(count, dtype=p.dtype), mode="promise_in_bounds", unique_indices=True)
        ),
        on_cpu={
            "NumPy": numpy_into,
            "torch": lambda out, p: out.scatter_(0, p.long(), positions),
            "torch index_put": lambda out, p: out.index_put_((p,), positions),
        },
        onnx=lambda p: Node("ScatterElements", [np.zeros_like(p), p, positions.numpy()]),
    )
