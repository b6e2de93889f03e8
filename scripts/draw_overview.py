"""Draws docs/overview.png. The scene and the model's output are made up, and the rest is real."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, Polygon, Rectangle
from matplotlib.path import Path as Outline
from PIL import Image

import rifflebox

HEIGHT, WIDTH = 480, 640
PROTOTYPE_STRIDE = 4
CARD, WATER, CREATURE, TEXT, FAINT = "#111c2b", "#1b3350", "#7791ad", "#f2f6fa", "#a9bbd0"
CLASS_COLOURS = {"fish": "#ffc247", "starfish": "#ff7d9c"}
MASK_COLOURS = ["#ffc247", "#4fd8c4", "#7db8ff", "#ff7d9c", "#c9a2ff"]

# Each object's class, centre, size and turn in degrees, and how sure the model is of it.
SCENE = [
    ("fish", (175, 118), 122, -12, 0.95),
    ("fish", (480, 120), -95, 14, 0.91),
    ("fish", (352, 298), 100, 10, 0.88),
    ("starfish", (125, 365), 88, 12, 0.93),
    ("starfish", (532, 404), 56, -20, 0.82),
]


def placed(points: np.ndarray, centre: tuple[int, int], size: int, turn: int) -> np.ndarray:
    """From complex numbers to pixels. A negative size faces the other way."""
    points = (points.real * size + 1j * points.imag * abs(size)) * np.exp(1j * np.radians(turn))
    return np.column_stack([points.real, points.imag]) + centre


def shape(name: str) -> np.ndarray:
    around = np.linspace(0, 2 * np.pi, 400)
    if name == "starfish":
        return -1j * np.exp(1j * around) / (1.62 - 0.62 * np.cos(5 * around))
    along = np.cos(around)
    body = 0.43 * np.sqrt(np.clip(1 - ((along - 0.2) / 0.8) ** 2, 0, 1)) * (1 + 0.12 * along)
    tail = np.clip(-0.38 - along, 0, 1) * 0.62
    # The outline crosses the axis along the end of the tail.
    half = np.maximum(body, tail) * np.clip(np.sin(around) * 5, -1, 1)
    return along + 1j * half


def model_output(outlines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A head like YOLO11-seg's, whose anchors near an object each guess at it, and prototypes."""
    random = np.random.default_rng(1)
    cells = [np.mgrid[s / 2 : WIDTH : s, s / 2 : HEIGHT : s].reshape(2, -1) for s in (8, 16, 32)]
    points = np.hstack(cells).T
    head = np.zeros((len(points), 4 + len(CLASS_COLOURS) + len(SCENE)), np.float32)
    head[:, :2], head[:, 2:4] = points, 30
    y, x = (np.mgrid[:HEIGHT:PROTOTYPE_STRIDE, :WIDTH:PROTOTYPE_STRIDE] + PROTOTYPE_STRIDE / 2)[:2]
    grid = np.column_stack([x.ravel(), y.ravel()])
    prototypes = []
    for number, ((name, *_, score), outline) in enumerate(zip(SCENE, outlines, strict=True)):
        low, high = outline.min(0) - 3, outline.max(0) + 3
        centre, size = (low + high) / 2, high - low
        distance = np.linalg.norm((points - centre) / size, axis=1)
        near = np.argsort(distance)[:36]
        doubt = np.linspace(0, 1, len(near))[:, None]
        error = random.uniform(-1, 1, (len(near), 4)) * np.sqrt(doubt) * [0.12, 0.12, 0.2, 0.2]
        head[near, :4] = [*centre, *size] + error * np.tile(size, 2)
        head[near, 4 + list(CLASS_COLOURS).index(name)] = score * (1 - 0.7 * doubt[:, 0])
        head[near, 4 + len(CLASS_COLOURS) + number] = 1
        depth = np.linalg.norm(grid[:, None] - outline, axis=2).min(1)
        prototypes.append(np.where(Outline(outline).contains_points(grid), depth, -depth))
    return head.T[None], np.reshape(prototypes, (-1, *x.shape))


def panel(figure: Figure, place: int, title: str, note: str, outlines: list[np.ndarray]) -> Axes:
    axes = figure.add_axes((0.016 + place * 0.334, 0.045, 0.3, 0.75), facecolor=WATER)
    axes.set(xlim=(0, WIDTH), ylim=(HEIGHT, 0), xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
    family = "monospace" if place else "sans-serif"
    axes.text(0, -68, title, color=TEXT, size=13, weight="bold", family=family)
    axes.text(0, -22, note, color=FAINT, size=11)
    if place:
        axes.text(-36, HEIGHT / 2, "→", color=FAINT, size=19, ha="center", va="center")
    for (name, *placement, _), outline in zip(SCENE, outlines, strict=True):
        axes.add_patch(Polygon(outline, color=CREATURE, linewidth=0))
        if name == "fish":
            (eye,) = placed(np.array([0.66 - 0.1j]), *placement)
            axes.add_patch(Circle(eye, 7, color=WATER, linewidth=0, zorder=3))
    return axes


def main() -> None:
    outlines = [placed(shape(name), *placement) for name, *placement, _ in SCENE]
    head, prototypes = model_output(outlines)
    classes = len(CLASS_COLOURS)
    found = rifflebox.detect(head, num_classes=classes)
    count = found.counts[0]
    boxes, weights = found.boxes[0, :count], head[0, 4 + classes :].T[found.anchors[0, :count]]
    masks = rifflebox.instance_masks(prototypes, weights, boxes, (HEIGHT, WIDTH))

    figure = Figure((12, 3.6), dpi=130, facecolor="none")
    card = FancyBboxPatch((0.12, 0.12), 11.76, 3.36, "round,pad=0.12", color=CARD, zorder=-1)
    figure.add_artist(card).set(transform=figure.dpi_scale_trans, linewidth=0)

    guesses = [head[0, :4, head[0, 4 + label] > 0.25] for label in range(classes)]
    note = f"{head.shape[2]:,} anchors, of which {sum(map(len, guesses))} see something"
    axes = panel(figure, 0, "A model's raw output", note, outlines)
    signs = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    for rows, colour in zip(guesses, CLASS_COLOURS.values(), strict=True):
        corners = rows[:, None, :2] + signs * rows[:, None, 2:]
        style = {"facecolor": "none", "edgecolor": colour, "linewidth": 0.6, "alpha": 0.45}
        axes.add_collection(PolyCollection(corners, **style))

    axes = panel(figure, 1, "rifflebox.detect", f"{count} boxes, one for each object", outlines)
    for (x1, y1, x2, y2), score, label in zip(
        boxes, found.scores[0], found.classes[0], strict=False
    ):
        name, colour = list(CLASS_COLOURS.items())[label]
        axes.add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color=colour, lw=1.8))
        tag = {"facecolor": colour, "linewidth": 0, "pad": 2}
        axes.text(x1 + 3, y1 - 10, f"{name} {score:.2f}", color=CARD, size=9, bbox=tag)

    axes = panel(figure, 2, "rifflebox.instance_masks", "the pixels of each", outlines)
    tint = np.zeros((HEIGHT, WIDTH, 4))
    for mask, colour in zip(masks, MASK_COLOURS, strict=True):
        tint[mask] = (*to_rgb(colour), 1)
    axes.imshow(tint, extent=(0, WIDTH, HEIGHT, 0), aspect="auto", zorder=2)

    drawn = io.BytesIO()
    figure.savefig(drawn, format="png")
    Image.open(drawn).save(Path(__file__).parents[1] / "docs/overview.png", optimize=True)


if __name__ == "__main__":
    main()
