"""examples/cluster.py, on a model that finds squares of red, green and blue."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

distributed = pytest.importorskip("distributed")
onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
Image = pytest.importorskip("PIL.Image")
shapely = pytest.importorskip("shapely")

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/cluster.py"
TILE, SQUARE, STRIDE, OVERLAP = 64, 16, 4, 16
SIZE = [200, 300]
# The left, top and colour of each. Many lie across the edge of a tile.
SQUARES = [(x, y, (x + y) // 4 % 3) for y in range(4, 180, 44) for x in range(8, 284, 44)]


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


@pytest.fixture
def files(tmp_path):
    """A window's score is the fourth power of the share of it that has the colour."""
    helper, centres = onnx.helper, np.arange(SQUARE // 2, TILE - SQUARE // 2 + 1, STRIDE)
    boxes = np.float32([[(x, y, SQUARE, SQUARE) for y in centres for x in centres]])
    constants = {"boxes": boxes.transpose(0, 2, 1), "four": np.float32(4), "flat": [1, 3, -1]}
    window = {"kernel_shape": [SQUARE] * 2, "strides": [STRIDE] * 2}
    nodes = [
        helper.make_node("AveragePool", ["x"], ["shares"], **window),
        helper.make_node("Pow", ["shares", "four"], ["grid"]),
        helper.make_node("Reshape", ["grid", "flat"], ["scores"]),
        helper.make_node("Concat", ["boxes", "scores"], ["head"], axis=1),
    ]
    x, head = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in [("x", (1, 3, TILE, TILE)), ("head", (1, 7, len(centres) ** 2))]
    )
    values = [onnx.numpy_helper.from_array(np.array(it), name) for name, it in constants.items()]
    graph = helper.make_graph(nodes, "detector", x, head, values)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])

    picture = np.zeros((*SIZE, 3), np.uint8)
    for left, top, colour in SQUARES:
        picture[top : top + SQUARE, left : left + SQUARE, colour] = 255
    paths = [tmp_path / name for name in ("model.onnx", "picture.npy", "out.geojson", "out.png")]
    onnx.save(model, paths[0])
    np.save(paths[1], picture)
    return paths


def in_one_process(example, model, picture, size=SIZE):
    session = example.load(model.read_bytes())
    origins = example.tile_origins(size, [TILE, TILE], OVERLAP)
    return example.merge([example.detect_tile(session, picture, origin) for origin in origins])


def test_each_object_is_found_once(example, files):
    boxes, _, classes = in_one_process(example, *files[:2])
    assert len(boxes) == len(SQUARES)
    for left, top, colour in SQUARES:
        errors = np.abs(boxes - [left, top, left + SQUARE, top + SQUARE]).max(1)
        assert classes[errors <= STRIDE].tolist() == [colour]


def test_a_picture_that_is_small_and_empty(example, files):
    np.save(files[1], np.zeros((9, 70, 3), np.uint8))
    objects = in_one_process(example, *files[:2], size=[9, 70])
    assert json.loads(example.as_geojson(objects, [0, 1, 0, 0, 0, 1]))["features"] == []


def test_a_cluster_that_loses_a_worker_gives_the_same(example, files, tmp_path):
    class DiesInItsThirdTile(distributed.WorkerPlugin):
        """Only the first worker to get there does. The results that it holds are lost too."""

        started = 0

        def transition(self, key, start, finish, **details):
            self.started += finish == "executing"
            if self.started == 3 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), 9)

    transform = [12.5, 1e-5, 0, 41.25, 0, -1e-5]
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.register_plugin(DiesInItsThirdTile())
        flags = ["--address", cluster.scheduler_address, "--overlap", OVERLAP, "--transform"]
        flags += [f"{number:f}" for number in transform]
        command = [sys.executable, EXAMPLE, *files, *map(str, flags)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "died").exists()
    assert "100% Completed" in done.stdout

    expected = in_one_process(example, *files[:2])
    assert files[2].read_text() == example.as_geojson(expected, transform)
    outlines = shapely.from_geojson(files[2].read_text()).geoms
    assert all(outline.exterior.is_ccw for outline in outlines)
    on_map = expected.boxes[:, [0, 3, 2, 1]] * ([1e-5, -1e-5] * 2) + [12.5, 41.25] * 2
    np.testing.assert_allclose([each.bounds for each in outlines], on_map, rtol=1e-15)
    preview = np.array(Image.open(files[3]))
    x1, y1 = expected.boxes[:, :2].T.astype(int)
    assert ((preview[y1, x1] == 255).sum(1) == 2).all()


@pytest.mark.parametrize(
    ("order", "cause"),
    [([0, 1, 2, 1], "must end in .png"), ([0, 0, 2, 3], ".npy file"), (range(4), "from 0 to 63")],
)
def test_mistakes_are_found_first(example, files, order, cause, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["cluster.py", *(str(files[at]) for at in order)])
    with pytest.raises(SystemExit):
        example.main()
    assert cause in capsys.readouterr().err
