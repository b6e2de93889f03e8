"""Box operators with the signatures of other libraries, so that switching is one import.

`nms`, `batched_nms` and `box_iou` are as in `torchvision.ops`, and `nms_rotated` is as in
detectron2. The modules `detectron2`, `mmcv` and `openpcdet` have those libraries' functions on
rotated and 3-D boxes.
"""

from rifflebox.compat._torchvision import batched_nms, box_iou, nms
from rifflebox.compat.detectron2 import nms_rotated

__all__ = ["batched_nms", "box_iou", "nms", "nms_rotated"]
