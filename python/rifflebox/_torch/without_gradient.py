"""The operators that have no derivatives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import torch

from rifflebox._torch.arguments import named_operands
from rifflebox._torch.dispatch import needs_gradient
from rifflebox._torch.operator import Arguments, Operator

# Their results are integers or bools, so they need none.
GIVE_INDICES = (
    "argmax",
    "argmin",
    "instance_crops",
    "instance_masks",
    "invert_permutation",
    "nms",
    "nms_padded",
)


class WithoutGradient(Operator):
    """Any other operator is this, unless it has a class: an input may not need a gradient.

    `backward` and `tangent` refuse one that a call cannot see: in a saved program, or below another
    transform.
    """

    # The inputs that only choose, as in `nms`, so that no result has a gradient to give them.
    choosing: ClassVar[tuple[str, ...]] = ("groups",)

    @classmethod
    def prepare(cls, arguments: Arguments) -> None:
        for name in cls.choosing:
            if isinstance(arguments.get(name), torch.Tensor):
                arguments[name] = arguments[name].detach()
        for name, value in named_operands(cls, arguments):
            if needs_gradient(value):
                raise ValueError(
                    f"{cls.name}: {name} requires a gradient, but the results have none: "
                    f"pass {name}.detach()"
                )

    @classmethod
    def backward(cls, ctx: Any, /, *grads: Any) -> Any:
        raise ValueError(f"{cls.name}: the results have no gradient: detach the inputs")

    @classmethod
    def tangent(cls, ctx: Any, /, **tangents: Any) -> Any:
        return cls.backward(ctx)


class Detect(WithoutGradient):
    """The dispatcher does not look into an optional list, so the first level is also the `head`."""

    name = "detect"

    @classmethod
    def to_schema(cls, arguments: Arguments) -> Arguments:
        levels = arguments["levels"]
        return arguments if levels is None else {**arguments, "head": levels[0]}

    @classmethod
    def from_schema(cls, arguments: Arguments) -> Arguments:
        return arguments if arguments["levels"] is None else arguments | {"head": None}

    @classmethod
    def by_position(cls) -> Callable[..., Any]:
        run, levels = cls.run, cls.names[1:].index("levels")
        return lambda head, *rest: run(None if any(rest[levels : levels + 1]) else head, *rest)


class MergeBoxes(WithoutGradient):
    name = "merge_boxes"

    @classmethod
    def prepare(cls, arguments: Arguments) -> None:
        # The scores of a hull only set the order, but a mean depends on them.
        if arguments["method"] != "mean" and isinstance(arguments["scores"], torch.Tensor):
            arguments["scores"] = arguments["scores"].detach()
        super().prepare(arguments)
