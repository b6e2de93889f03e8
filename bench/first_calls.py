"""Times each operator's first GPU call in a new process, with an empty and a filled kernel cache.

Run it as `python -m bench.first_calls`. PyTorch has opened the GPU before the clock starts.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

from .case import Case
from .devices import Cuda
from .suites import SUITES

MOST_SECONDS_WHEN_EMPTY = 1.0
MOST_SECONDS_WHEN_FILLED = 0.05

# The starts of the names of listed cases, which between them take each operator's main routes.
CASES = (
    "transpose common: 8,192 x 8,192",
    "transpose common: 16 x 2,048",
    "concat common: 16,777,216",
    "split common: 64 x",
    "take checked: 1,048,576",
    "take_backward checked: 1,048,576",
    "invert_permutation checked",
    "maximum common",
    "maximum_backward common",
    "maximum_backward nearby: 1,024 x 50,257 with 1 x",
    "max common: 128 x 80",
    "max common: 1,024 x 128,256",
    "max nearby: 32 x 21 x 513 x 513 u8",
    "topk common: 50 of",
    "topk common: 8 of",
    "topk nearby: 100 of 4,096 x 8,191 u8",
    "topk nearby: 30,000 of",
    "select_backward checked",
    "nms dense 1,000",
    "nms tiles 100,000",
    "nms rotated dense 1,000",
    "nms rotated tiles 100,000",
    "nms quads",
    "box_iou rotated",
    "detect",
    "nms_padded",
    "merge_boxes",
    "soft_nms",
    "instance_masks",
    "instance_crops",
)


def _find(device: Cuda, start: str) -> Case:
    return next(case for suite in SUITES for case in suite(device) if case.name.startswith(start))


def _first_call(start: str, cache: str) -> tuple[str, float]:
    os.environ["RIFFLEBOX_CACHE_DIR"] = cache
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC has a cache of its own.
    device = Cuda()
    case = _find(device, start)
    call = case.prepare().ours
    device.wait()
    began = time.perf_counter()
    call()
    device.wait()
    return case.name, time.perf_counter() - began


def _row(new_process: Callable[[], ProcessPoolExecutor], start: str) -> str:
    with tempfile.TemporaryDirectory() as cache:
        runs = []
        for _ in range(2):
            with new_process() as process:
                runs.append(process.submit(_first_call, start, cache).result())
    (name, empty), (_, filled) = runs
    met = empty < MOST_SECONDS_WHEN_EMPTY and filled < MOST_SECONDS_WHEN_FILLED
    return f"| {name} | {empty:.2f} s | {filled * 1e3:.1f} ms | {'yes' if met else '**no**'} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.first_calls", description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="cases to run at once (default: 1)")
    jobs = parser.parse_args().jobs
    # Forking from a process that has only imported PyTorch saves seconds for each case.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "bench.suites"])
    new_process = partial(ProcessPoolExecutor, 1, context)
    print("| Case | Empty cache | Filled cache | Met |\n| --- | --- | --- | --- |")
    with ThreadPoolExecutor(jobs) as threads:
        for row in threads.map(partial(_row, new_process), CASES):
            print(row, flush=True)


if __name__ == "__main__":
    main()
