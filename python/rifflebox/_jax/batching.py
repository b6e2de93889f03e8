"""`jax.vmap`: one call for the whole batch where the operator has a way, and else a loop."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp

from rifflebox._jax.xla import Arrays, Call

# It gets arrays that all have the batch first, and gives a call whose results have it first too.
Rule = Callable[[Call, Arrays], tuple[Call, Arrays]]


def batchable(call: Call, arrays: Arrays) -> list[Any]:
    specs = call.specs(arrays)
    run = jax.custom_batching.custom_vmap(lambda arrays: call.run(arrays))

    def rule(count: int, flags: list[Any], arrays: Arrays) -> tuple[Any, Any]:
        results = _batched(call, count, flags[0], arrays)
        shaped = jax.tree.map(lambda x, spec: x.reshape(count, *spec.shape), results, specs)
        return shaped, jax.tree.map(lambda _: True, shaped)

    run.def_vmap(rule)
    results: list[Any] = run(arrays)
    return results


def _batched(call: Call, count: int, flags: Arrays, arrays: Arrays) -> Any:
    if call.name in ("take", "take_backward") and not flags["indices"]:
        return batchable(call.changed(axis=_shifted(call.options["axis"])), arrays)
    if call.name == "take" and not flags["x"]:
        axis = call.options["axis"] % arrays["x"].ndim
        return [jnp.moveaxis(batchable(call, arrays)[0], axis, 0)]
    if call.name in _RULES:
        # `minimum` and `maximum` broadcast by themselves.
        length = 1 if call.name in ("minimum", "maximum") else count

        def spread(x: Any, has_batch: bool) -> Any:
            return x if has_batch else jnp.broadcast_to(x, (length, *x.shape))

        return batchable(*_RULES[call.name](call, jax.tree.map(spread, arrays, flags)))

    def run_item(item: Arrays) -> Any:
        whole = jax.tree.map(lambda x, part: x if part is None else part, arrays, item)
        return batchable(call, whole)

    mapped = jax.tree.map(lambda x, has_batch: x if has_batch else None, arrays, flags)
    return jax.lax.map(run_item, mapped)


def _shifted(axis: int) -> int:
    return axis if axis < 0 else axis + 1


def _along_an_axis(call: Call, arrays: Arrays) -> tuple[Call, Arrays]:
    if call.options["axis"] is not None:
        return call.changed(axis=_shifted(call.options["axis"])), arrays
    return call.changed(axis=1), jax.tree.map(
        lambda x: x.reshape(len(x), prod(x.shape[1:])), arrays
    )


def _transposing(call: Call, arrays: Arrays) -> tuple[Call, Arrays]:
    axes = call.options["axes"]
    axes = reversed(range(arrays["x"].ndim - 1)) if axes is None else axes
    return call.changed(axes=[0, *map(_shifted, axes)]), arrays


def _broadcasting(call: Call, arrays: Arrays) -> tuple[Call, Arrays]:
    rank = max(x.ndim for x in arrays.values())
    return call, jax.tree.map(lambda x: jnp.expand_dims(x, range(1, 1 + rank - x.ndim)), arrays)


def _over_images(call: Call, arrays: Arrays) -> tuple[Call, Arrays]:
    return call, jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), arrays)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(["argmax", "argmin", "max", "min", "topk"], _along_an_axis),
    **dict.fromkeys(["concat", "select_backward", "split"], _along_an_axis),
    **dict.fromkeys(["maximum", "maximum_backward", "minimum", "minimum_backward"], _broadcasting),
    **dict.fromkeys(["detect", "nms_padded"], _over_images),
    "transpose": _transposing,
}
