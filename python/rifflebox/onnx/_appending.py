"""Adding custom operators to a model, by calling the package's functions on its values."""

from __future__ import annotations

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

import onnx
from onnx import helper

import rifflebox
from rifflebox import _native
from rifflebox._text import settled
from rifflebox.onnx._nodes import DOMAIN, Value, custom_node


@dataclass(frozen=True, eq=False)
class _Placeholder(Value):
    """An array without values. Reading it hands the call to its `Appender`."""

    shape: tuple[Any, ...]
    appender: Appender

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __dlpack__(self) -> NoReturn:
        raise _native.HandOver(self.appender.add_call)

    __dlpack_device__ = __dlpack__


class Appender:
    """Adds a node to `model` for each call on its placeholders. The names begin with `prefix`."""

    def __init__(self, model: Any, prefix: str) -> None:
        self.model, self.prefix = model, prefix

    def placeholder(self, value: Any) -> _Placeholder:
        """For a `ValueInfoProto`."""
        tensor = value.type.tensor_type
        if not (tensor.elem_type and tensor.HasField("shape")):
            raise ValueError(f"the model does not declare the type and rank of {value.name!r}")
        shape = [
            each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else each.dim_param
            for each in tensor.shape.dim
        ]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        return _Placeholder(value.name, dtype.name, tuple(shape), self)

    def add_call(self, name: str, arguments: dict[str, Any]) -> Any:
        description, graph = _native.OPERATORS[name], self.model.graph
        arguments = settled(name, arguments)
        specs = description["specs"](**{key: _described(each) for key, each in arguments.items()})
        names = [self.prefix + str(each) for each in description["results"] or range(len(specs))]
        taken = {each.name for each in (*graph.input, *graph.initializer)}
        taken.update(output for node in graph.node for output in node.output)
        if clashes := taken.intersection(names):
            raise ValueError(f"the model has a value {min(clashes)!r}: pass another prefix")

        inputs, text = custom_node(name, arguments)
        node = helper.make_node(
            name, inputs, names, self.prefix + name, None, DOMAIN, arguments=text
        )
        graph.node.append(node)
        if all(each.domain != DOMAIN for each in self.model.opset_import):
            self.model.opset_import.append(helper.make_opsetid(DOMAIN, _native.OPSET_VERSION))
        for _, shape in specs[: description["counted_results"]]:
            shape[0] = ""
        pairs = zip(names, specs, strict=True)
        results = [
            _Placeholder(each, str(dtype), tuple(shape), self) for each, (dtype, shape) in pairs
        ]
        return results if description["results"] is None or len(results) > 1 else results[0]


def _described(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_described, value)]
    if not isinstance(value, Value):
        return value
    return SimpleNamespace(dtype=_DTYPES[value.dtype], shape=value.shape)


_DTYPES = {
    dtype.name: dtype
    for dtype in map(helper.tensor_dtype_to_np_dtype, helper.get_all_tensor_dtypes())
}


def declared(value: Any) -> Any:
    """A placeholder as a `ValueInfoProto`."""
    shape = [None if length == "" else length for length in value.shape]
    element = helper.np_dtype_to_tensor_dtype(_DTYPES[value.dtype])
    return helper.make_tensor_value_info(value.handle, element, shape)


def append_detect(
    source: Any, head: Any, scores: Any, prefix: str, keep_head: bool, options: dict[str, Any]
) -> Any:
    if isinstance(source, onnx.ModelProto):
        model = onnx.ModelProto()
        model.CopyFrom(source)
    else:
        model = onnx.load(source)
    appender, graph = Appender(model, prefix), model.graph
    outputs, read = {each.name: each for each in graph.output}, set()

    def placeholders(argument: str, names: Any) -> Any:
        if isinstance(names, list | tuple) and names:
            return [placeholders(argument, name) for name in names]
        if not isinstance(names, str) or names not in outputs:
            raise ValueError(
                f"append_detect: {argument} is {names!r}, but must name one of the model's "
                f"outputs: {', '.join(outputs)}"
            )
        read.add(names)
        return appender.placeholder(outputs[names])

    if head is None and len(outputs) == 1:
        (head,) = outputs
    if scores is not None:
        options = options | {"scores": placeholders("scores", scores)}
    found = rifflebox.detect(placeholders("head", head), **options)
    kept = [each for name, each in outputs.items() if keep_head or name not in read]
    # The runtime needs their shapes to check the new node.
    described = {each.name for each in (*graph.value_info, *graph.input, *kept)}
    graph.value_info.extend(outputs[name] for name in sorted(read - described))
    del graph.output[:]
    graph.output.extend([*map(declared, found), *kept])
    return model
