"""An `Operator` as a `torch.autograd.Function`.

Unlike the dispatcher, a function passes lists and scalars on as they are, so the native module
gives the same results and errors as it does without a gradient. It also has a forward mode.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import torch
from torch.autograd import forward_ad

from rifflebox._torch.operator import Arguments, Operator

Call = Callable[[type[Operator], Arguments], Any]


def apply(operator: type[Operator], arguments: Arguments, run: Call, again: Call | None) -> Any:
    """Record a call that `run` computes. `again` is given inside a transform, for `vmap`."""
    function = _function(operator, run, again)  # type: ignore[arg-type]
    results = function.apply(*_spread(operator, arguments))
    return list(results) if operator.results is None else results


def plain(operator: type[Operator]) -> Callable[..., Any]:
    """The short way to record a call that reverse-mode autograd alone must see.

    The native module calls it with the values of `operator.names`.
    """
    names, run, save, derive = operator.names, operator.run, operator.save, operator.backward
    places = [names.index(name) for name in operator.saved_names]
    # With fewer than two places, only a slice gives a tuple.
    few = slice(min(places, default=0), max(places, default=-1) + 1)
    pick = itemgetter(*places) if len(places) > 1 else itemgetter(few)

    def forward(ctx: Any, *values: Any) -> Any:
        output, ctx.is_plain = run(*values), True
        saved = pick(values)  # PyTorch 2.4's compiler fails on this inside the next call.
        save(ctx, output, *saved)
        return output

    def backward(ctx: Any, *grads: Any) -> Any:
        return (*map(derive(ctx, *grads).get, names),)

    def forward_of_list(ctx: Any, *values: Any) -> Any:
        count = len(values) - len(names) + 1
        return forward(ctx, values[:count], *values[count:])

    def forward_to_list(ctx: Any, *values: Any) -> Any:
        return tuple(forward(ctx, *values))

    has_lists = operator.takes_list or operator.results is None
    methods: dict[str, Callable[..., Any]] = {"forward": forward, "backward": backward}
    if has_lists:
        with_lists = forward_of_list if operator.takes_list else forward_to_list
        methods = {"forward": with_lists, "backward": _backward(operator)}
    # `Function.apply` only adds what transforms need, and before PyTorch 2.16 takes microseconds.
    record: Callable[..., Any] = super(torch.autograd.Function, _define(operator, methods)).apply
    if operator.takes_list:
        return lambda arrays, *options: record(*arrays, *options)
    return (lambda *values: list(record(*values))) if has_lists else record


def _spread(operator: type[Operator], arguments: Arguments) -> Sequence[Any]:
    """A function sees only tensors that are arguments, not those in a list."""
    first, *others = map(arguments.get, operator.names)
    return (*first, *others) if operator.takes_list else (first, *others)  # type: ignore[misc]


def _gather(operator: type[Operator], values: Sequence[Any]) -> Arguments:
    """The inverse of `_spread`."""
    if operator.takes_list:
        count = len(values) - len(operator.names) + 1
        values = (list(values[:count]), *values[count:])
    return dict(zip(operator.names, values, strict=True))


def _as_results(results: Any) -> Any:
    return tuple(results) if isinstance(results, list) else results


def _backward(operator: type[Operator]) -> Callable[..., Any]:
    def backward(ctx: Any, *grads: Any) -> Any:
        nested = [grads] if operator.results is None else grads
        return _spread(operator, operator.backward(ctx, *nested))

    return backward


def _define(operator: type[Operator], methods: dict[str, Callable[..., Any]]) -> Any:
    namespace = {name: staticmethod(method) for name, method in methods.items()}
    return type(operator.__name__, (torch.autograd.Function,), namespace)


@cache
def _function(operator: type[Operator], run: Call, again: Call | None) -> Any:
    def forward(*values: Any) -> Any:
        return _as_results(run(operator, _gather(operator, values)))

    def setup_context(ctx: Any, values: Sequence[Any], output: Any) -> None:
        ctx.is_plain = False
        operator.save_from(ctx, output, _gather(operator, values))

    def forward_with_context(ctx: Any, *values: Any) -> Any:
        output = forward(*values)
        setup_context(ctx, values, output)
        return output

    def jvp(ctx: Any, *tangents: Any) -> Any:
        # PyTorch turns this off here, which would drop the tangents of an outer `jvp`.
        with forward_ad._set_fwd_grad_enabled(True):
            return _as_results(operator.tangent(ctx, **_gather(operator, tangents)))

    def vmap(info: Any, axes: Sequence[Any], *values: Any) -> tuple[Any, Any]:
        assert again is not None
        arguments = _gather(operator, values)
        results = mapped(operator, again, info.batch_size, _gather(operator, axes), arguments)
        if isinstance(results, torch.Tensor):
            return results, 0
        return tuple(results), tuple(None if each is None else 0 for each in results)

    methods: dict[str, Callable[..., Any]] = {"backward": _backward(operator), "jvp": jvp}
    if again is None:
        # PyTorch takes much longer to call the form that the transforms need.
        return _define(operator, methods | {"forward": forward_with_context})
    more: dict[str, Any] = {"forward": forward, "setup_context": setup_context, "vmap": vmap}
    return _define(operator, methods | more)


def mapped(
    operator: type[Operator], call: Call, count: int, axes: Arguments, arguments: Arguments
) -> Any:
    """The rule for `vmap`: `call` each of `count` items along `axes`, and stack the results."""

    def item(value: Any, axis: Any, place: int) -> Any:
        if isinstance(axis, int):
            return value.select(axis, place)
        if isinstance(axis, list):
            return [item(*pair, place) for pair in zip(value, axis, strict=True)]
        return value

    results = [
        call(operator, {name: item(each, axes.get(name), at) for name, each in arguments.items()})
        for at in range(count)
    ]
    stacked = _stacked(operator, results)
    return list(stacked) if operator.results is None else stacked


def _stacked(operator: type[Operator], results: Sequence[Any]) -> Any:
    if not results:
        raise ValueError(f"{operator.name}: vmap is over an empty axis")
    if results[0] is None:
        return None
    if not isinstance(results[0], torch.Tensor):
        return tuple(_stacked(operator, column) for column in zip(*results, strict=True))
    if any(result.shape != results[0].shape for result in results):
        raise ValueError(f"{operator.name}: vmap cannot stack results of different lengths")
    return torch.stack(results)
