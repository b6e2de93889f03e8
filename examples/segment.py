"""From an ONNX segmentation model, such as YOLO11's, to an SVG picture of its boxes and masks."""

import argparse
import ast
import base64
import colorsys
import io
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

import rifflebox

PADDING_COLOUR = (114, 114, 114)
FONT_SIZE = 14


@dataclass
class Instance:
    label: str
    # The pixels that its box holds, as xyxy, and which of them are the object's.
    window: list[int]
    mask: np.ndarray


def find_instances(session: onnxruntime.InferenceSession, picture: Image.Image) -> list[Instance]:
    (model_input,) = session.get_inputs()
    height, width = model_input.shape[2:]
    scale = min(width / picture.width, height / picture.height)
    size = [max(1, round(side * scale)) for side in picture.size]
    left, top = (width - size[0]) // 2, (height - size[1]) // 2
    letterbox = Image.new("RGB", (width, height), PADDING_COLOUR)
    letterbox.paste(picture.resize(size, Image.Resampling.BILINEAR), (left, top))
    batch = np.asarray(letterbox, np.float32).transpose(2, 0, 1)[None] / 255
    head, (prototypes,) = session.run(None, {model_input.name: batch})

    # The head's channels are a box, the class scores, and a weight for each prototype.
    planes, rows, columns = prototypes.shape
    found = rifflebox.detect(head, num_classes=head.shape[1] - 4 - planes)
    count = found.counts[0]
    weights = rifflebox.take(head[0, -planes:].T, found.anchors[0, :count])

    # Undo the letterbox: boxes go to the picture's pixels, and `region` says where it lies.
    boxes = (found.boxes[0, :count] - [left, top] * 2) / scale
    corners = np.array([left, top, left + size[0], top + size[1]])
    region = corners * ([columns / width, rows / height] * 2)
    pixels, windows, offsets = rifflebox.instance_crops(
        prototypes, weights, boxes, (picture.height, picture.width), region=region.tolist()
    )

    names = ast.literal_eval(session.get_modelmeta().custom_metadata_map.get("names", "{}"))
    instances = []
    for i, (x1, y1, x2, y2) in enumerate(windows.tolist()):
        if x1 < x2:  # Else the box lies in the padding.
            name = names.get(found.classes[0, i], f"class {found.classes[0, i]}")
            mask = pixels[offsets[i] : offsets[i + 1]].reshape(y2 - y1, x2 - x1)
            instances.append(Instance(f"{name} {found.scores[0, i]:.2f}", [x1, y1, x2, y2], mask))
    return instances


def draw(picture: Image.Image, instances: list[Instance]) -> bytes:
    size = {"width": str(picture.width), "height": str(picture.height)}
    svg = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    background = ElementTree.SubElement(svg, "image", size)
    canvas = np.array(picture)
    for i, instance in enumerate(instances):
        # Steps of the golden ratio keep the hues apart, however many there are.
        colour = [round(255 * part) for part in colorsys.hsv_to_rgb(i * 0.618 % 1, 0.8, 1)]
        x1, y1, x2, y2 = instance.window
        crop = canvas[y1:y2, x1:x2]
        crop[instance.mask] = (crop[instance.mask] + np.array(colour)) // 2

        paint = "#" + bytes(colour).hex()
        box = {"x": str(x1), "y": str(y1), "width": str(x2 - x1), "height": str(y2 - y1)}
        ElementTree.SubElement(svg, "rect", box, fill="none", stroke=paint)
        place = {"x": str(x1 + 2), "y": str(y1 + FONT_SIZE), "font-size": str(FONT_SIZE)}
        text = ElementTree.SubElement(svg, "text", place, fill=paint)
        # ElementTree escapes markup, but XML has no way to write a control character.
        text.text = "".join(c if c.isprintable() else " " for c in instance.label)

    png = io.BytesIO()
    Image.fromarray(canvas).save(png, "PNG")
    background.set("href", "data:image/png;base64," + base64.b64encode(png.getvalue()).decode())
    return ElementTree.tostring(svg, "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "picture", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    if arguments.output.suffix.lower() != ".svg":
        parser.error(f"the output is {arguments.output}, but must be named .svg")
    session = onnxruntime.InferenceSession(arguments.model, providers=["CPUExecutionProvider"])
    has_fixed_size = all(isinstance(side, int) for side in session.get_inputs()[0].shape[2:])
    if not has_fixed_size or [len(each.shape) for each in session.get_outputs()] != [3, 4]:
        parser.error("the model must take pictures of one size, and return a head and prototypes")
    picture = ImageOps.exif_transpose(Image.open(arguments.picture)).convert("RGB")
    instances = find_instances(session, picture)
    arguments.output.write_bytes(draw(picture, instances))
    print(f"objects in {arguments.output}: {len(instances)}")


if __name__ == "__main__":
    main()
