"""An operator of the registry, for eager autograd, `torch.func` and the dispatcher alike."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from rifflebox import _native

Arguments = dict[str, Any]

OPERATORS: dict[str, type[Operator]] = {}

_SCHEMA_TYPES = {
    "Array": "Tensor",
    "Arrays": "Tensor[]",
    "Flag": "bool",
    "Number": "float",
    "Reals": "float[]",
    "Choice": "str",
    "Axis": "int",
    "Axes": "int[]",
    "Size": "SymInt",
    "Sizes": "SymInt[]",
    "Limit": "SymInt",
}


class Operator:
    """A subclass names an operator of the registry, and adds its derivatives.

    Methods take arguments by name. Derivatives are written with the public functions, so they run
    natively in a plain backward pass, and are themselves differentiated or traced in any other.
    """

    name: ClassVar[str]
    # The arguments of an eager call, in the native module's order, and their defaults.
    names: ClassVar[tuple[str, ...]]
    defaults: ClassVar[Arguments] = {}
    # The arrays among them, each with what it holds.
    inputs: ClassVar[tuple[tuple[str, str], ...]] = ()
    # Those of them that are lists of arrays.
    lists: ClassVar[tuple[str, ...]] = ()
    # What errors call the arguments, some of which the public function has under another name.
    public_names: ClassVar[dict[str, str]] = {}
    # The type and name of each argument of the schema. Saved programs refer to these.
    parameters: ClassVar[tuple[tuple[str, str], ...]]
    # Those that saved programs may lack. Only they have their defaults in the schema.
    added: ClassVar[tuple[str, ...]] = ()
    # None for a list of any length.
    results: ClassVar[tuple[str, ...] | None] = ("result",)
    counted_results: ClassVar[int] = 0
    may_skip_results: ClassVar[bool] = False
    has_one_dtype: ClassVar[bool] = False
    takes_list: ClassVar[bool] = False
    is_differentiable: ClassVar[bool] = False
    # False if no call fits in a CUDA graph, so that the compiler leaves the operator out of them.
    is_capturable: ClassVar[bool] = True
    # The arguments that `save` names.
    saved_names: ClassVar[tuple[str, ...]]
    # Runs the operator, whatever PyTorch is doing.
    run: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        if "backward" in vars(cls):
            cls.is_differentiable = True
        cls.saved_names = tuple(inspect.signature(cls.save).parameters)[2:]
        if "name" in vars(cls):
            OPERATORS[cls.name] = cls
            if cls.name in _native.OPERATORS:
                cls._describe(_native.OPERATORS[cls.name])

    @classmethod
    def _describe(cls, description: _native.Description) -> None:
        listed, results = description["parameters"], description["results"]
        cls.names = (*[each["name"] for each in listed], "wanted")
        cls.defaults = {each["name"]: each["default"] for each in listed if "default" in each}
        cls.defaults["wanted"] = None
        cls.inputs = tuple((each["name"], each["contents"]) for each in listed if each["contents"])
        cls.public_names = {each["name"]: each["public_name"] for each in listed}
        cls.added = tuple(each["name"] for each in listed if each["is_added"])
        cls.results = None if results is None else tuple(results)
        cls.counted_results = description["counted_results"]
        cls.may_skip_results = description["may_skip_results"]
        cls.has_one_dtype = description["has_one_dtype"]
        cls.lists = tuple(each["name"] for each in listed if each["kind"] == "Arrays")
        cls.takes_list = listed[0]["name"] in cls.lists
        cls.is_capturable = cls.counted_results == 0
        cls.run = description["run"]
        # A schema that writes into an argument is another operator: see `accumulating`.
        parameters = [
            (_SCHEMA_TYPES[each["kind"]] + "?" * each["is_optional"], each["name"])
            for each in listed
            if each["name"] != "accumulate"
        ]
        if cls.may_skip_results and results is not None:
            parameters.append(("bool[]", "wanted"))
        cls.parameters = cls.schema_parameters(parameters)

    @classmethod
    def schema_parameters(cls, described: list[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
        """An operator that overrides this must also override the next two."""
        return tuple(described)

    @classmethod
    def to_schema(cls, arguments: Arguments) -> Arguments:
        return arguments

    @classmethod
    def from_schema(cls, arguments: Arguments) -> Arguments:
        return arguments

    @classmethod
    def by_position(cls) -> Callable[..., Any]:
        """`run`, for the values of a schema that has the native order."""
        return cls.run

    @classmethod
    def prepare(cls, arguments: Arguments) -> None:
        """Replace or refuse the inputs that PyTorch could not be shown as they are."""

    @classmethod
    def fake(cls, **arguments: Any) -> Any:
        """Return uninitialised results, by the core's shape rule. Lengths may be symbolic."""
        model = next(each for each in arrays_of(cls, arguments) if isinstance(each, torch.Tensor))
        for name, _ in cls.inputs:
            if not isinstance(arguments[name], (torch.Tensor, list, tuple, type(None))):
                arguments[name] = SimpleNamespace(dtype=model.dtype, shape=())
        specs = _native.OPERATORS[cls.name]["specs"](**arguments)
        if cls.counted_results:
            if type(model) is torch.Tensor:
                raise TypeError(
                    f"{cls.name}: {cls.names[0]} is on meta, but the result's length depends on "
                    "the values"
                )
            count = torch.library.get_ctx().new_dynamic_size()
            for _, shape in specs[: cls.counted_results]:
                shape[0] = count
        wanted = arguments["wanted"] or [True] * len(specs)
        results = [
            model.new_empty(shape, dtype=dtype and getattr(torch, dtype)) if is_wanted else None
            for (dtype, shape), is_wanted in zip(specs, wanted, strict=True)
        ]
        if cls.results is None:
            return results
        return tuple(results) if len(results) > 1 else results[0]

    @classmethod
    def save_from(cls, ctx: Any, output: Any, arguments: Arguments) -> None:
        cls.save(ctx, output, *[arguments[name] for name in cls.saved_names])

    # A subclass names the arguments that it uses, so the next three have no one signature.

    # Keeps in `ctx` what the derivatives need. `ctx.is_plain` rules out forward mode.
    save: ClassVar[Callable[..., None]] = staticmethod(lambda ctx, output: None)

    @classmethod
    def backward(cls, ctx: Any, /, *grads: Any, **kwargs: Any) -> Arguments:
        """Return the gradients of inputs, by name, given those of the results."""
        raise NotImplementedError

    @classmethod
    def tangent(cls, ctx: Any, /, *args: Any, **tangents: Any) -> Any:
        """Return the tangents of the results, given those of the arguments."""
        return (None,) * len(cls.results) if cls.results and len(cls.results) > 1 else None


