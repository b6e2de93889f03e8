"""A call as the line of text that ONNX's and XLA's programs store. `text.rs` reads it."""

from collections.abc import Callable
from operator import index
from typing import Any

from rifflebox import _native

_LISTS = ("Arrays", "Reals", "Axes", "Sizes")


def settled(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """With plain integers for sizes, since a shape rule takes anything else for a symbol."""

    def integer(key: str, value: Any) -> int:
        try:
            return index(value)
        except TypeError as error:
            found = type(value).__name__
            raise TypeError(f"{name}: {key} has type {found}, but must be an integer") from error

    plain = dict(arguments)
    for parameter in _native.OPERATORS[name]["parameters"]:
        key, kind = parameter["name"], parameter["kind"]
        if kind in ("Size", "Limit", "Axis") and plain[key] is not None:
            plain[key] = integer(key, plain[key])
        elif kind in ("Sizes", "Axes") and hasattr(plain[key], "__getitem__"):
            plain[key] = [integer(f"{key}[{at}]", each) for at, each in enumerate(plain[key])]
    return plain


def written(
    name: str, arguments: dict[str, Any], is_input: Callable[[Any], bool]
) -> tuple[list[Any], str]:
    """The inputs of a call whose arguments the shape rule has accepted, and its text."""
    inputs: list[Any] = []

    def word(kind: str, item: Any) -> str:
        if is_input(item):
            inputs.append(item)
            return f"${len(inputs) - 1}"
        if kind == "Flag":
            return "true" if item else "false"
        if kind in ("Number", "Reals"):
            return repr(float(item))
        # Only a limit can be larger, for which that makes no difference.
        return str(item if kind == "Choice" else min(index(item), 2**63 - 1))

    words = [f"v{_native.OPSET_VERSION}"]
    for parameter in _native.OPERATORS[name]["parameters"]:
        kind, default = parameter["kind"], parameter.get("default")
        value = arguments.get(parameter["name"], default)
        if value is None:
            text = "none"
        else:
            text = ",".join(word(kind, item) for item in (value if kind in _LISTS else [value]))
        # Such a default never changes, and an older release can read a text without it.
        if parameter["is_added"] and text == ("none" if default is None else word(kind, default)):
            continue
        words.append(f"{parameter['name']}={text}")
    return inputs, " ".join(words)
