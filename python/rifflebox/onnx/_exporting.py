"""The registered operators, as PyTorch's two ONNX exporters show them."""

from __future__ import annotations

import inspect
import itertools
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

import rifflebox.torch  # noqa: F401
from rifflebox import _native
from rifflebox._torch.operator import OPERATORS, Operator
from rifflebox.onnx import _standard
from rifflebox.onnx._builder import ELEMENTS
from rifflebox.onnx._nodes import DOMAIN, Value, custom_node

# An operator that adds to `out` has no place in ONNX.
_EXPORTED = [OPERATORS[name] for name in (*_native.OPERATORS, "list_like")]


def export(model: Any, args: Any, path: Any, standard: bool, options: dict[str, Any]) -> Any:
    if (options.get("opset_version") or _standard.OLDEST_OPSET) < _standard.OLDEST_OPSET:
        raise ValueError(
            f"export: opset_version is {options['opset_version']}, but must be at least "
            f"{_standard.OLDEST_OPSET}"
        )
    dynamo = inspect.signature(torch.onnx.export).parameters.get("dynamo")
    if options.get("dynamo", dynamo and dynamo.default):
        graph = _DynamoGraph()
        table = {
            getattr(torch.ops.rifflebox, each.name).default: _for_dynamo(graph, each, standard)
            for each in _EXPORTED
        }
        table.update(options.pop("custom_translation_table", None) or {})
        return torch.onnx.export(model, args, path, custom_translation_table=table, **options)
    with ExitStack() as registered:
        for each in _EXPORTED:
            name, since = f"rifflebox::{each.name}", _native.OPSET_VERSION
            torch.onnx.register_custom_op_symbolic(name, _for_torchscript(each, standard), since)
            # Unregistering would leave an empty entry, which PyTorch's next export stumbles on.
            registered.callback(torch.onnx.register_custom_op_symbolic, name, _refuse, since)
        return torch.onnx.export(model, args, str(path), **options)


# PyTorch 2.4 needs a translation's first annotation to be a class. In Python 3.10, `Any` is not.
def _refuse(context: object, *_: Any) -> Any:
    kind = _TorchScriptGraph(context).traced_node.kind()
    raise RuntimeError(f"{kind} is exported only by rifflebox.onnx.export")


def _translated(graph: Any, operator: type[Operator], given: Any, standard: bool) -> list[Any]:
    """`given` has the schema's arguments by name, but perhaps not those that are the defaults."""
    name, arguments = operator.name, operator.from_schema(operator.defaults | given)
    if name == "list_like":
        return [_like(graph, arguments["operator"], arguments["values"], arguments["model"]).handle]
    for key, other in ("ab", "ba") if given.get("number") is not None else ():
        if given[key] is None:
            arguments[key] = _like(graph, name, given["number"], given[other] or given["grad"])
    if standard and (results := _standard.translated(graph, name, arguments)) is not None:
        return results
    count = len(arguments["sizes"] if operator.results is None else operator.results)
    return [*graph.custom(name, *custom_node(name, arguments), count)]


def _like(graph: Any, name: str, number: Any, model: Value) -> Value:
    """A number or a list, in the dtype of the array beside it."""
    if not isinstance(number, Value):
        dtype = getattr(torch, model.dtype)
        tensor = _native.list_like(number, torch.empty(0, dtype=dtype), name, "number")
        # NumPy has no bfloat16.
        exact = (tensor.float() if dtype == torch.bfloat16 else tensor).numpy()
        number = Value(graph.constant(exact), exact.dtype.name, ())
    elif "float" not in model.dtype and model.dtype != number.dtype:
        raise TypeError(f"{name}: only a tensor or a constant can be exported beside {model.dtype}")
    (cast,) = graph.node("Cast", number.handle, outputs=1, to=ELEMENTS[model.dtype])
    return Value(cast, model.dtype, number.shape)


def _for_dynamo(graph: _DynamoGraph, operator: type[Operator], standard: bool) -> Any:
    from onnxscript import ir

    def read(item: Any) -> Any:
        if isinstance(item, list):
            return [*map(read, item)]
        if not isinstance(item, ir.Value):
            return item
        return Value(item, item.dtype.numpy().name, None if item.shape is None else (*item.shape,))

    def translate(*values: Any, **named: Any) -> Any:
        named |= zip([name for _, name in operator.parameters], values, strict=False)
        given = {name: read(value) for name, value in named.items()}
        results = _translated(graph, operator, given, standard)
        return results[0] if operator.results is not None and len(results) == 1 else results

    return translate


