"""Ultralytics' post-processing, with its signatures and results. It need not be installed."""

from rifflebox.compat.ultralytics.masks import process_mask, process_mask_native

__all__ = ["process_mask", "process_mask_native"]
