"""100,000 calls, of every operator in turn, keep no memory."""

import contextlib
import ctypes
import gc
import itertools
import statistics
import sys
from functools import partial

import numpy as np
import pytest
import torch

import rifflebox
from backends import CUPY, NUMPY, TORCH_CPU, TORCH_CUDA, AttributeTensor, Backend
from operators import BOXES, CALLS, ROWS, SCORES, X, Y
from producers import Lent, Unwrapped
from reference import replaced

# The least that the allocators hand out.
SMALLEST_BLOCK = 32


class Heap(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = (
        *[("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t)],
        *[("between", ctypes.c_size_t * 2), ("used", ctypes.c_size_t)],
        ("after", ctypes.c_size_t * 2),
    )


@pytest.fixture(autouse=True)
def _needs_glibc():
    if sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "mallinfo2"):
        pytest.skip("needs glibc 2.33")


@pytest.fixture(autouse=True, scope="module")
def _quick_collections():
    """What earlier tests have left would take each collection half a second to walk."""
    gc.collect()
    gc.freeze()


def host_bytes():
    heap = ctypes.CFUNCTYPE(Heap)(("mallinfo2", ctypes.CDLL(None)))()
    return heap.mapped + heap.used + sys.getallocatedblocks() * SMALLEST_BLOCK


def assert_no_leak(calls, count=100_000, device_bytes=lambda: 0):
    """A leak grows in every stretch of calls, and a cache that fills up only in the first."""
    stretch, readings = count // 5, []
    for length in [len(calls), *[stretch] * 5]:
        for call in itertools.islice(itertools.cycle(calls), length):
            call()
        gc.collect()
        readings.append((device_bytes(), host_bytes()))
    device, host = zip(*readings, strict=True)
    assert len(set(device)) == 1
    # Half of what one of the calls would lose, with a block each time.
    assert statistics.median(np.diff(host)) < stretch // len(calls) * SMALLEST_BLOCK // 2


def every_operator(convert, names=CALLS):
    return [partial(CALLS[name][0], *map(convert, CALLS[name][1:])) for name in names]


def other_ways(convert):
    x, out, rows = convert(X), convert(np.empty_like(X)), convert(ROWS)
    return [
        lambda: rifflebox.maximum(x, 0.5, out=out),
        lambda: rifflebox.take(x, [2, 0], check=False),
        lambda: rifflebox.take_backward(x, rows, 6, out=out, check=False),
    ]


def refused(error, function, *arguments, **options):
    def call():
        with contextlib.suppress(error):
            function(*arguments, **options)
            raise AssertionError(f"{function.__name__} has not failed")

    return call


def failures(convert):
    """They fail at each stage: options, arrays, shapes, allocation, `out` and values."""
    x, rows, places = convert(X), convert(ROWS), convert(np.zeros(X.shape, "int32"))
    bad_boxes = convert(replaced(BOXES, (7, 1), np.nan))
    return [
        refused(TypeError, rifflebox.topk, x, "two"),
        refused(TypeError, rifflebox.concat, [x, x, None]),
        refused(TypeError, rifflebox.concat, [x, rows]),
        refused(ValueError, rifflebox.minimum, x, [[1], [2, 3]]),
        refused(ValueError, rifflebox.split, x, [1, 2]),
        refused(MemoryError, rifflebox.select_backward, x, places, 2**61, 1),
        refused(ValueError, rifflebox.take, x, rows, out=x),
        refused(IndexError, rifflebox.take, x, rows, 1),
        refused(ValueError, rifflebox.nms, bad_boxes, convert(SCORES)),
    ]


HOSTS = {
    "numpy": NUMPY.array,
    "torch": TORCH_CPU.array,
    "torch-attributes": Backend("cpu", AttributeTensor).array,
    "dlpack": lambda values: Lent(values.copy()),
}


def test_one_small_leak_is_noticed():
    kept = [None]

    def leak():
        kept[0] = (kept[0],)

    with pytest.raises(AssertionError):
        assert_no_leak([leak, *[int] * 40])


@pytest.mark.parametrize("library", HOSTS)
def test_on_the_cpu(library):
    if library == "dlpack" and np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("before 2.1, NumPy has no DLPack 1.0, which `out` needs")
    convert = HOSTS[library]
    assert_no_leak(every_operator(convert) + other_ways(convert) + failures(convert))


def test_capsules_that_are_used_or_not():
    def result():
        return rifflebox.transpose(Unwrapped(X))

    calls = [
        result,
        lambda: result().__dlpack__(),
        lambda: result().__dlpack__(max_version=(1, 0)),
        lambda: result().__dlpack__(max_version=(1, 0), copy=True),
        lambda: torch.from_dlpack(result()),
    ]
    assert_no_leak(calls)


def test_autograd():
    x, y, rows = (TORCH_CPU.array(values) for values in (X, Y, ROWS))
    x.requires_grad_()
    calls = [
        lambda: rifflebox.topk(x, 2),
        lambda: rifflebox.concat([x, y]),
        lambda: torch.autograd.grad(rifflebox.take(x, rows), x, y),
        lambda: torch.autograd.grad(rifflebox.minimum(x, y), x, y),
    ]
    assert_no_leak(calls, 20_000)


# Each of these waits for the GPU, which takes long where processes share it.
WAITING = {"invert_permutation", "take", "take_backward", "select_backward"}
WAITING |= {"nms", "detect", "merge_boxes", "soft_nms", "instance_crops"}

GPU_LIBRARIES = pytest.mark.parametrize("library", [TORCH_CUDA, CUPY], ids=["torch", "cupy"])


def pooled_bytes(library):
    torch.cuda.synchronize()
    if library is CUPY:
        return CUPY.cupy.get_default_memory_pool().used_bytes()
    return torch.cuda.memory_allocated()


@pytest.mark.gpu
@GPU_LIBRARIES
def test_on_the_gpu(library):
    calls = every_operator(library.array, [name for name in CALLS if name not in WAITING])
    assert_no_leak(calls + other_ways(library.array), 100_000, partial(pooled_bytes, library))


def assert_no_device_leak(calls, device_bytes):
    """A pool counts exactly, so a few calls suffice."""
    readings = set()
    for _ in range(3):
        for call in calls * 10:
            call()
        gc.collect()
        readings.add(device_bytes())
    assert len(readings) == 1


@pytest.mark.gpu
@GPU_LIBRARIES
def test_calls_that_wait_for_the_gpu(library):
    calls = every_operator(library.array, sorted(WAITING)) + failures(library.array)
    assert_no_device_leak(calls, partial(pooled_bytes, library))


@pytest.mark.gpu
def test_our_own_pool():
    """It serves a library that lends no allocator."""
    handle_of_pool, bytes_in_use = 17, 7
    driver, pool, used = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_uint64()

    def convert(values):
        return Lent(CUPY.array(values))

    def device_bytes():
        torch.cuda.synchronize()
        assert driver.cuMemPoolGetAttribute(pool, bytes_in_use, ctypes.byref(used)) == 0
        assert used.value >= X.nbytes
        return used.value

    kept = CUPY.cupy.from_dlpack(rifflebox.transpose(convert(X)))
    address = ctypes.c_uint64(kept.data.ptr)
    assert driver.cuPointerGetAttribute(ctypes.byref(pool), handle_of_pool, address) == 0
    calls = every_operator(convert) + other_ways(convert) + failures(convert)
    assert_no_device_leak(calls, device_bytes)
