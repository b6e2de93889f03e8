"""examples/segment.py, on a model whose masks are the red and the blue parts of its input."""

import base64
import io
import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
Image = pytest.importorskip("PIL.Image")

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/segment.py"
SVG = "{http://www.w3.org/2000/svg}"

# A box on the input of 64 x 64, two class scores, and a weight for red, green and blue.
ANCHORS = [
    [16, 32, 24, 24, 0.9, 0, 1, -2, 0],
    [17, 32, 24, 24, 0.8, 0, 1, -2, 0],  # A duplicate.
    [48, 28, 16, 16, 0, 0.7, 0, -2, 1],
    [30, 5, 8, 8, 0, 0.6, 1, 1, 1],  # In the padding.
]


def save_model(path, anchors, names):
    helper, head = onnx.helper, np.zeros((1, 9, 20), np.float32)
    head[0, :, : len(anchors)] = np.reshape(anchors, (-1, 9)).T
    nodes = [
        helper.make_node("Constant", [], ["head"], value=onnx.numpy_helper.from_array(head)),
        helper.make_node("AveragePool", ["x"], ["planes"], kernel_shape=[4, 4], strides=[4, 4]),
    ]
    shapes = {"x": (1, 3, 64, 64), "head": head.shape, "planes": (1, 3, 16, 16)}
    x, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    )
    graph = helper.make_graph(nodes, "segmenter", [x], outputs)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])
    helper.set_model_props(model, {"names": repr(names)} if names else {})
    onnx.save(model, path)


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """Returns the SVG, and which pixels of the picture it has tinted."""
    picture = np.full((64, 128, 3), (0, 100, 0), np.uint8)
    picture[16:48, 16:48], picture[16:32, 88:104] = (200, 0, 0), (0, 0, 200)
    monkeypatch.chdir(tmp_path)
    Image.fromarray(picture).save("picture.png")

    def run(anchors, names=None, output="out.svg"):
        save_model("model.onnx", anchors, names)
        monkeypatch.setattr(sys, "argv", ["segment.py", "model.onnx", "picture.png", output])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        svg = ElementTree.parse(output).getroot()
        png = base64.b64decode(svg.find(f"{SVG}image").get("href").partition(",")[2])
        return svg, (np.array(Image.open(io.BytesIO(png))) != picture).any(2)

    return run


def test_boxes_and_masks_lie_on_the_objects(run_example):
    svg, tinted = run_example(ANCHORS)
    sides = ("x", "y", "width", "height")
    boxes = [[int(rect.get(side)) for side in sides] for rect in svg.iter(f"{SVG}rect")]
    assert boxes == [[8, 8, 48, 48], [80, 8, 32, 32]]
    assert [text.text for text in svg.iter(f"{SVG}text")] == ["class 0 0.90", "class 1 0.70"]
    assert tinted[19:45, 19:45].all()
    assert tinted[19:29, 91:101].all()
    tinted[15:49, 15:49] = tinted[15:33, 87:105] = False
    assert not tinted.any()


def test_names_stay_text(run_example):
    svg, _ = run_example(ANCHORS, {0: "</text><b>R&D</b>", 1: "猫\x00$1"})
    labels = [text.text for text in svg.iter(f"{SVG}text")]
    assert labels == ["</text><b>R&D</b> 0.90", "猫 $1 0.70"]


def test_a_picture_without_objects(run_example):
    svg, tinted = run_example([])
    assert [element.tag for element in svg] == [f"{SVG}image"]
    assert not tinted.any()


def test_the_picture_is_not_overwritten(run_example, capsys):
    with pytest.raises(SystemExit):
        run_example(ANCHORS, output="picture.png")
    assert "must be named .svg" in capsys.readouterr().err
