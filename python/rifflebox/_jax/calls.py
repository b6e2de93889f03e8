"""A call with a tracer among its arrays."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rifflebox import _native
from rifflebox._jax.gradients import differentiable
from rifflebox._jax.xla import Call, varying_as
from rifflebox._text import settled

# What gives the same in a fixed shape.
_PADDED_FORMS = {
    "instance_crops": "instance_masks",
    "nms": "nms_padded",
    "overlapping_pairs": "box_iou",
}


def call(name: str, arguments: dict[str, Any]) -> Any:
    description = _native.OPERATORS[name]
    if description["counted_results"]:
        padded = _PADDED_FORMS.get(name)
        raise TypeError(
            f"{name}: the length of its result depends on the data, so JAX cannot trace it: "
            + (f"use {padded}" if padded else "call it outside, or use nms_padded if that will do")
        )
    if arguments.pop("out") is not None:
        raise TypeError(
            f"{name}: out cannot be given, since the result is a JAX array, which is immutable"
        )
    if arguments.get("accumulate"):
        raise ValueError(f"{name}: accumulate is set, but there is no out to add to")
    wanted = arguments.pop("wanted")
    given = {
        each["name"]: (each, arguments.pop(each["name"]))
        for each in description["parameters"]
        if each["contents"] and not (each["is_optional"] and arguments[each["name"]] is None)
    }
    arrays = {key: _operand(name, *pair, given) for key, pair in given.items()}
    results = differentiable(
        Call(name, settled(name, arguments), wanted), varying_as(arrays, arrays)
    )
    if description["results"] is None:
        return results
    return tuple(results) if len(results) > 1 else results[0]


def _operand(name: str, parameter: _native.Parameter, value: Any, given: dict[str, Any]) -> Any:
    key = parameter["name"]
    if parameter["kind"] == "Arrays":
        items = [_array(name, f"{key}[{place}]", item) for place, item in enumerate(value)]
        # The core knows complex numbers and float8 by their size alone.
        dtypes = dict.fromkeys(str(item.dtype) for item in items)
        if parameter["contents"] == "Bytes" and len(dtypes) > 1:
            raise TypeError(f"{name}: {key} must have one dtype, but has {' and '.join(dtypes)}")
        return items
    if _native.OPERATORS[name]["has_one_dtype"] and _is_weak(value):
        others = [each for _, each in given.values() if isinstance(each, jax.Array | np.ndarray)]
        dtype = jax.dtypes.canonicalize_dtype(min(others, key=_is_weak).dtype)
        if not isinstance(value, jax.Array):
            value = _native.list_like(value, np.empty(0, dtype), name, key)
        elif _always_fits(value, dtype):
            value = value.astype(dtype)
    if parameter["contents"] == "Integers" and isinstance(value, list | tuple) and not value:
        value = np.array(value, np.int32)
    return _array(name, key, value)


def _is_weak(value: Any) -> bool:
    """Whether it takes the dtype of the array beside it, as a number does that `jit` was given."""
    if isinstance(value, jax.Array):
        return bool(jax.typeof(value).weak_type)
    return isinstance(value, int | float | np.generic | list | tuple | range)


def _always_fits(weak: Any, dtype: Any) -> bool:
    """JAX would also wrap 300 round to fit uint8, and a tracer's value cannot be checked."""
    is_exact = not jnp.issubdtype(dtype, jnp.integer) or np.can_cast(weak.dtype, dtype)
    return bool(is_exact and jnp.result_type(weak, dtype) == dtype)


def _array(name: str, key: str, value: Any) -> Any:
    if isinstance(value, jax.Array):
        if not isinstance(value.dtype, np.dtype):
            raise TypeError(f"{name}: {key} is {value.dtype}: pass its jax.random.key_data")
        return value
    values = np.asanyarray(value)
    if values.dtype.kind in "OSUTmM" or isinstance(values, np.ma.MaskedArray):
        raise TypeError(f"{name}: {key} must be an array of numbers beside a JAX tracer")
    narrow = values.astype(jax.dtypes.canonicalize_dtype(values.dtype.newbyteorder("=")))
    must_be_exact = values.dtype.kind in "iu" or (key == "groups" and not np.isnan(values).any())
    if must_be_exact and (lost := values[narrow != values]).size:
        raise ValueError(
            f"{name}: {key} holds {lost[0]}, which {narrow.dtype} cannot: set jax_enable_x64"
        )
    return jnp.asarray(narrow)
