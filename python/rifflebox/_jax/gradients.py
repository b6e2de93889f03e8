"""`jax.grad`. The rules call the operators, so they are differentiated and batched in turn."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

import rifflebox
from rifflebox import _gradients, _native
from rifflebox._jax.batching import batchable
from rifflebox._jax.xla import Arrays, Call

# It gets the call's `name`, arguments and `results`, the inputs that are `wanted`, and a gradient
# for each result. It gives the gradients of inputs.
Rule = Callable[..., Arrays]


def differentiable(call: Call, arrays: Arrays) -> list[Any]:
    specs = jax.tree.leaves(call.specs(arrays))
    if not any(jnp.issubdtype(spec.dtype, jnp.inexact) for spec in specs):
        return batchable(call, jax.lax.stop_gradient(arrays))
    run = jax.custom_vjp(lambda arrays: batchable(call, arrays))

    def forward(primals: Arrays) -> tuple[Any, Any]:
        arrays = jax.tree.map(lambda primal: primal.value, primals)
        results = run(arrays)
        # Only arrays can be saved, so the flags are the keys of a dict.
        wanted = {
            name: None
            for name, each in primals.items()
            if any(primal.perturbed for primal in jax.tree.leaves(each))
        }
        return results, (arrays, results, wanted)

    def backward(saved: Any, grads: list[Any]) -> tuple[Arrays]:
        arrays, results, wanted = saved
        if call.name not in _RULES:
            raise ValueError(
                f"{call.name}: the results have no gradient: pass the inputs through "
                "jax.lax.stop_gradient"
            )
        seen = {"name": call.name, "results": results, "wanted": wanted, "options": call.options}
        seen = call.options | arrays | seen
        found = _RULES[call.name](SimpleNamespace(**seen), *map(_filled, grads))
        return ({name: found.get(name) for name in arrays},)

    run.defvjp(forward, backward, symbolic_zeros=True)
    results: list[Any] = run(arrays)
    return results


def _filled(grad: Any) -> Any:
    if not isinstance(grad, SymbolicZero):
        return grad
    return jnp.zeros(grad.shape, grad.dtype) if jnp.issubdtype(grad.dtype, jnp.inexact) else None


def _of_transpose(call: Any, grad: Any) -> Arrays:
    return {"x": _gradients.of_transpose(grad, call.axes)}


def _of_concat(call: Any, grad: Any) -> Arrays:
    sizes = [each.shape[call.axis] for each in call.arrays]
    return {"arrays": rifflebox.split(grad, sizes, call.axis)}


def _of_split(call: Any, *grads: Any) -> Arrays:
    return {"x": rifflebox.concat(grads, call.axis)}


def _of_take(call: Any, grad: Any) -> Arrays:
    size, axis = call.x.shape[call.axis], call.axis % call.x.ndim

    def summed(part: Any) -> Any:
        return rifflebox.take_backward(part, call.indices, size, axis, check=False)

    if jnp.iscomplexobj(grad):
        return {"x": jax.lax.complex(summed(grad.real), summed(grad.imag))}
    return {"x": summed(grad)}


def _of_take_backward(call: Any, grad: Any) -> Arrays:
    return {"grad": rifflebox.take(grad, call.indices, call.axis, check=False)}


def _of_selection(call: Any, grad: Any, _: Any) -> Arrays:
    return {"x": _gradients.of_selection(grad, call.results[1], call.x.shape, call.axis)}


def _of_select_backward(call: Any, grad: Any) -> Arrays:
    places = call.indices if call.keepdims else jnp.expand_dims(call.indices, call.axis)
    picked = jnp.take_along_axis(grad, places, call.axis, mode="fill", fill_value=0)
    return {"grad": picked.reshape(call.indices.shape)}


def _of_two_operands(call: Any, grad: Any) -> Arrays:
    """For an operator whose backward pass is another, with the same options."""
    backward = getattr(_native, f"{call.name}_backward")
    wanted = [name in call.wanted for name in "ab"]
    found = backward(grad=grad, a=call.a, b=call.b, **call.options, wanted=wanted)
    pairs = zip("ab", found, strict=True)
    return {name: each.astype(call.a.dtype) for name, each in pairs if each is not None}


def _of_pairwise_backward(call: Any, *grads: Any) -> Arrays:
    ones = jnp.ones_like(call.grad)
    a, b = (jnp.broadcast_to(each, ones.shape) for each in (call.a, call.b))
    shares = getattr(_native, call.name)(grad=ones, a=a, b=b, ties=call.ties)
    pairs = [(share, grad) for share, grad in zip(shares, grads, strict=True) if grad is not None]
    # The loser's gradient may be infinite.
    return {"grad": sum(jnp.where(share != 0, share * grad, 0) for share, grad in pairs)}


_RULES: dict[str, Rule] = {
    "transpose": _of_transpose,
    "concat": _of_concat,
    "split": _of_split,
    "take": _of_take,
    "take_backward": _of_take_backward,
    **dict.fromkeys(["max", "min", "topk"], _of_selection),
    "select_backward": _of_select_backward,
    **dict.fromkeys(["box_iou", "maximum", "minimum"], _of_two_operands),
    **dict.fromkeys(["maximum_backward", "minimum_backward"], _of_pairwise_backward),
}
