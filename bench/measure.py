"""Runs one case: check every result, then time the contenders in turn."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .agreement import Agreement
from .case import Case, Unavailable, Workload
from .devices import Cuda, Device, to_numpy
from .targets import Target, Times
from .timing import ROUNDS, Stopwatch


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
    target: Target
    ours: Outcome = field(default_factory=lambda: Outcome("rifflebox"))
    peers: list[Outcome] = field(default_factory=list)
    baseline: Outcome | None = None
    shape: tuple[int, ...] | None = None
    scratch_per_item: float | None = None
    scratch_over_limit: bool = False
    unavailable: str | None = None

    @property
    def contenders(self) -> list[Outcome]:
        return [self.ours, *self.peers, *([self.baseline] if self.baseline else [])]

    @property
    def times(self) -> Times | None:
        if self.ours.seconds is None:
            return None
        fastest_peer = min((peer.seconds for peer in self.peers if peer.seconds), default=None)
        baseline = self.baseline.seconds if self.baseline else None
        return Times(self.ours.seconds, fastest_peer, baseline)

    @property
    def met(self) -> bool | None:
        if self.times is None:
            return None
        return False if self.failed or self.scratch_over_limit else self.target.met(self.times)

    @property
    def failed(self) -> bool:
        """Whether we raised or gave a wrong result. A peer's own error doesn't count."""
        raised = self.ours.error or (self.baseline and self.baseline.error)
        wrong = any(c.agreement and not c.agreement.acceptable for c in self.contenders)
        return bool(raised or wrong)


def measure(case: Case, device: Device, budget: float, with_peers: bool) -> Result:
    result = Result(case.name, case.target)
    try:
        workload = case.prepare()
    except Unavailable as reason:
        result.unavailable = str(reason)
        return result
    with _recording_error(result.ours):
        _time_in_rounds(_check_results(workload, device, with_peers, result), budget)
        if isinstance(device, Cuda):
            scratch, limit = device.scratch_bytes(workload.ours), workload.scratch_limit_bytes
            result.scratch_per_item = scratch / workload.items
            result.scratch_over_limit = limit is not None and scratch > limit
    return result


def _check_results(
    workload: Workload, device: Device, with_peers: bool, result: Result
) -> list[tuple[Outcome, Stopwatch]]:
    """Calls each contender once, and returns those that can be timed."""
    stopwatch = Stopwatch(workload.ours, device.wait)
    ours = to_numpy(stopwatch.first_call())
    result.shape = ours.shape
    if workload.check:
        result.ours.agreement = workload.check(ours)
    entrants = [(result.ours, stopwatch)]

    if workload.baseline:
        result.baseline = Outcome("baseline")
        stopwatch = Stopwatch(workload.baseline, device.wait)
        stopwatch.first_call()
        entrants.append((result.baseline, stopwatch))

    for peer in workload.peers(ours) if with_peers and workload.peers else ():
        outcome = Outcome(peer.name, too_large=peer.too_large)
        result.peers.append(outcome)
        if not peer.too_large:
            with _recording_error(outcome):
                stopwatch = Stopwatch(peer.prepare(), device.wait)
                outcome.agreement = peer.compare(ours, to_numpy(stopwatch.first_call()))
                entrants.append((outcome, stopwatch))
    return entrants


def _time_in_rounds(entrants: list[tuple[Outcome, Stopwatch]], budget: float) -> None:
    turn_seconds = budget / (ROUNDS * len(entrants))
    for _ in range(ROUNDS):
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
        first_line = str(error).strip().partition("\n")[0]
        outcome.error = f"{type(error).__name__}: {first_line}"
