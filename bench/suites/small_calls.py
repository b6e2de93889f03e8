"""Fixed costs: of a call itself, of each piece, and of a new result's pages."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import rifflebox

from ..agreement import same_bits_as_cpu
from ..case import Case, Peer, Workload
from ..devices import Cuda, Device
from ..jobs import check_against
from ..targets import Growth, Speedup, Time
from ..tensors import Tensors

BATCH = 200
PIECES = 30_000


def cases(device: Device) -> Iterator[Case]:
    targets = {"torch": Speedup(1)}
    if not isinstance(device, Cuda):
        targets["NumPy"] = Time(2)
    for library, target in targets.items():
        prepare = partial(_workload, device, library)
        yield Case(f"transpose small: 8 x 8 from {library}", target, prepare, BATCH)
    if not isinstance(device, Cuda):
        yield Case(f"concat small: {PIECES:,} arrays of 10 from NumPy", Speedup(1 / 1.4), _pieces)
        name = "max into new tensors: 5,000,000 x 5, axis 1"
        yield Case(name, Growth(2, "with out="), partial(_new_tensors, device))


def _pieces() -> Workload:
    pieces = [row.copy() for row in np.random.default_rng(0).random((PIECES, 10), np.float32)]
    numpy = Peer("NumPy", lambda: partial(np.concatenate, pieces), same_bits_as_cpu)
    return Workload(partial(rifflebox.concat, pieces), PIECES, peers=lambda _: [numpy])


def _new_tensors(device: Device) -> Workload:
    x = Tensors(device).torch.randn(5_000_000, 5)
    out = x.max(1)
    torch = Peer("torch", lambda: partial(x.max, 1), same_bits_as_cpu)
    return Workload(
        ours=partial(rifflebox.max, x, 1),
        items=x.numel(),
        peers=lambda _: [torch],
        baseline=partial(rifflebox.max, x, 1, out=tuple(out)),
        fetch=lambda result: result[0].numpy(),
    )


def _workload(device: Device, library: str) -> Workload:
    tensor = Tensors(device).random((8, 8))
    if library == "NumPy":
        x, theirs = tensor.numpy(), lambda: x.T.copy()
    else:
        x, theirs = tensor, lambda: x.t().contiguous()
    check = partial(check_against, tensor.t())
    return Workload(
        ours=lambda: rifflebox.transpose(x),
        items=tensor.numel(),
        check=check,
        peers=lambda _: [Peer(library, lambda: theirs, lambda _, result: check(result))],
        fetch=lambda result: result,
    )
