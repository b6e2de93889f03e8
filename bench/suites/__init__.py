"""The cases, one module for each operator."""

from . import box_iou, nms

SUITES = (nms.cases, box_iou.cases)
