"""What the core's shape rules ask about symbolic lengths. None says that two do not fit."""

from typing import Any

import torch


def fixed(length: Any) -> int:
    return int(length)


def plus(a: Any, b: Any) -> Any:
    return a + b


def equal(a: Any, b: Any) -> Any:
    """Lengths that depend on the data, as after `nms`, are taken to be equal."""
    try:
        torch._check_value(a == b)
    except ValueError:
        return None
    return a


def broadcast(a: Any, b: Any) -> Any:
    try:
        return torch.broadcast_shapes([a], [b])[0]
    except RuntimeError as error:
        # Its subclasses are the compiler's own, about lengths that it cannot know.
        if type(error) is not RuntimeError:
            raise
        return None
