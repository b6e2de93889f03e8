"""The kinds of speed target. `met` gives None when the run lacks the time to compare with."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Times:
    """The medians of one case, in seconds."""

    ours: float
    fastest_peer: float | None
    baseline: float | None
    copy: float | None
    # The fastest way of each peer library.
    libraries: dict[str, float] = field(default_factory=dict)

    @property
    def speedup(self) -> float | None:
        return None if self.fastest_peer is None else self.fastest_peer / self.ours

    @property
    def growth(self) -> float | None:
        return None if self.baseline is None else self.ours / self.baseline

    @property
    def share_of_copy(self) -> float | None:
        return None if self.copy is None else self.copy / self.ours


@dataclass(frozen=True)
class Time:
    """At most this long."""

    microseconds: float

    def met(self, times: Times) -> bool | None:
        return times.ours * 1e6 <= self.microseconds

    def __str__(self) -> str:
        return f"≤ {self.microseconds:,g} µs"


class H100Time(Time):
    """At most this long on an H100."""


@dataclass(frozen=True)
class Speedup:
    """At least this many times as fast as the fastest peer."""

    factor: float

    def met(self, times: Times) -> bool | None:
        return None if times.speedup is None else times.speedup >= self.factor

    def __str__(self) -> str:
        return f"≥ {self.factor:.3g}x"


@dataclass(frozen=True)
class SpeedupOver:
    """At least this many times as fast as the fastest way of one library."""

    factor: float
    library: str

    def met(self, times: Times) -> bool | None:
        theirs = times.libraries.get(self.library)
        return None if theirs is None else theirs / times.ours >= self.factor

    def __str__(self) -> str:
        return f"≥ {self.factor:g}x {self.library}"


@dataclass(frozen=True)
class Growth:
    """At most this many times as long as the workload's baseline."""

    factor: float
    baseline_name: str

    def met(self, times: Times) -> bool | None:
        return None if times.growth is None else times.growth <= self.factor

    def __str__(self) -> str:
        return f"≤ {self.factor:.3g}x {self.baseline_name}"


@dataclass(frozen=True)
class Overhead:
    """At most this many times as long as the workload's baseline, plus a fixed time."""

    factor: float
    microseconds: float
    baseline_name: str = "unchecked"

    def met(self, times: Times) -> bool | None:
        if times.baseline is None:
            return None
        return times.ours <= self.factor * times.baseline + self.microseconds * 1e-6

    def __str__(self) -> str:
        return f"≤ {self.factor:g}x {self.baseline_name} + {self.microseconds:g} µs"


@dataclass(frozen=True)
class ShareOfCopy:
    """At least this share of the speed of a plain copy."""

    share: float

    def met(self, times: Times) -> bool | None:
        return None if times.share_of_copy is None else times.share_of_copy >= self.share

    def __str__(self) -> str:
        return f"≥ {self.share:g} of copy"


@dataclass(frozen=True)
class Both:
    """Two targets. Missing one is a verdict even if the other can't be judged."""

    first: "Target"
    second: "Target"

    def met(self, times: Times) -> bool | None:
        first, second = self.first.met(times), self.second.met(times)
        return False if second is False else first and second

    def __str__(self) -> str:
        return f"{self.first} and {self.second}"


Target = Time | Speedup | SpeedupOver | Growth | Overhead | ShareOfCopy | Both


@dataclass(frozen=True)
class Group:
    """Cases that are also judged together, by their geometric means, once all of them have run."""

    name: str
    size: int
    target: Target | None
