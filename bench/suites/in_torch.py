"""Calls as a PyTorch program makes them: after a layer, with gradients, and compiled."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import rifflebox

from ..agreement import all_of, same_bits_as_cpu
from ..case import After, Call, Case, Peer, Workload
from ..devices import Cuda, Device, pieces, to_numpy
from ..targets import Growth, H100Time, Overhead, Speedup
from ..tensors import Tensor, Tensors
from .detect import default_head

LAYERS = 20
LAYER_SHAPE = (8, 256, 512)

# Ours and PyTorch's, which may be missing.
Pair = tuple[Call, Call | None]
Layer = Callable[[Tensor], Tensor]


def cases(device: Device) -> Iterator[Case]:
    if not isinstance(device, Cuda):
        for name, (make, target) in AFTER_A_LAYER.items():
            yield Case(f"after a layer: {name}", target, partial(_after_a_layer, device, make))
        return
    for name, (make, *microseconds) in CHAINS.items():
        for passes, limit in zip(("forward", "forward and backward"), microseconds, strict=True):
            prepare = partial(_chain, device, make, with_backward=passes != "forward")
            title = f"{LAYERS} layers with gradients: {name}, {passes}"
            yield Case(title, H100Time(LAYERS * limit), prepare, least_seconds=0.3)
    target = Overhead(1, 10, "eager after an empty compiled function")
    yield Case("compiled: detect of 1 image", target, partial(_compiled, device), least_seconds=0.3)


def _fetch(results: Any) -> list[Any]:
    return [to_numpy(result.detach()) for result in pieces(results)]


def _same(ours: list[Any], theirs: list[Any]) -> Any:
    return all_of(same_bits_as_cpu(*pair) for pair in zip(ours, theirs, strict=True))


def _maximum(torch: Any) -> Pair:
    a, b = torch.randn(2, 2, 256, 64, 64)
    return partial(rifflebox.maximum, a, b), partial(torch.maximum, a, b)


def _concat(torch: Any) -> Pair:
    both = list(torch.randn(2, 1, 256, 64, 64))
    return partial(rifflebox.concat, both, 1), partial(torch.cat, both, 1)


def _transpose(torch: Any) -> Pair:
    x, outs = torch.randn(8, 256, 64, 64), torch.empty(2, 8, 64, 64, 256)
    ours = partial(rifflebox.transpose, x, (0, 2, 3, 1), out=outs[0])
    return ours, partial(outs[1].copy_, x.permute(0, 2, 3, 1))


def _max(torch: Any) -> Pair:
    x = torch.randn(8, 256, 64, 64)
    return partial(rifflebox.max, x, 1), partial(x.max, 1)


def _detect(torch: Any) -> Pair:
    return partial(rifflebox.detect, torch.from_numpy(default_head(8))), None


AFTER_A_LAYER = {
    "maximum 2 x 256 x 64 x 64": (_maximum, Speedup(1)),
    "concat of two 1 x 256 x 64 x 64, axis 1": (_concat, Speedup(1)),
    "transpose 8 x 256 x 64 x 64, axes 0231, with out=": (_transpose, Growth(1.15, "alone")),
    "max 8 x 256 x 64 x 64, axis 1": (_max, Growth(1.15, "alone")),
    "detect 8 x 84 x 8,400": (_detect, Growth(1.3, "alone")),
}


def _after_a_layer(device: Device, make: Callable[[Any], Pair]) -> Workload:
    torch = Tensors(device).torch
    (ours, theirs), weights = make(torch), torch.randn(512, 512)
    layer = partial(torch.mm, weights, weights)
    peers = [Peer("torch", lambda: After(layer, theirs), _same)] if theirs else []
    return Workload(After(layer, ours), 1, peers=lambda _: peers, baseline=ours, fetch=_fetch)


def _maximum_layers(torch: Any, x: Tensor) -> tuple[Layer, Layer]:
    floor = torch.randn_like(x)
    return lambda x: rifflebox.maximum(x, floor), lambda x: torch.maximum(x, floor)


def _transpose_layers(torch: Any, x: Tensor) -> tuple[Layer, Layer]:
    return lambda x: rifflebox.transpose(x, (0, 2, 1)), lambda x: x.permute(0, 2, 1).contiguous()


def _take_layers(torch: Any, x: Tensor) -> tuple[Layer, Layer]:
    rows = torch.randperm(x.shape[1], device=x.device)
    return lambda x: rifflebox.take(x, rows, 1, check=False), lambda x: x.index_select(1, rows)


def _swap_layers(torch: Any, x: Tensor) -> tuple[Layer, Layer]:
    def theirs(x: Tensor) -> Tensor:
        return torch.cat([piece.contiguous() for piece in x.split([200, 312], 2)][::-1], 2)

    return lambda x: rifflebox.concat(rifflebox.split(x, [200, 312], 2)[::-1], 2), theirs


def _max_layers(torch: Any, x: Tensor) -> tuple[Layer, Layer]:
    return lambda x: rifflebox.max(x, 2, keepdims=True)[0], lambda x: x.max(2, keepdim=True)[0]


# What makes the layers, and a layer's targets in µs.
CHAINS = {
    "maximum": (_maximum_layers, 13, 48),
    "transpose": (_transpose_layers, 12, 32),
    "take": (_take_layers, 12, 48),
    "max": (_max_layers, 13, 48),
    "split and concat": (_swap_layers, 2 * 13, 2 * 32),
}


def _chain(device: Device, make: Callable[..., Any], with_backward: bool) -> Workload:
    torch = Tensors(device).torch
    start = torch.randn(LAYER_SHAPE, device=device.name, requires_grad=True)

    def run(layer: Layer) -> Any:
        x = start
        for _ in range(LAYERS):
            x = layer(x)
        return torch.autograd.grad(x, start, x.detach()) if with_backward else x

    ours, theirs = (partial(run, layer) for layer in make(torch, start))
    return Workload(ours, 1, peers=lambda _: [Peer("torch", lambda: theirs, _same)], fetch=_fetch)


def _compiled(device: Device) -> Workload:
    torch, head = Tensors(device).torch, device.put(default_head(1))
    compiled = torch.compile(lambda head: tuple(rifflebox.detect(head)), fullgraph=True)
    empty = torch.compile(lambda head: head.new_empty(0), fullgraph=True)

    def eager() -> Any:
        empty(head)
        return rifflebox.detect(head)

    check = partial(_same, _fetch(eager()))
    return Workload(partial(compiled, head), 1, check=check, baseline=eager, fetch=_fetch)
