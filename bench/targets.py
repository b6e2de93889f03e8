"""The kinds of speed target. `met` gives None when the run lacks the time to compare with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Times:
    """The medians of one case, in seconds."""

    ours: float
    fastest_peer: float | None
    baseline: float | None

    @property
    def speedup(self) -> float | None:
        return None if self.fastest_peer is None else self.fastest_peer / self.ours

    @property
    def growth(self) -> float | None:
        return None if self.baseline is None else self.ours / self.baseline


@dataclass(frozen=True)
class H100Time:
    """At most this long on an H100."""

    microseconds: int

    def met(self, times: Times) -> bool | None:
        return times.ours * 1e6 <= self.microseconds

    def __str__(self) -> str:
        return f"≤ {self.microseconds:,} µs"


@dataclass(frozen=True)
class Speedup:
    """At least this many times as fast as the fastest peer."""

    factor: float

    def met(self, times: Times) -> bool | None:
        return None if times.speedup is None else times.speedup >= self.factor

    def __str__(self) -> str:
        return f"≥ {self.factor:g}x"


@dataclass(frozen=True)
class Growth:
    """At most this many times as long as the workload's baseline."""

    factor: float
    baseline_name: str

    def met(self, times: Times) -> bool | None:
        return None if times.growth is None else times.growth <= self.factor

    def __str__(self) -> str:
        return f"≤ {self.factor:g}x {self.baseline_name}"


Target = H100Time | Speedup | Growth