class _DynamoGraph:
    """The exporter gives the results their types, from the fake ones."""

    def __init__(self) -> None:
        self.numbers = itertools.count()

    def node(self, kind: str, *inputs: Any, outputs: int, **attributes: Any) -> list[Any]:
        return self._add("", kind, inputs, attributes, outputs, None)

    def named_node(self, name: str, kind: str, *inputs: Any) -> Any:
        (result,) = self.node(kind, *inputs, outputs=1)
        result.producer().name = f"{name} ({next(self.numbers)})"
        return result

    def custom(self, name: str, inputs: list[Any], text: str, outputs: int) -> list[Any]:
        return self._add(DOMAIN, name, inputs, {"arguments": text}, outputs, _native.OPSET_VERSION)

    def constant(self, array: Any) -> Any:
        from onnxscript import ir

        return self.node("Constant", outputs=1, value=ir.tensor(np.asarray(array)))[0]

    def _add(
        self, domain: str, kind: str, inputs: Any, attributes: Any, count: int, version: int | None
    ) -> list[Any]:
        # ONNX Script's own calls cannot be told how many outputs a node has.
        from onnxscript import evaluator, ir
        from torch.onnx._internal.exporter._tensors import SymbolicTensor

        recorder = evaluator.default()
        outputs = [SymbolicTensor(recorder.opset) for _ in range(count)]
        attributes = ir.convenience.convert_attributes(attributes)
        version = version or recorder.opset.version
        node = ir.Node(domain, kind, inputs, attributes, outputs=outputs, version=version)
        recorder.nodes.append(node)
        return outputs


def _for_torchscript(operator: type[Operator], standard: bool) -> Any:
    def translate(context: object, *_: Any) -> Any:
        graph = _TorchScriptGraph(context)
        traced = zip(operator.parameters, graph.traced_node.inputs(), strict=False)
        given = {name: graph.read(kind, value) for (kind, name), value in traced}
        results = _translated(graph, operator, given, standard)
        if operator.results is None:
            return graph.context.op("prim::ListConstruct", *results)
        return tuple(results) if len(results) > 1 else results[0]

    return translate


class _TorchScriptGraph:
    def __init__(self, context: Any) -> None:
        self.context = context
        self.traced_node = context.original_node

    def read(self, kind: str, traced: Any) -> Any:
        """An argument of the traced node, whose type in the schema is `kind`."""
        if traced.node().kind() == "prim::ListConstruct":
            return [self.read(kind, item) for item in traced.node().inputs()]
        if traced.node().mustBeNone():
            return None
        if not kind.startswith("Tensor"):
            # By now numbers have become tensors.
            value = traced.toIValue()
            return value.tolist() if isinstance(value, torch.Tensor) else value
        handle = self.context.env[traced]
        # A value from a scripted function has no traced type, but perhaps an inferred one.
        known = traced.type() if traced.type().dtype() else handle.type()
        if known.dtype() is None:
            raise TypeError(f"export: the dtype of {traced.debugName()} is unknown: convert it")
        shape = known.varyingSizes()
        dtype = str(known.dtype()).removeprefix("torch.")
        return Value(handle, dtype, None if shape is None else tuple(shape))

    def node(self, kind: str, *inputs: Any, outputs: int, **attributes: Any) -> list[Any]:
        typed = {f"{name}_i": value for name, value in attributes.items()}
        results = self.context.op(kind, *inputs, outputs=outputs, **typed)
        return [results] if outputs == 1 else list(results)

    def named_node(self, name: str, kind: str, *inputs: Any) -> Any:
        """This exporter names every node itself."""
        return self.context.op(kind, *inputs)

    def custom(self, name: str, inputs: list[Any], text: str, outputs: int) -> list[Any]:
        results = self.context.op(f"{DOMAIN}::{name}", *inputs, outputs=outputs, arguments_s=text)
        results = [results] if outputs == 1 else list(results)
        traced = list(self.traced_node.outputs())
        if not isinstance(traced[0].type(), torch.TensorType):
            traced = list(traced[0].uses()[0].user.outputs())
        for result, each in zip(results, traced, strict=True):
            # The traced lengths are only those of the example.
            result.setType(each.type().with_sizes([None] * each.type().dim()))
        return results

    def constant(self, array: Any) -> Any:
        return self.context.op("Constant", value_t=torch.from_numpy(np.array(array)))
