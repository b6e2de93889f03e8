"""Ultralytics' post-processing, with its signatures and results. Only `switch` imports it."""

from rifflebox.compat.ultralytics.masks import process_mask, process_mask_native
from rifflebox.compat.ultralytics.nms import non_max_suppression
from rifflebox.compat.ultralytics.switching import switch, switch_back

__all__ = ["non_max_suppression", "process_mask", "process_mask_native", "switch", "switch_back"]
