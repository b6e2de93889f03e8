"""A stand-in for an exported detector, which needs no download."""

import numpy as np

from .case import Call, Unavailable
from .environment import installed

CHANNELS = 64


def detector_session(head: np.ndarray, layers: int) -> Call:
    """A run of onnxruntime, with its default options: convolutions that end in about `head`.

    Each layer is 3 x 3 over 64 channels of as many cells as there are anchors: 0.6 GFLOP for 8,400.
    """
    onnx, onnxruntime = installed("onnx"), installed("onnxruntime")
    if not (onnx and onnxruntime):
        raise Unavailable("the cases with an ONNX model, which need onnx and onnxruntime")
    helper, rng = onnx.helper, np.random.default_rng(0)
    images, channels, anchors = head.shape
    features = rng.random((images, CHANNELS, anchors // 100, 100), np.float32)
    constants = {"head": head, "shape": np.int64(head.shape)}
    nodes = []
    for layer in range(layers):
        constants[f"w{layer}"] = rng.normal(0, 0.06, (CHANNELS, CHANNELS, 3, 3)).astype("float32")
        nodes += [
            helper.make_node("Conv", [f"x{layer}", f"w{layer}"], [f"y{layer}"], pads=[1] * 4),
            helper.make_node("Relu", [f"y{layer}"], [f"x{layer + 1}"]),
        ]
    # Random weights would find no objects, so they only add noise to a head that has some.
    constants["last"] = rng.normal(0, 1e-6, (channels, CHANNELS, 1, 1)).astype("float32")
    nodes += [
        helper.make_node("Conv", [f"x{layers}", "last"], ["noise"]),
        helper.make_node("Reshape", ["noise", "shape"], ["flat"]),
        helper.make_node("Add", ["flat", "head"], ["output"]),
    ]
    graph = helper.make_graph(
        nodes,
        "detector",
        [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, features.shape)],
        [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, head.shape)],
        [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    return lambda: session.run(None, {"x0": features})[0]
