from typing import Any

__version__: str

def box_iou(
    a: object,
    b: object,
    box_format: str | None,
    angle: str | None,
    overlap: str,
    legacy_plus_one: bool,
    aligned: bool,
) -> Any: ...
def nms(
    boxes: object,
    scores: object,
    iou_threshold: float,
    groups: object,
    box_format: str | None,
    angle: str | None,
    overlap: str,
    legacy_plus_one: bool,
    score_threshold: float | None,
    max_output: int | None,
    check: bool,
) -> Any: ...
def transpose(x: object, axes: object, out: object) -> Any: ...
def invert_permutation(p: object, out: object, check: bool) -> Any: ...
def concat(arrays: object, axis: object, out: object) -> Any: ...
def split(x: object, sizes: object, axis: object, out: object) -> Any: ...
def take(x: object, indices: object, axis: object, out: object, check: bool) -> Any: ...
def take_backward(
    grad: object, indices: object, size: object, axis: object, out: object, check: bool
) -> Any: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int) -> None: ...
def info() -> dict[str, Any]: ...
