"""Take, with int64 indices, and `check=False` unless it says so."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

import rifflebox

from .. import jobs
from ..case import Call, Case
from ..devices import Cuda, Device
from ..jobs import NEARLY_A_COPY, Job
from ..onnx_node import Node
from ..targets import H100Time, Overhead, Speedup
from ..tensors import Shape, Tensor, Tensors, describe


@dataclass(frozen=True)
class Lookup:
    """A table, and the indices into one of its axes."""

    shape: Shape
    dtype: str = "f32"
    axis: int = 0
    # As `Tensors.indices` names it.
    kind: str = "uniform"
    # None is for as many as the axis is long.
    count: int | None = None

    @property
    def rows(self) -> int:
        return self.shape[self.axis]

    @property
    def taken_shape(self) -> Shape:
        return (*self.shape[: self.axis], self.count or self.rows, *self.shape[self.axis + 1 :])

    def indices(self, tensors: Tensors) -> Tensor:
        return tensors.indices(self.count or self.rows, self.rows, self.kind)

    def __str__(self) -> str:
        axis = f", axis {self.axis}" if self.axis else ""
        count = f"{self.count:,} " if self.count else ""
        return f"{describe(self.shape, self.dtype)}{axis}, {count}{self.kind} indices"


# Shape, the H100's target in µs, and the CPU's.
COMMON = (
    ((1 << 16, 1024), 187, NEARLY_A_COPY),
    ((1 << 20, 64), 189, NEARLY_A_COPY),
    ((1 << 23, 4), 299, Speedup(3)),
)

NEARBY = (
    Lookup((1_000_003, 63), "f16"),
    Lookup((5_000_011, 3), "f64"),
    Lookup((1 << 24,)),
    Lookup((8192, 8192), axis=1),
    Lookup((32, 1080, 1920, 3), "u8", axis=3),
    Lookup((64, 4096, 256), axis=1),
    Lookup((1 << 20, 64), kind="Zipf"),
    Lookup((1 << 23, 4), kind="Zipf"),
    Lookup((1 << 20, 64), kind="equal"),
)

STRIDED = (1 << 18, 254)


def cases(device: Device) -> Iterator[Case]:
    on_gpu = isinstance(device, Cuda)
    for shape, microseconds, cpu_target in COMMON:
        target = H100Time(microseconds) if on_gpu else cpu_target
        make_job = partial(job, Lookup(shape), False)
        yield jobs.case(f"take common: {describe(shape)}", target, device, make_job)
    for shape, _, _ in COMMON:
        target = Overhead(1, microseconds=25) if on_gpu else None
        make_job = partial(job, Lookup(shape), True)
        yield jobs.case(f"take checked: {describe(shape)}", target, device, make_job)
    for lookup in NEARBY:
        yield jobs.case(f"take nearby: {lookup}", None, device, partial(job, lookup, False))
    make_job = partial(job, Lookup(STRIDED), False, strided=True)
    yield jobs.case(f"take strided: {describe(STRIDED)}", None, device, make_job)


def job(lookup: Lookup, check: bool, tensors: Tensors, strided: bool = False) -> Job:
    torch, axis = tensors.torch, lookup.axis
    make_input = tensors.cropped if strided else tensors.random

    def ours(x: Tensor, indices: Tensor, check: bool = check) -> Call:
        return partial(rifflebox.take, x, indices, axis, check=check)

    return Job(
        inputs=[make_input(lookup.shape, lookup.dtype), lookup.indices(tensors)],
        ours=ours,
        baseline=partial(ours, check=False) if check else None,
        eager={"torch": lambda x, indices: x.index_select(axis, indices)},
        jax=lambda jnp, x, indices: jnp.take(x, indices, axis, mode="clip"),
        on_cpu={
            # In its default mode, NumPy fills a buffer and then copies that to `out`.
            "NumPy": lambda out, x, indices: np.take(x, indices, axis, out, mode="clip"),
            "torch": lambda out, x, indices: torch.index_select(x, axis, indices, out=out),
        },
        onnx=lambda x, indices: Node("Gather", [x, indices], {"axis": axis}),
    )
