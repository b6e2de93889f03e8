"""Calls on cores that other threads hold, against the same on one thread.

Whether PyTorch's threads or our own do the work depends on whether the run imports PyTorch, which
`--no-peers` does not.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np

import rifflebox

from ..agreement import all_same_bits_as_cpu
from ..case import After, Call, Case, Unavailable, Workload
from ..devices import Cuda, Device, each_to_numpy, pieces
from ..environment import installed
from ..networks import detector_session
from ..targets import Growth
from .detect import default_head


def cases(device: Device) -> Iterator[Case]:
    if isinstance(device, Cuda):
        return
    for setting, make_neighbour in NEIGHBOURS.items():
        for name, make_call in CALLS.items():
            prepare = partial(_workload, make_neighbour, make_call)
            yield Case(f"crowded: {name}, {setting}", Growth(1, "one thread"), prepare)


def _maximum() -> Call:
    a, b = np.random.default_rng(0).random((2, 2, 256, 64, 64), np.float32)
    return partial(rifflebox.maximum, a, b, out=np.empty_like(a))


CALLS = {
    "maximum 2 x 256 x 64 x 64": _maximum,
    "detect 1 x 84 x 8,400": lambda: partial(rifflebox.detect, default_head(1)),
    "detect 8 x 84 x 8,400": lambda: partial(rifflebox.detect, default_head(8)),
}


def _opencv() -> Call:
    if not installed("cv2"):
        raise Unavailable("the cases after OpenCV, which is not installed")
    return partial(installed("cv2").GaussianBlur, np.zeros((1080, 1920, 3), np.uint8), (5, 5), 0)


NEIGHBOURS = {
    "after onnxruntime": lambda: detector_session(default_head(1), layers=1),
    "after OpenCV": _opencv,
    "beside a busy process on each core": None,
}


@contextmanager
def _busy_processes() -> Iterator[None]:
    # Each ends by itself if this process does.
    code = "import os; parent = os.getppid(); print(flush=True)\nwhile os.getppid() == parent: pass"
    start = partial(subprocess.Popen, [sys.executable, "-c", code], stdout=subprocess.PIPE)
    processes = [start() for _ in range(os.cpu_count() or 1)]
    try:
        for process in processes:
            process.stdout.readline()
        yield
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def _workload(make_neighbour: Callable[[], Call] | None, make_call: Callable[[], Call]) -> Workload:
    neighbour = make_neighbour() if make_neighbour else lambda: None
    call, threads = make_call(), rifflebox.get_num_threads()

    def on_one_thread() -> object:
        rifflebox.set_num_threads(1)
        try:
            return call()
        finally:
            rifflebox.set_num_threads(threads)

    expected = [result.copy() for result in pieces(on_one_thread())]
    return Workload(
        ours=After(neighbour, call),
        items=1,
        check=partial(all_same_bits_as_cpu, lambda: expected),
        baseline=After(neighbour, on_one_thread),
        fetch=lambda results: each_to_numpy(pieces(results)),
        surroundings=nullcontext if make_neighbour else _busy_processes,
    )
