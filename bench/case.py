"""What a suite hands to the harness."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .agreement import Agreement
from .targets import Target

# One timed call, with its inputs already in place.
Call = Callable[[], Any]


class Unavailable(Exception):
    """A case's input isn't on this machine; the message says how to supply it."""


@dataclass(frozen=True)
class Peer:
    """Another library's way to do a case."""

    name: str
    # Converts the inputs to the peer's preferred form, outside the timed region.
    prepare: Callable[[], Call]
    # Takes our result and the peer's, both as NumPy arrays.
    compare: Callable[[np.ndarray, np.ndarray], Agreement]
    too_large: bool = False


@dataclass(frozen=True)
class Workload:
    """A case with its inputs built."""

    ours: Call
    # The number of boxes or elements that scratch is reported per.
    items: int
    scratch_limit_bytes: int | None = None
    # Judges our result without any peer.
    check: Callable[[np.ndarray], Agreement] | None = None
    # Takes our result, since what a peer can afford may depend on it.
    peers: Callable[[np.ndarray], Iterable[Peer]] | None = None
    # Our own call on another input, for targets that bound how the cost grows.
    baseline: Call | None = None


@dataclass(frozen=True)
class Case:
    """A row of the table. Its inputs are built only if it runs."""

    name: str
    target: Target
    prepare: Callable[[], Workload]
