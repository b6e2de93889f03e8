from collections.abc import Callable
from typing import Any, TypedDict

from typing_extensions import NotRequired

__version__: str
OPSET_VERSION: int

class HandOver(Exception): ...

# The core's registry explains the fields of these two.
class Parameter(TypedDict):
    name: str
    public_name: str
    kind: str
    contents: str | None
    is_optional: bool
    is_added: bool
    default: NotRequired[Any]

class Description(TypedDict):
    parameters: list[Parameter]
    results: list[str] | None  # None for a list of any length.
    counted_results: int
    may_skip_results: bool
    has_one_dtype: bool
    # Each takes the parameters, then `wanted` and `out`, by position or by name.
    run: Callable[..., Any]
    specs: Callable[..., list[tuple[str | None, list[Any]]]]

OPERATORS: dict[str, Description]

def list_like(values: object, model: object, operator: str, name: str) -> Any: ...
def xla_handlers() -> dict[str, object]: ...
def is_traced(inputs: object) -> bool: ...
def run_command(words: list[str]) -> int: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int) -> None: ...
def info() -> dict[str, Any]: ...

# Each operator, as `run` has it, but a call that PyTorch must see goes to `_torch.calls`.
def __getattr__(name: str) -> Callable[..., Any]: ...
