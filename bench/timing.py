"""Warm medians, taken in interleaved rounds so that a drifting machine affects all alike.

A sample is the wall-clock time of one call plus a wait for the device. In each round a contender
makes several calls in a row, and the first isn't counted: it pays for the caches and the spinning
threads that the contender before it left behind.

The tensor operators, which don't wait for the GPU, are timed in batches instead: a sample is
several calls back to back and one wait, divided by their number. That keeps the latency of
launching and waking, about 10 µs, out of a time that is judged as bandwidth.
"""

import gc
import statistics
import time
from collections.abc import Callable
from typing import Any

from .case import After, Call

# Calls this slow don't notice what ran before them, and more of them would take minutes.
SLOW_CALL_SECONDS = 0.05
ROUNDS_OF_SLOW_CALLS = 3
MOST_SECONDS_OF_SLOW_CALLS = 4.0
# One wait is lost in a batch this long, so slower calls get smaller batches.
LONGEST_BATCH_SECONDS = 0.01


class Stopwatch:
    """The samples of one contender."""

    def __init__(
        self,
        call: Call,
        wait: Callable[[], None],
        batch: int = 1,
        wait_for: Callable[[Any], object] | None = None,
    ) -> None:
        self._call = call
        self._wait = wait
        self._batch = batch
        self._wait_for = wait_for or (lambda _: wait())
        self.samples: list[float] = []

    def first_call(self) -> Any:
        """Returns the result to check. Compilation and other one-off work happen here."""
        result = self._call()
        self._wait_for(result)
        return result

    def run_round(self, seconds: float) -> None:
        if self._is_slow_and_sampled_enough():
            return
        deadline = time.perf_counter() + seconds
        gc.disable()
        try:
            first = self._sample(1)
            count = max(1, min(self._batch, int(LONGEST_BATCH_SECONDS / first)))
            self.samples.append(first if first > SLOW_CALL_SECONDS else self._sample(count))
            # The turn ends with the sample that lands nearest to the deadline.
            while time.perf_counter() + count * self.samples[-1] / 2 < deadline:
                self.samples.append(self._sample(count))
        finally:
            gc.enable()

    def median(self) -> float:
        return statistics.median(self.samples)

    def _is_slow_and_sampled_enough(self) -> bool:
        samples = self.samples
        return min(samples, default=0) > SLOW_CALL_SECONDS and (
            len(samples) >= ROUNDS_OF_SLOW_CALLS or sum(samples) > MOST_SECONDS_OF_SLOW_CALLS
        )

    def _sample(self, count: int) -> float:
        return self._time_batch(count) if self._batch > 1 else self._time_call()

    def _time_batch(self, count: int) -> float:
        call, wait_for = self._call, self._wait_for
        start = time.perf_counter()
        for _ in range(count - 1):
            call()
        wait_for(call())
        return (time.perf_counter() - start) / count

    def _time_call(self) -> float:
        call, wait = self._call, self._wait
        if isinstance(call, After):
            call.before()
            call = call.call
        start = time.perf_counter()
        call()
        wait()
        return time.perf_counter() - start
