"""The cost of a call itself: an 8 x 8 transpose into a new array, beside the library's own."""

from collections.abc import Iterator
from functools import partial

import rifflebox

from ..case import Case, Peer, Workload
from ..devices import Cuda, Device
from ..jobs import check_against
from ..targets import Speedup, Time
from ..tensors import Tensors

BATCH = 200


def cases(device: Device) -> Iterator[Case]:
    targets = {"torch": Speedup(1)}
    if not isinstance(device, Cuda):
        targets["NumPy"] = Time(2)
    for library, target in targets.items():
        prepare = partial(_workload, device, library)
        yield Case(f"transpose small: 8 x 8 from {library}", target, prepare, BATCH)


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
