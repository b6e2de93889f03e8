"""Models made of our custom operators, and ONNX Runtime's sessions. It does not need PyTorch."""

import onnxruntime
from onnx import helper

import rifflebox
from operators import as_list
from rifflebox.onnx._appending import Appender, declared


def model_of(inputs, nodes=(), outputs=()):
    graph = helper.make_graph(nodes, "test", inputs, outputs)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def described(name, array, shape=None):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape if shape is None else shape)


def traced(function, arrays, shapes=None):
    """A model of one call. Only the runtime's inference tells the types of the node's outputs."""
    shapes = shapes or [None] * len(arrays)
    model = model_of([described(f"x{i}", *pair) for i, pair in enumerate(zip(arrays, shapes))])  # noqa: B905
    appender = Appender(model, "y")
    for result in as_list(function(*map(appender.placeholder, model.graph.input))):
        model.graph.output.add().name = declared(result).name
    return model


def session_of(model, *, custom=True, threads=1, library=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if custom:
        options.register_custom_ops_library(library or rifflebox.onnx.library_path())
    source = model.SerializeToString() if hasattr(model, "graph") else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def results_of(session, *arrays):
    return session.run(None, {each.name: x for each, x in zip(session.get_inputs(), arrays)})  # noqa: B905
