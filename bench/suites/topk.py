"""The largest k values and their indices, in order. Peers may order equal values in any way."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import rifflebox

from .. import jobs
from ..agreement import Agreement, all_same_bits_as_cpu, same_bits_as_cpu
from ..case import Call, Case, Peer, Workload
from ..devices import Cuda, Device, each_to_numpy
from ..environment import installed
from ..jobs import Job
from ..onnx_node import Node
from ..targets import H100Time, Speedup, Target
from ..tensors import Tensor, Tensors
from .max import Search

LARGE_K = 1000
LARGE_K_SCRATCH_BYTES_PER_ELEMENT = 32
# A whole sort is entered as a peer where the axis is at most this many times k.
LONGEST_SORT_PER_K = 32

# k, the search, and the H100's target in µs.
COMMON = (
    (50, Search((64, 128_256), 1), 50),
    (300, Search((32, 672_000), 1), 110),
    (8, Search((1 << 20, 64), 1), 250),
    (2048, Search((4096, 32_768), 1), 400),
)

# These are shorter than a launch from Python, so they are replayed from a graph.
CALLS_IN_A_GRAPH = 20
IN_A_GRAPH = (
    (1024, Search((1, 1 << 24), 1), 35),
    (2048, Search((1, 131_072), 1), 14),
    (2048, Search((64, 131_072), 1), 30),
    (50, Search((1, 128_256), 1), 7),
)

NEARBY = (
    (50, Search((1, 128_256), 1)),
    (40, Search((256, 50_257), 1)),
    (50, Search((256, 50_257), 1, "f16")),
    (50, Search((256, 50_257), 1, "bf16")),
    (100, Search((4096, 8191), 1, "u8")),
    (100, Search((2048, 8191), 1, "i64")),
    (100, Search((1, 1 << 24), 1)),
    (1, Search((8192, 8191), 1)),
    (5, Search((65_537, 1000), 1)),
    (8, Search((1 << 18, 256), 1, "bf16")),
    (5, Search((400_009, 80), 1)),
    (3, Search((1_000_003, 21), 1)),
    (2, Search((1 << 22, 3), 1)),
    (5, Search((32, 80, 8400), 1)),
    (10, Search((4096, 8191), 0)),
    (100, Search((1 << 22, 3), 0)),
    (2048, Search((64, 128_256), 1)),
    (30_000, Search((16, 672_000), 1)),
    (50_257, Search((64, 50_257), 1)),
    (1 << 23, Search((1, 1 << 23), 1)),
    (64, Search((1 << 17, 64), 1)),
    (50, Search((64, 128_256), 1, kind="rising")),
    (50, Search((64, 128_256), 1, kind="falling")),
    (50, Search((64, 128_256), 1, kind="equal")),
    (8, Search((1 << 19, 64), 1, kind="rising")),
)

STRIDED = (
    (50, Search((64, 128_256), 1, kind="strided")),
    (50, Search((64, 128_256), 1, kind="every other")),
)


def cases(device: Device) -> Iterator[Case]:
    def case(label: str, k: int, search: Search, target: Target | None = None) -> Case:
        name = f"topk {label}: {k:,} of {search}"
        return jobs.case(name, target, device, partial(job, k, search))

    for k, search, microseconds in COMMON:
        target = H100Time(microseconds) if isinstance(device, Cuda) else Speedup(2)
        yield case("common", k, search, target)
    for k, search in NEARBY:
        yield case("nearby", k, search)
    for k, search in STRIDED:
        yield case("strided", k, search)
    if isinstance(device, Cuda):
        for k, search, microseconds in IN_A_GRAPH:
            name = f"topk {CALLS_IN_A_GRAPH} times in a graph: {k:,} of {search}"
            target = H100Time(CALLS_IN_A_GRAPH * microseconds)
            yield Case(name, target, partial(_graph_workload, device, k, search))


def _graph_workload(device: Cuda, k: int, search: Search) -> Workload:
    torch, x = device.torch, search.make(Tensors(device))

    def captured(topk: Any) -> Call:
        topk(x, k, search.axis)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = [topk(x, k, search.axis) for _ in range(CALLS_IN_A_GRAPH)]
        return lambda: graph.replay() or results[-1]

    def same_values(ours: list[np.ndarray], theirs: list[np.ndarray]) -> Agreement:
        return same_bits_as_cpu(ours[0], theirs[0])

    on_cpu = partial(rifflebox.topk, x.cpu().numpy(), k, search.axis)
    return Workload(
        ours=captured(rifflebox.topk),
        items=x.numel(),
        check=partial(all_same_bits_as_cpu, on_cpu),
        peers=lambda _: [Peer("torch", partial(captured, torch.topk), same_values)],
        fetch=each_to_numpy,
    )


def job(k: int, search: Search, tensors: Tensors) -> Job:
    torch, x, axis = tensors.torch, search.make(tensors), search.axis
    length, before = search.shape[axis], (slice(None),) * axis

    def by_sorting(x: Tensor) -> list[Tensor]:
        ordered = x.sort(dim=axis, descending=True, stable=True)
        return [each.narrow(axis, 0, k).contiguous() for each in ordered]

    def numpy_partition(out: list[np.ndarray], x: np.ndarray) -> None:
        best = np.argpartition(x, length - k, axis)[(*before, slice(length - k, None))]
        values = np.take_along_axis(x, best, axis)
        order = np.flip(values.argsort(axis), axis)
        for result, unordered in zip(out, (values, best), strict=True):
            result[...] = np.take_along_axis(unordered, order, axis)

    def first_of(rising: np.ndarray, out: list[np.ndarray], x: np.ndarray) -> None:
        out[1][...] = np.flip(rising, axis)[(*before, slice(k))]
        out[0][...] = np.take_along_axis(x, out[1], axis)

    def opencv(out: list[np.ndarray], x: np.ndarray) -> None:
        cv2 = installed("cv2")
        first_of(cv2.sortIdx(x, cv2.SORT_EVERY_ROW), out, x)

    def jax(jnp: Any, x: Any) -> list[Any]:
        results = installed("jax").lax.top_k(jnp.moveaxis(x, axis, -1), k)
        return [jnp.moveaxis(each, -1, axis) for each in results]

    eager = {"torch": lambda x: torch.topk(x, k, axis)}
    on_cpu = {
        "NumPy": numpy_partition,
        "torch": lambda out, x: torch.topk(x, k, axis, out=tuple(out)),
    }
    if length <= LONGEST_SORT_PER_K * k:
        eager["torch sort"] = by_sorting
        on_cpu["NumPy sort"] = lambda out, x: first_of(x.argsort(axis), out, x)
        if (x.ndim, axis) == (2, 1):
            on_cpu["OpenCV"] = opencv
    return Job(
        inputs=[x],
        ours=lambda x: partial(rifflebox.topk, x, k, axis),
        eager=eager,
        jax=jax,
        on_cpu=on_cpu,
        onnx=lambda x: Node("TopK", [x, np.array([k])], {"axis": axis}),
        extra_scratch_bytes=LARGE_K_SCRATCH_BYTES_PER_ELEMENT * x.numel() if k >= LARGE_K else 0,
        reference=by_sorting,
        check_peer=partial(jobs.check_selection, x, axis),
    )