def arrays_of(operator: type[Operator], arguments: Arguments) -> list[Any]:
    """The inputs, with the items in place of each list. `torch.compile` reads this."""
    arrays: list[Any] = []
    for name, _ in operator.inputs:
        value = arguments.get(name)
        # Looking into an iterator would use it up. The native module refuses one.
        if name in operator.lists and hasattr(value, "__getitem__"):
            arrays.extend(value)  # type: ignore[arg-type]
        else:
            arrays.append(value)
    return arrays


def keep(ctx: Any, *tensors: Tensor | None) -> None:
    """Save tensors for the derivatives of both directions."""
    ctx.save_for_backward(*tensors)
    if not ctx.is_plain:
        ctx.save_for_forward(*tensors)


def kept(ctx: Any) -> Any:
    """The tensors from `keep`, as constants.

    Detaching also frees one from the wrapper of a `torch.func` transform that has ended.
    """
    if ctx.is_plain and not torch.is_grad_enabled():
        return ctx.saved_tensors
    return [None if tensor is None else tensor.detach() for tensor in ctx.saved_tensors]


def shape_of(operand: Any) -> Any:
    """That of a tensor, a list or a scalar, symbolic or not."""
    if isinstance(operand, torch.Tensor):
        return operand.shape
    return () if isinstance(operand, (torch.SymInt, torch.SymFloat)) else np.shape(operand)


def indices_beside(indices: Any, tensor: Tensor) -> Tensor:
    """Indices that the native module has accepted, as a tensor."""
    if isinstance(indices, torch.Tensor):
        return indices
    return torch.from_numpy(np.array(indices, np.int64)).to(tensor.device, non_blocking=True)
