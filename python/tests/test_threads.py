"""The thread pool, the GIL and forks."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from numpy.testing import assert_array_equal

import rifflebox
from reference import assert_same_arrays, scene
from samples import on_host
from workload import every_operator, gradients, operands


@pytest.mark.usefixtures("restore_threads")
def test_results_do_not_depend_on_the_thread_count():
    boxes, scores = scene(30_000)
    groups = (scores * 1000).astype("int32") % 8
    results = []
    for count in [1, 2, 5]:
        rifflebox.set_num_threads(count)
        assert rifflebox.get_num_threads() == count
        kept = rifflebox.nms(boxes, scores, groups=groups)
        results.append((kept.tobytes(), rifflebox.box_iou(boxes[:90], boxes).tobytes()))
    assert len(set(results)) == 1


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (-1, ValueError), (1025, ValueError), (2.0, TypeError)]
)
def test_bad_thread_counts(count, error):
    before = rifflebox.get_num_threads()
    with pytest.raises(error, match=r"^set_num_threads: count "):
        rifflebox.set_num_threads(count)
    assert rifflebox.get_num_threads() == before


def test_the_environment_sets_the_thread_count(run_python):
    code = "import rifflebox; print(rifflebox.get_num_threads())"
    assert run_python(code, RIFFLEBOX_NUM_THREADS=7) == "7"


@pytest.mark.parametrize(
    "work",
    [
        lambda boxes: rifflebox.nms(boxes, None),
        lambda boxes: rifflebox.box_iou(boxes[:99], boxes),
        lambda boxes: rifflebox.concat([boxes] * 20, 1),
    ],
    ids=["nms", "box_iou", "concat"],
)
def test_the_gil_is_released(work):
    boxes, _ = scene(20_000)
    work(boxes)
    may_run, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: may_run.wait() and has_run.set())
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL away, so `other` runs only if a call lets go of it.
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        for _ in range(1000):
            work(boxes)
            if was_released := has_run.is_set():
                break
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert was_released


def assert_same_on_many_threads(backend, work):
    """Eight threads start together, each on arrays of its own size, and repeat `work`."""
    inputs = [operands(seed, rows) for seed, rows in enumerate([64, 200, 500, 2048] * 2)]
    expected = [[on_host(x) for x in work(*map(backend.array, arrays))] for arrays in inputs]
    start = threading.Barrier(len(inputs), timeout=120)

    def repeat(thread):
        # Half of the threads have a stream of their own.
        stream = torch.cuda.Stream() if backend.is_gpu and thread < 4 else None
        with torch.cuda.stream(stream):
            arrays = [backend.array(values) for values in inputs[thread]]
            start.wait()
            for _ in range(3):
                for found, wanted in zip(work(*arrays), expected[thread], strict=True):
                    assert_array_equal(on_host(found), wanted, strict=True)

    with ThreadPoolExecutor(len(inputs)) as pool:
        list(pool.map(repeat, range(len(inputs))))


@pytest.mark.usefixtures("restore_threads")
def test_every_operator_on_pytorchs_team(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    arrays = operands(0, rows=2048)
    rifflebox.set_num_threads(1)
    expected = every_operator(*arrays)
    for ours, theirs in [(2, 2), (3, 5), (6, 3)]:
        rifflebox.set_num_threads(ours)
        torch.set_num_threads(theirs)
        assert_same_arrays(every_operator(*arrays), expected)


def test_many_threads_at_once(backend):
    assert_same_on_many_threads(backend, every_operator)


def test_autograd_on_many_threads_at_once(tensors):
    assert_same_on_many_threads(tensors, gradients)


def test_a_thread_that_has_done_nothing_else(backend):
    arrays = scene(500)
    with ThreadPoolExecutor(1) as pool:
        kept = pool.submit(rifflebox.nms, *map(backend.array, arrays)).result()
    assert_array_equal(backend.fetch(kept), rifflebox.nms(*arrays))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_the_pool(run_python):
    code = """
        import os, signal
        import numpy as np
        import rifflebox

        rifflebox.set_num_threads(3)
        boxes = np.random.default_rng(0).uniform(0, 100, (1500, 4))
        expected = rifflebox.box_iou(boxes, boxes)
        if os.fork() == 0:
            signal.alarm(120)  # Ends a child that hangs.
            os._exit(int((rifflebox.box_iou(boxes, boxes) != expected).any()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(code) == "0"


def test_python_may_exit_while_daemon_threads_read_numpy_arrays_in_place(run_python):
    code = """
        import threading
        import numpy as np
        import rifflebox

        def keep_calling(x):
            while True:
                rifflebox.transpose(x, (1, 0))
                calls.release()

        calls = threading.Semaphore(0)
        for rows in [64, 512, 4096]:
            x = np.ones((rows, 256), np.float32)
            threading.Thread(target=keep_calling, args=(x,), daemon=True).start()
        print(all(calls.acquire(timeout=120) for _ in range(100)))
    """
    assert run_python(code) == "True"
