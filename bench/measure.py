"""Runs one case: check every result, then time the contenders in turn."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .agreement import Agreement
from .case import Call, Case, Unavailable, Workload
from .devices import Cuda, Device
from .environment import PEER_PACKAGES, installed, library_of
from .targets import Group, Target, Times
from .timing import Stopwatch

LONGEST_ERROR_MESSAGE = 200


@dataclass
class Outcome:
    """How one contender fared."""

    name: str
    seconds: float | None = None
    samples: int = 0
    agreement: Agreement | None = None
    error: str | None = None
    too_large: bool = False


@dataclass
class Result:
    """All that was learnt about one case."""

    name: str
    target: Target | None
    group: Group | None = None
    ours: Outcome = field(default_factory=lambda: Outcome("rifflebox"))
    peers: list[Outcome] = field(default_factory=list)
    baseline: Outcome | None = None
    copy: Outcome | None = None
    other_form: Outcome | None = None
    shape: tuple[int, ...] | None = None
    scratch_bytes: int | None = None
    scratch_per_item: float | None = None
    scratch_over_limit: bool = False
    unavailable: str | None = None

    @property
    def contenders(self) -> list[Outcome]:
        others = filter(None, (self.baseline, self.copy, self.other_form))
        return [self.ours, *self.peers, *others]

    @property
    def times(self) -> Times | None:
        if self.ours.seconds is None:
            return None
        timed = sorted((peer.seconds, peer.name) for peer in self.peers if peer.seconds)
        libraries = {library_of(name): seconds for seconds, name in reversed(timed)}
        fastest_peer = min(libraries.values(), default=None)
        baseline = self.baseline.seconds if self.baseline else None
        copy = self.copy.seconds if self.copy else None
        return Times(self.ours.seconds, fastest_peer, baseline, copy, libraries)

    @property
    def met(self) -> bool | None:
        if self.times is None:
            return None
        if self.failed or self.scratch_over_limit:
            return False
        return self.target.met(self.times) if self.target else None

    @property
    def failed(self) -> bool:
        """Whether we raised or gave a wrong result. A peer's own error doesn't count."""
        raised = any(c and c.error for c in (self.ours, self.baseline, self.other_form))
        wrong = any(c.agreement and not c.agreement.acceptable for c in self.contenders)
        return bool(raised or wrong)


def measure(case: Case, device: Device, budget: float, libraries: Collection[str]) -> Result:
    """Only the peers from `libraries` take part."""
    result = Result(case.name, case.target, case.group)
    with _recording_error(result.ours):
        try:
            workload = case.prepare()
        except Unavailable as reason:
            result.unavailable = str(reason)
            return result
        entrants = _check_results(workload, device, case.batch, libraries, result)
        with workload.surroundings():
            _time_in_rounds(entrants, case.rounds, max(budget, case.least_seconds))
        if isinstance(device, Cuda) or case.is_batched:
            _record_scratch(workload, device, result)
    return result


def _check_results(
    workload: Workload, device: Device, batch: int, libraries: Collection[str], result: Result
) -> list[tuple[Outcome, Stopwatch]]:
    """Calls each contender once, and returns those that can be timed."""
    entrants = []

    def enter(outcome: Outcome, call: Call) -> Any:
        entrants.append((outcome, Stopwatch(call, device.wait, batch)))
        return entrants[-1][1].first_call()

    ours = workload.fetch(enter(result.ours, workload.ours))
    result.shape = tuple(getattr(ours, "shape", ()))  # A list of pieces has none.
    if workload.check:
        result.ours.agreement = workload.check(ours)
    if workload.baseline:
        result.baseline = Outcome("baseline")
        enter(result.baseline, workload.baseline)
    if workload.copy:
        result.copy = Outcome("copy")
        enter(result.copy, workload.copy)
    if workload.other_form:
        result.other_form = Outcome(f"rifflebox {device.other_form}")
        other = workload.fetch(enter(result.other_form, workload.other_form))
        if workload.check:
            result.other_form.agreement = workload.check(other)

    for peer in workload.peers(ours) if libraries and workload.peers else ():
        library = library_of(peer.name)
        if library not in libraries or not all(map(installed, PEER_PACKAGES[library])):
            continue
        outcome = Outcome(peer.name, too_large=peer.too_large)
        result.peers.append(outcome)
        if not peer.too_large:
            with _recording_error(outcome):
                stopwatch = Stopwatch(peer.prepare(), device.wait, batch, peer.wait_for)
                outcome.agreement = peer.compare(ours, workload.fetch(stopwatch.first_call()))
                entrants.append((outcome, stopwatch))
    return entrants


def _record_scratch(workload: Workload, device: Device, result: Result) -> None:
    scratch, limit = device.scratch_bytes(workload.ours), workload.scratch_limit_bytes
    if scratch is not None:
        result.scratch_bytes, result.scratch_per_item = scratch, scratch / workload.items
        result.scratch_over_limit = limit is not None and scratch > limit


def _time_in_rounds(entrants: list[tuple[Outcome, Stopwatch]], rounds: int, budget: float) -> None:
    turn_seconds = budget / (rounds * len(entrants))
    for _ in range(rounds):
        for outcome, stopwatch in entrants:
            if not outcome.error:
                with _recording_error(outcome):
                    stopwatch.run_round(turn_seconds)
    for outcome, stopwatch in entrants:
        if not outcome.error:
            outcome.seconds, outcome.samples = stopwatch.median(), len(stopwatch.samples)


@contextmanager
def _recording_error(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in a Rust extension is not an Exception.
        message = " ".join(str(error).split())[:LONGEST_ERROR_MESSAGE]
        outcome.error = f"{type(error).__name__}: {message}"
