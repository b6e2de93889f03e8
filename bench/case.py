"""What a suite hands to the harness."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from .agreement import Agreement
from .devices import to_numpy
from .targets import Group, Target

# One timed call, with its inputs already in place.
Call = Callable[[], Any]


@dataclass(frozen=True)
class After:
    """A call that follows other work, as it would in a program. Only the call is timed."""

    before: Call
    call: Call

    def __call__(self) -> Any:
        return self.call()


class Unavailable(Exception):
    """A case's input isn't on this machine; the message says how to supply it."""


@dataclass(frozen=True)
class Peer:
    """Another library's way to do a case."""

    # The library, as `--peers` spells it, and perhaps a word on how it is used.
    name: str
    # Converts the inputs to the peer's preferred form, outside the timed region.
    prepare: Callable[[], Call]
    # Takes our result and the peer's, both through the workload's `fetch`.
    compare: Callable[[Any, Any], Agreement]
    too_large: bool = False
    # Waits for a result, in a library that doesn't use the device's current stream.
    wait_for: Callable[[Any], object] | None = None


@dataclass(frozen=True)
class Workload:
    """A case with its inputs built."""

    ours: Call
    # The number of boxes or elements that scratch is reported per.
    items: int
    scratch_limit_bytes: int | None = None
    # Judges our result without any peer.
    check: Callable[[Any], Agreement] | None = None
    # Takes our result, since what a peer can afford may depend on it.
    peers: Callable[[Any], Iterable[Peer]] | None = None
    # Our own call on another input or without its check, for targets that are relative to that.
    baseline: Call | None = None
    # A plain copy of as many bytes as `ours` must move.
    copy: Call | None = None
    # `ours` without `out=` if it has one, and else with it. No target applies to it.
    other_form: Call | None = None
    # Turns a result into the form that is checked and compared.
    fetch: Callable[[Any], Any] = to_numpy
    # What goes on while the contenders are timed.
    surroundings: Callable[[], AbstractContextManager[Any]] = nullcontext


@dataclass(frozen=True)
class Case:
    """A row of the table. Its inputs are built only if it runs."""

    name: str
    target: Target | None
    prepare: Callable[[], Workload]
    # The most calls that one sample makes before it waits for the device.
    batch: int = 1
    group: Group | None = None
    # How many turns each contender gets.
    rounds: int = 7
    # The least time to spend on timing it, whatever the budget.
    least_seconds: float = 0

    @property
    def is_batched(self) -> bool:
        return self.batch > 1
