"""Warm medians, taken in interleaved rounds so that a drifting machine affects all alike.

A sample is the wall-clock time of one call plus a wait for the device. In each round a contender
makes several calls in a row, and the first isn't counted: it pays for the caches and the spinning
threads that the contender before it left behind.
"""

import gc
import statistics
import time
from collections.abc import Callable
from typing import Any

from .case import Call

ROUNDS = 7
# Calls this slow don't notice what ran before them, and more of them would take minutes.
SLOW_CALL_SECONDS = 0.05
ROUNDS_OF_SLOW_CALLS = 3
MOST_SECONDS_OF_SLOW_CALLS = 4.0


class Stopwatch:
    """The samples of one contender."""

    def __init__(self, call: Call, wait: Callable[[], None]) -> None:
        self._call = call
        self._wait = wait
        self.samples: list[float] = []

    def first_call(self) -> Any:
        """Returns the result to check. Compilation and other one-off work happen here."""
        result = self._call()
        self._wait()
        return result

    def run_round(self, seconds: float) -> None:
        if self._is_slow_and_sampled_enough():
            return
        deadline = time.perf_counter() + seconds
        gc.disable()
        try:
            first = self._time_call()
            self.samples.append(first if first > SLOW_CALL_SECONDS else self._time_call())
            while time.perf_counter() < deadline:
                self.samples.append(self._time_call())
        finally:
            gc.enable()

    def median(self) -> float:
        return statistics.median(self.samples)

    def _is_slow_and_sampled_enough(self) -> bool:
        samples = self.samples
        return min(samples, default=0) > SLOW_CALL_SECONDS and (
            len(samples) >= ROUNDS_OF_SLOW_CALLS or sum(samples) > MOST_SECONDS_OF_SLOW_CALLS
        )

    def _time_call(self) -> float:
        call, wait = self._call, self._wait
        start = time.perf_counter()
        call()
        wait()
        return time.perf_counter() - start
