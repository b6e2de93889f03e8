"""Exact, fast tensor operators that rearrange and select, on CPU and CUDA.

Operators read the arrays of NumPy, PyTorch, CuPy, JAX and other DLPack libraries in place, and
return a new array of the same library on the same device. PyTorch can differentiate and compile
them. Every device, SIMD level and thread count gives the same bits.
"""

from rifflebox import onnx as onnx
from rifflebox._boxes import nms, nms_padded
from rifflebox._detectors import Detections, detect, merge_boxes, soft_nms
from rifflebox._masks import instance_crops, instance_masks
from rifflebox._native import __version__
from rifflebox._overlaps import box_iou, box_iou_backward, overlapping_pairs
from rifflebox._pairwise import maximum, maximum_backward, minimum, minimum_backward
from rifflebox._rearranging import concat, invert_permutation, split, take, take_backward, transpose
from rifflebox._runtime import get_num_threads, info, set_num_threads
from rifflebox._selecting import Selection, argmax, argmin, select_backward, topk
from rifflebox._selecting import max as max
from rifflebox._selecting import min as min

# Without `min`, `max` and `onnx`, so that `from rifflebox import *` hides no other of those names.
__all__ = [
    "Detections",
    "Selection",
    "__version__",
    "argmax",
    "argmin",
    "box_iou",
    "box_iou_backward",
    "concat",
    "detect",
    "get_num_threads",
    "info",
    "instance_crops",
    "instance_masks",
    "invert_permutation",
    "maximum",
    "maximum_backward",
    "merge_boxes",
    "minimum",
    "minimum_backward",
    "nms",
    "nms_padded",
    "overlapping_pairs",
    "select_backward",
    "set_num_threads",
    "soft_nms",
    "split",
    "take",
    "take_backward",
    "topk",
    "transpose",
]
