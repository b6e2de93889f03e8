"""Instance masks from prototypes, as YOLACT and the YOLO segmentation models predict them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rifflebox._routing import route

if TYPE_CHECKING:
    from collections.abc import Sequence

    from rifflebox._typing import Array, HostValues, Integers, Rows


def instance_masks(
    prototypes: Array | Sequence[Rows],
    weights: Array | Rows,
    boxes: Array | Rows,
    size: Integers,
    *,
    region: HostValues | None = None,
    threshold: float = 0.0,
) -> Array:
    """Return the mask of each object on the whole picture.

    Pixel (x, y) is set when ``x1 <= x < x2``, ``y1 <= y < y2``, and the weighted sum of the
    prototypes, sampled bilinearly at the pixel's centre, is above `threshold`. So a flipped box, or
    one with a NaN, has an empty mask. The arithmetic is in float32, whatever the inputs hold.

    On a GPU the call runs on the current stream, and never waits for it.

    Args:
        prototypes: ``[K, h, w]``, of floats or integers, as are the next two.
        weights: ``[N, K]``, each object's coefficients.
        boxes: ``[N, 4]``, as xyxy in the picture's pixels.
        size: The picture's ``(height, width)``.
        region: The part of the prototypes that the picture covers, as ``(x1, y1, x2, y2)`` in their
            cells. None is all of them. Under a letterbox it is all but the padding.
        threshold: A logit, so that 0 stands for a probability of one half.

    Returns:
        ``[N, height, width]`` of bool, in the library and on the device of `prototypes`.

    Raises:
        TypeError: For an unsupported dtype or kind of array.
        ValueError: For a wrong shape or option.
        MemoryError: When host or GPU memory runs out. `instance_crops` needs far less.
        RuntimeError: When CUDA is missing or fails.

    Example:
        >>> instance_masks([[[1, -1]]], [[1], [-1]], [[1, 0, 4, 1], [0, 0, 4, 1]], (1, 4))
        array([[[False,  True, False, False]],
        <BLANKLINE>
               [[False, False,  True,  True]]])
    """
    return route().instance_masks(
        prototypes=prototypes,
        weights=weights,
        boxes=boxes,
        size=size,
        region=region,
        threshold=threshold,
    )


def instance_crops(
    prototypes: Array | Sequence[Rows],
    weights: Array | Rows,
    boxes: Array | Rows,
    size: Integers,
    *,
    region: HostValues | None = None,
    threshold: float = 0.0,
) -> tuple[Array, Array, Array]:
    """Return the pixels of `instance_masks` that lie in the boxes, without the frames around them.

    It has the same arguments and errors. Time and memory follow the area of the boxes. On a GPU the
    call waits for the current stream once, to learn the number of pixels.

    Returns:
        ``(pixels, windows, offsets)``. ``windows`` is ``[N, 4]`` of int64: the pixels that each box
        holds, as xyxy with the ends left out, or zeros if it holds none. ``offsets`` is ``[N + 1]``
        of int64, and object ``i`` is the bools ``pixels[offsets[i]:offsets[i + 1]]``, row by row.

    Example:
        >>> instance_crops([[[1, -1]]], [[1]], [[0.5, 0, 9, 1]], (1, 4))
        (array([ True, False, False]), array([[1, 0, 4, 1]]), array([0, 3]))
    """
    return route().instance_crops(
        prototypes=prototypes,
        weights=weights,
        boxes=boxes,
        size=size,
        region=region,
        threshold=threshold,
    )
