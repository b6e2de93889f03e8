"""The cases, one module for each operator or pair of them."""

from . import (
    box_iou,
    concat,
    invert_permutation,
    max,
    maximum,
    maximum_backward,
    nms,
    select_backward,
    small_calls,
    take,
    take_backward,
    topk,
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
    maximum.cases,
    maximum_backward.cases,
    max.cases,
    topk.cases,
    select_backward.cases,
    small_calls.cases,
)
