"""Runs an ONNX detector over a huge picture, tile by tile, on a Dask cluster."""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import distributed
import numpy as np
import onnxruntime
from PIL import Image, ImageDraw

import rifflebox

PADDING_GREY = 114
PREVIEW_SIDE = 2000
BOX_COLOURS = ["yellow", "cyan", "magenta", "lime", "orange", "white"]


class Objects(NamedTuple):
    boxes: np.ndarray  # xyxy, in the whole picture's pixels
    scores: np.ndarray
    classes: np.ndarray


def load(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Dask runs a tile on each core.
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class Model(distributed.WorkerPlugin):
    """Loads the model once in each worker, also in those that join or restart later."""

    name = "detector"

    def __init__(self, model: bytes) -> None:
        self.model = model

    def setup(self, worker: distributed.Worker) -> None:
        self.session = load(self.model)


def tile_origins(size: list[int], tile: list[int], overlap: int) -> list[tuple[int, int]]:
    """Each tile's top and left. The last of a row or column ends at the picture's edge."""
    tops, lefts = (
        [*range(0, length - side, side - overlap), max(length - side, 0)]
        for length, side in zip(size, tile, strict=True)
    )
    return [(top, left) for top in tops for left in lefts]


def detect_tile(
    session: onnxruntime.InferenceSession, picture: Path, origin: tuple[int, int]
) -> Objects:
    (model_input,), (top, left) = session.get_inputs(), origin
    height, width = model_input.shape[2:]
    pixels = np.load(picture, mmap_mode="r")[top : top + height, left : left + width]
    batch = np.full((1, 3, height, width), PADDING_GREY, np.float32)
    batch[0, :, : pixels.shape[0], : pixels.shape[1]] = pixels.transpose(2, 0, 1)
    (head,) = session.run(None, {model_input.name: batch / 255})

    # A crowded tile may hold more objects than the default limits allow.
    anchors = head.shape[2]
    found = rifflebox.detect(head, max_candidates=anchors, max_output=anchors)
    rows = np.arange(found.counts[0])
    boxes = found.boxes[0, rows].astype(np.float64) + np.array([left, top, left, top])
    return Objects(boxes, found.scores[0, rows], found.classes[0, rows])


def merge(tiles: list[Objects]) -> Objects:
    """Equal scores go by position, so `tiles` must be in their own order, not that of arrival."""
    boxes, scores, classes = map(np.concatenate, zip(*tiles, strict=True))
    hulls, kept, _ = rifflebox.merge_boxes(boxes, scores, groups=classes)
    return Objects(hulls, scores[kept], classes[kept])


def detect_on_cluster(
    client: distributed.Client, model: bytes, picture: Path, origins: list[tuple[int, int]]
) -> Objects:
    def detect(origin: tuple[int, int]) -> Objects:
        return detect_tile(distributed.get_worker().plugins[Model.name].session, picture, origin)

    client.register_plugin(Model(model))
    futures = client.map(detect, origins, pure=False)
    distributed.progress(futures)
    return merge(client.gather(futures))


def as_geojson(objects: Objects, transform: list[float]) -> str:
    x0, x_per_column, x_per_row, y0, y_per_column, y_per_row = transform
    # GeoJSON wants rings anticlockwise, and a map whose y points up mirrors them.
    direction = 1 if x_per_column * y_per_row > x_per_row * y_per_column else -1
    features = []
    for (x1, y1, x2, y2), score, label in zip(*(each.tolist() for each in objects), strict=True):
        ring = [
            [x0 + x * x_per_column + y * x_per_row, y0 + x * y_per_column + y * y_per_row]
            for x, y in [(x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)][::direction]
        ]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        properties = {"class": label, "score": score}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False)


def draw(pixels: np.ndarray, objects: Objects) -> Image.Image:
    step = -(-max(pixels.shape) // PREVIEW_SIDE)
    preview = Image.fromarray(np.array(pixels[::step, ::step]))
    pen = ImageDraw.Draw(preview)
    for box, label in zip(objects.boxes / step, objects.classes, strict=True):
        corners = np.sort(box.reshape(2, 2), axis=0).ravel().tolist()
        pen.rectangle(corners, outline=BOX_COLOURS[label % len(BOX_COLOURS)])
    return preview


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file, exported like YOLO11's")
    parser.add_argument("picture", type=Path, help="an .npy file that every worker can read")
    parser.add_argument("geojson", type=Path, help="the .geojson file to write")
    parser.add_argument("preview", type=Path, help="the .png file to write")
    parser.add_argument("--address", help="the scheduler's (default: start workers here)")
    parser.add_argument("--overlap", type=int, default=128, help="in pixels (default: 128)")
    parser.add_argument(
        "--transform",
        type=float,
        nargs=6,
        default=[0, 1, 0, 0, 0, 1],
        metavar="N",
        help="GDAL's geotransform, from pixels to the map (default: stay in pixels)",
    )
    arguments = parser.parse_args()

    # A mistake is better found now than after the last tile.
    for output, suffix in [(arguments.geojson, ".geojson"), (arguments.preview, ".png")]:
        if output.suffix.lower() != suffix or not output.parent.is_dir():
            parser.error(f"{output} must end in {suffix}, in a folder that exists")
    picture = arguments.picture.absolute()
    pixels = np.load(picture, mmap_mode="r") if picture.suffix.lower() == ".npy" else None
    if pixels is None or pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        parser.error("the picture must be an .npy file of uint8, [height, width, 3]")
    model = arguments.model.read_bytes()
    session = load(model)
    tile = session.get_inputs()[0].shape[2:]
    if not all(isinstance(side, int) for side in tile) or len(session.get_outputs()) != 1:
        parser.error("the model must take pictures of one size, and return one head")
    if not 0 <= arguments.overlap < min(tile):
        parser.error(f"--overlap is {arguments.overlap}, but must be from 0 to {min(tile) - 1}")

    origins = tile_origins(list(pixels.shape[:2]), tile, arguments.overlap)
    here = {} if arguments.address else {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(arguments.address, **here) as client:
        objects = detect_on_cluster(client, model, picture, origins)
    arguments.geojson.write_text(as_geojson(objects, arguments.transform))
    draw(pixels, objects).save(arguments.preview)
    print(f"{len(objects.boxes)} objects in {len(origins)} tiles")


if __name__ == "__main__":
    main()
