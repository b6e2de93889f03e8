"""Take, with as many int64 indices as the axis is long, and `check=False` unless it says so."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rifflebox

from .. import jobs
from ..case import Call, Case
from ..devices import Cuda, Device
from ..jobs import NEARLY_A_COPY, Job
from ..onnx_node import Node
from ..targets import CheckCost, H100Time, Speedup
from ..tensors import Shape, Tensor, Tensors, describe

# Shape, the H100's target in µs, and the CPU's.
COMMON = (
    ((1 << 16, 1024), 187, NEARLY_A_COPY),
    ((1 << 20, 64), 189, NEARLY_A_COPY),
    ((1 << 23, 4), 299, Speedup(3)),
)

# Shape, dtype, axis and kind of indices.
NEARBY = (
    ((1_000_003, 63), "f16", 0, "uniform"),
    ((5_000_011, 3), "f64", 0, "uniform"),
    ((1 << 24,), "f32", 0, "uniform"),
    ((8192, 8192), "f32", 1, "uniform"),
    ((64, 4096, 256), "f32", 1, "uniform"),
    ((1 << 20, 64), "f32", 0, "Zipf"),
    ((1 << 23, 4), "f32", 0, "Zipf"),
    ((1 << 20, 64), "f32", 0, "equal"),
)

STRIDED = (1 << 18, 254)


def cases(device: Device) -> Iterator[Case]:
    on_gpu = isinstance(device, Cuda)
    for shape, microseconds, cpu_target in COMMON:
        target = H100Time(microseconds) if on_gpu else cpu_target
        yield jobs.case(f"take common: {describe(shape)}", target, device, partial(_job, shape))
    for shape, _, _ in COMMON:
        target = CheckCost(1, microseconds=25) if on_gpu else None
        make_job = partial(_job, shape, check=True)
        yield jobs.case(f"take checked: {describe(shape)}", target, device, make_job)
    for shape, dtype, axis, kind in NEARBY:
        name = f"take nearby: {describe(shape, dtype)}, axis {axis}, {kind} indices"
        yield jobs.case(name, None, device, partial(_job, shape, dtype=dtype, axis=axis, kind=kind))
    make_job = partial(_job, STRIDED, strided=True)
    yield jobs.case(f"take strided: {describe(STRIDED)}", None, device, make_job)


def _job(
    shape: Shape,
    tensors: Tensors,
    dtype: str = "f32",
    axis: int = 0,
    kind: str = "uniform",
    check: bool = False,
    strided: bool = False,
) -> Job:
    torch, make_input = tensors.torch, tensors.cropped if strided else tensors.random

    def ours(x: Tensor, indices: Tensor, check: bool = check) -> Call:
        return partial(rifflebox.take, x, indices, axis, check=check)

    return Job(
        inputs=[make_input(shape, dtype), tensors.indices(shape[axis], kind)],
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
