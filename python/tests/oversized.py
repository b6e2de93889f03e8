"""Calls on broadcast views of a few bytes, which need more memory than can be had.

Each takes a function that makes such a view of a shape and a dtype.
"""

import numpy as np

import rifflebox as rb

# Floats of this shape fill 4 TiB.
SIDE = 2**20
SQUARE = (SIDE, SIDE)
MOST_BOXES = 2**31 - 1

# No machine has room for these.
RESULTS = {
    "transpose": lambda view: rb.transpose(view(SQUARE)),
    "invert_permutation": lambda view: rb.invert_permutation(view([SIDE**2], "int64")),
    "concat": lambda view: rb.concat([view(SQUARE), view(SQUARE)]),
    "split": lambda view: rb.split(view(SQUARE), [1, SIDE - 1]),
    "take": lambda view: rb.take(view([2, SIDE]), view([SIDE], "int32")),
    "take_backward": lambda view: rb.take_backward(view([2, SIDE]), view([2], "int32"), SIDE),
    "minimum": lambda view: rb.minimum(view([SIDE, 1]), view([SIDE])),
    "maximum": lambda view: rb.maximum(view(SQUARE), 0),
    "minimum_backward": lambda view: rb.minimum_backward(view(SQUARE), view(SQUARE), 0),
    "maximum_backward": lambda view: rb.maximum_backward(view(SQUARE), view([1]), view(SQUARE)),
    "min": lambda view: rb.min(view([*SQUARE, 2]), 2),
    "max": lambda view: rb.max(view([2, *SQUARE]), 0),
    "argmin": lambda view: rb.argmin(view([*SQUARE, 2]), 2),
    "argmax": lambda view: rb.argmax(view([2, *SQUARE]), 0),
    "topk": lambda view: rb.topk(view(SQUARE), SIDE // 2),
    "select_backward": lambda view: rb.select_backward(
        view([SIDE, 1]), view([SIDE, 1], "int32"), SIDE, 1
    ),
    "box_iou": lambda view: rb.box_iou(view([SIDE, 4]), view([SIDE, 4])),
    "nms_padded": lambda view: rb.nms_padded(view([SIDE, 2, 4]), view([SIDE, 2]), 0.5, SIDE),
    "detect": lambda view: rb.detect(view([SIDE, 6, 2]), max_output=SIDE),
    "instance_masks": lambda view: rb.instance_masks(
        view([2, 2, 2]), view([4, 2]), view([4, 4]), SQUARE
    ),
    "instance_crops": lambda view: rb.instance_crops(
        view([2, 2, 2]), view([4, 2]), [[0, 0, SIDE, SIDE]] * 4, SQUARE
    ),
}

# These need gigabytes, for results or for scratch.
UNDER_A_CAP = {
    "nms": lambda view: rb.nms(view([MOST_BOXES, 4]), None),
    "merge_boxes": lambda view: rb.merge_boxes(view([MOST_BOXES, 4]), None),
    "soft_nms": lambda view: rb.soft_nms(view([MOST_BOXES, 4]), view([MOST_BOXES])),
    "box_iou_backward": lambda view: rb.box_iou_backward(
        view([MOST_BOXES, 1]), view([MOST_BOXES, 4]), view([1, 4])
    ),
    "overlapping_pairs": lambda view: rb.overlapping_pairs(view([MOST_BOXES, 4]), view([1, 4])),
    "nms scratch": lambda view: rb.nms(view([MOST_BOXES, 4]), view([MOST_BOXES]), max_output=1),
    "nms_padded scratch": lambda view: rb.nms_padded(
        view([1, MOST_BOXES, 4]), view([1, MOST_BOXES]), 0.5, 1
    ),
    "soft_nms scratch": lambda view: rb.soft_nms(
        view([MOST_BOXES, 4]), view([MOST_BOXES]), max_output=1
    ),
    "take_backward scratch": lambda view: rb.take_backward(
        view([MOST_BOXES, 2]), view([MOST_BOXES], "int32"), SIDE
    ),
    "take_backward scratch for single elements": lambda view: rb.take_backward(
        view([2, MOST_BOXES], "float64"), view([MOST_BOXES], "int32"), SIDE, 1
    ),
    "take from a range": lambda view: rb.take(view([2]), range(SIDE**2)),
    "argmax of a list": lambda _: rb.argmax([np.broadcast_to(1.0, SQUARE)]),
    "argmax byte-swapped": lambda _: rb.argmax(np.broadcast_to(np.ones(1, ">f4"), SQUARE)),
    "argmax misaligned": lambda view: rb.argmax(view(SQUARE, offset=1)),
}
