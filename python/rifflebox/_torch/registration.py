"""What PyTorch's dispatcher and its exporter are told."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils import _pytree

import rifflebox
from rifflebox import _native
from rifflebox._torch import calls  # noqa: F401  It defines every operator.
from rifflebox._torch.functions import mapped
from rifflebox._torch.operator import OPERATORS, Arguments, Operator
from rifflebox._torch.shortcut import add_shortcut
from rifflebox._torch.state import carries_tangents


def register_all() -> None:
    for operator in OPERATORS.values():
        _register(operator)
    # `torch.export.save` refuses a named tuple that it has no name for.
    register_tuple = getattr(_pytree, "_register_namedtuple", None)
    for result in (rifflebox.Selection, rifflebox.Detections):
        if register_tuple and result not in _pytree.SUPPORTED_NODES:
            register_tuple(result, serialized_type_name=f"rifflebox.{result.__name__}")


def _schema(operator: type[Operator]) -> str:
    def declared(kind: str, name: str) -> str:
        default = f"={operator.defaults[name]!r}" if name in operator.added else ""
        return f"{kind} {name}{default}"

    parameters = ", ".join(declared(*parameter) for parameter in operator.parameters)
    if operator.results is None:
        return f"({parameters}) -> Tensor[]"
    results = ", ".join(["Tensor"] * len(operator.results))
    return f"({parameters}) -> {results if len(operator.results) == 1 else f'({results})'}"


def _register(operator: type[Operator]) -> None:
    names = [name for _, name in operator.parameters]
    written = [name for kind, name in operator.parameters if "!" in kind]

    def by_name(values: Sequence[Any]) -> Arguments:
        """The dispatcher leaves out the last values if they are their defaults."""
        return operator.from_schema(operator.defaults | dict(zip(names, values, strict=False)))

    def without_gaps(results: Any, values: Sequence[Any]) -> Any:
        """A result that is not wanted is an empty vector here."""
        if "wanted" not in names:
            return results
        return tuple(values[0].new_empty(0) if each is None else each for each in results)

    def run(*values: Any) -> Any:
        # The dispatcher has no forward mode, and by now a tangent would be gone without a trace.
        if (operator.is_differentiable or written) and carries_tangents():
            raise ValueError(f"{operator.name}: a traced program has no forward-mode gradients")
        return without_gaps(operator.run(**by_name(values)), values)

    def fake(*values: Any) -> Any:
        return without_gaps(operator.fake(**by_name(values)), values)

    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.is_plain = False
        operator.save_from(ctx, output, by_name(inputs))

    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return tuple(map(operator.backward(ctx, *grads).get, names[: len(ctx.needs_input_grad)]))

    def vmap(info: Any, axes: Sequence[Any], *values: Any) -> tuple[Any, int]:
        named = [dict(zip(names, each, strict=False)) for each in (axes, values)]
        return mapped(operator, lambda _, item: custom(*item.values()), info.batch_size, *named), 0

    options: dict[str, Any] = {"mutates_args": written, "schema": _schema(operator)}
    # Versions without this tag take no tags, and those before 2.5 no rule for `vmap`.
    if not operator.is_capturable and hasattr(torch.Tag, "cudagraph_unsafe"):
        options["tags"] = (torch.Tag.cudagraph_unsafe,)
    custom = torch.library.custom_op(f"rifflebox::{operator.name}", run, **options)
    custom.register_fake(fake)
    if operator.is_differentiable:
        custom.register_autograd(backward, setup_context=setup_context)
    if not written and hasattr(custom, "register_vmap"):
        custom.register_vmap(vmap)
    # An operator whose schema is its native signature needs no names.
    if operator.name in _native.OPERATORS:
        is_direct = tuple(names) == operator.names[: len(names)] and "wanted" not in names
        add_shortcut(operator, operator.by_position() if is_direct else run)
