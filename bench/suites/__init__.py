"""The cases, one module for each operator or pair of them."""

from . import (
    box_iou,
    concat,
    invert_permutation,
    nms,
    small_calls,
    take,
    take_backward,
    transpose,
)

SUITES = (
    nms.cases,
    box_iou.cases,
    transpose.cases,
    concat.cases,
    take.cases,
    take_backward.cases,
    invert_permutation.cases,
    small_calls.cases,
)
