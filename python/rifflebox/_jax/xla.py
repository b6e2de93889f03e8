"""A call as an operation of XLA's, whose handler is in the native module."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import and_, index
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp

from rifflebox import _native
from rifflebox._text import written

TARGET = "rifflebox"

for _platform, _handler in _native.xla_handlers().items():
    jax.ffi.register_ffi_target(TARGET, _handler, _platform)

# An array or a list of them, for each input that is given.
Arrays = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """All of a call but its arrays."""

    name: str
    options: dict[str, Any]
    # A flag for each result, or None for all.
    wanted: Any = None

    def changed(self, **options: Any) -> Call:
        return replace(self, options=self.options | options)

    def specs(self, arrays: Arrays) -> list[Any]:
        """The type and shape of each result as the core writes it, or None if it is not wanted."""
        described = jax.tree.map(_described, arrays)
        specs = _native.OPERATORS[self.name]["specs"](**described, **self.options)
        first = jax.tree.leaves(arrays.get(_native.OPERATORS[self.name]["parameters"][0]["name"]))
        return [
            jax.ShapeDtypeStruct(shape, jnp.dtype(dtype or first[0].dtype)) if is_wanted else None
            for (dtype, shape), is_wanted in zip(
                specs, self.wanted or [True] * len(specs), strict=True
            )
        ]

    def run(self, arrays: Arrays) -> list[Any]:
        specs = self.specs(arrays)
        # An option, such as a threshold, may be one of JAX's arrays too.
        operands = {*map(id, jax.tree.leaves(arrays))}
        inputs, text = written(self.name, self.options | arrays, lambda x: id(x) in operands)
        has_indices = any(spec is not None and spec.dtype == "int64" for spec in specs)
        if has_indices and not jax.config.jax_enable_x64 and any(x.size >= 2**31 for x in inputs):
            raise ValueError(f"{self.name}: an index may not fit in int32: set jax_enable_x64")
        results: list[Any] = varying_as(inputs, _run(self.name, text, tuple(specs), inputs))
        return results


def varying_as(models: Any, arrays: Any) -> Any:
    """Inside `jax.shard_map`, mark `arrays` as differing between devices wherever `models` do.

    JAX does that by itself for the operands of a `where`, which XLA then removes.
    """
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return arrays
    flag = reduce(and_, [jnp.ones_like(each, bool, ()) for each in jax.tree.leaves(models)])
    return jax.tree.map(lambda each: jnp.where(flag, each, each), arrays)


def _described(array: Any) -> SimpleNamespace:
    """`index` refuses the symbolic lengths of `jax.export`."""
    return SimpleNamespace(dtype=array.dtype, shape=[*map(index, array.shape)])


@partial(jax.jit, static_argnums=(0, 1, 2))
def _run(name: str, arguments: str, specs: tuple[Any, ...], inputs: list[Any]) -> list[Any]:
    """The core writes 64 bits whatever JAX's setting. This `jit` keeps that from the caller."""
    made = [spec for spec in specs if spec is not None]
    dtypes = [jax.dtypes.canonicalize_dtype(spec.dtype) for spec in made]
    wanted = "".join("0" if spec is None else "1" for spec in specs)
    with jax.enable_x64(True):
        wide = jax.ffi.ffi_call(TARGET, made)(
            *inputs, operator=name, arguments=arguments, wanted=wanted
        )
        results = iter([each.astype(dtype) for each, dtype in zip(wide, dtypes, strict=True)])
    return [None if spec is None else next(results) for spec in specs]
