"""One ONNX operator, or a few in a row, run by onnxruntime into the caller's arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import rifflebox

from .case import Call
from .devices import pieces
from .environment import installed


@dataclass(frozen=True)
class Node:
    """An operator of ONNX's opset 18, with its operands."""

    operator: str
    operands: Sequence[np.ndarray]
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """An operator in a graph. It names its inputs and outputs, with spaces between."""

    operator: str
    inputs: str
    outputs: str
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Graph:
    """Its steps call the operands x0, x1 and so on, and the results y0, y1 and so on."""

    operands: Sequence[np.ndarray]
    steps: Sequence[Step]


def bind(model: Node | Graph, out: Any) -> Call:
    """`out` is an array, or a list of them."""
    inputs = {f"x{i}": array for i, array in enumerate(model.operands)}
    outputs = {f"y{i}": array for i, array in enumerate(pieces(out))}
    if isinstance(model, Node):
        step = Step(model.operator, " ".join(inputs), " ".join(outputs), model.attributes)
        model = Graph(model.operands, [step])
    runner = _load(model.steps, inputs, outputs)
    binding = runner.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name, array in outputs.items():
        binding.bind_output(name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)

    def call() -> Any:
        runner.run_with_iobinding(binding)
        return out

    return call


def _load(
    steps: Sequence[Step], inputs: dict[str, np.ndarray], outputs: dict[str, np.ndarray]
) -> Any:
    helper, onnxruntime = installed("onnx").helper, installed("onnxruntime")

    def declare(arrays: dict[str, np.ndarray]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]

    nodes = [
        helper.make_node(
            step.operator, step.inputs.split(), step.outputs.split(), **step.attributes
        )
        for step in steps
    ]
    graph = helper.make_graph(nodes, steps[0].operator, declare(inputs), declare(outputs))
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = rifflebox.get_num_threads()
    # Its idle threads would otherwise hold the cores during the next contender's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
