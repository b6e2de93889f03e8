"""`accumulate=True`, which the dispatcher knows as an operator of its own that writes into `out`.

Adding whole results instead would round a half-precision sum twice, and turn each untouched -0
into +0.
"""

from __future__ import annotations

from typing import Any, ClassVar

from rifflebox._torch.arguments import named_operands
from rifflebox._torch.dispatch import expect_items, expect_no_gradients, run
from rifflebox._torch.operator import Arguments, Operator


class Adder(Operator):
    base: ClassVar[type[Operator]]
    # The name of the argument for each result.
    outs: ClassVar[tuple[str, ...]]

    @classmethod
    def to_schema(cls, arguments: Arguments) -> Arguments:
        return cls.base.to_schema(arguments)

    @classmethod
    def from_schema(cls, arguments: Arguments) -> Arguments:
        return cls.base.from_schema(arguments)

    @classmethod
    def run(cls, **arguments: Any) -> None:
        out = [arguments.pop(name) for name in cls.outs]
        cls.base.run(**arguments | {"accumulate": True}, out=out if len(out) > 1 else out[0])

    @classmethod
    def fake(cls, **_: Any) -> None:
        return None

    @classmethod
    def add(cls, arguments: Arguments, out: Any) -> Any:
        """`torch.compile` reads this."""
        name = cls.base.name
        if out is None:
            raise ValueError(f"{name}: accumulate is set, but there is no out to add to")
        if len(cls.outs) > 1:
            expect_items(name, out, len(cls.outs))
        outs = zip(cls.outs, out if len(cls.outs) > 1 else [out], strict=True)
        arguments = {**arguments, **dict(outs)}
        expect_no_gradients(name, named_operands(cls, arguments))
        run(cls, arguments)
        return out


def adder_of(base: type[Operator]) -> type[Adder]:
    results = base.results or ()
    outs = tuple(
        "out" + name.removeprefix("grad") if len(results) > 1 else "out" for name in results
    )
    kinds = [f"Tensor({alias}!){'?' * base.may_skip_results}" for alias in "ab"]
    read = [parameter for parameter in base.parameters if parameter != ("bool[]", "wanted")]
    fields = {
        "name": f"add_{base.name}",
        "base": base,
        "outs": outs,
        "results": (),
        "public_names": base.public_names,
        "inputs": (*base.inputs, *[(name, "Floats") for name in outs]),
        "parameters": (*read, *zip(kinds, outs, strict=False)),
    }
    return type(f"Add{base.__name__}", (Adder,), fields)
