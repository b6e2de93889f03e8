"""Seeded random shapes, strides and offsets, as NumPy and DLPack describe them."""

import ctypes
import math
from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import rifflebox
from operators import CALLS, skip_if_numpy_cannot_adopt
from producers import Bare

REFUSALS = (TypeError, ValueError, IndexError, MemoryError)


def random_view(rng, shape, dtype, padding):
    """Its axes may run backwards, repeat, interleave or overlap. Elements are `padding` apart."""
    steps = rng.integers(-9, 10, len(shape)) * rng.choice([1, 1, 7], len(shape))
    spans = steps * np.maximum(np.array(shape, int) - 1, 0)
    count, pitch, skew = np.abs(spans).sum() + 1, dtype.itemsize + padding, rng.choice([0, 0, 1, 4])
    elements = np.ndarray(count, dtype, bytearray(count * pitch + skew), skew, pitch)
    elements[...] = rng.uniform(0, 4, count)
    # An axis that is never stepped along may have any stride.
    strides = [(1 << 40 if n < 2 else step) * pitch for n, step in zip(shape, steps, strict=True)]
    return as_strided(elements[-spans[spans < 0].sum() :], shape, strides)


def random_shapes(rng, arrays):
    """Lengths that were equal mostly stay so, and some shapes have nothing to do with the call."""
    lengths = {n: n if rng.random() < 0.7 else rng.integers(20) for n in range(41)}
    return [
        [lengths[n] for n in array.shape]
        if rng.random() < 0.9
        else rng.integers(4, size=rng.integers(5)).tolist()
        for array in arrays
    ]


def outcome(function, arrays):
    """The results, bit for bit, or else the error."""
    try:
        results = function(*arrays)
    except REFUSALS as error:
        return repr(error)
    results = results if isinstance(results, list | tuple) else [results]
    return [(result.shape, result.dtype, result.tobytes()) for result in results]


def lend(rng, view):
    version = [None, (1, 0), (1, 99)][rng.integers(3)]
    return Bare(view, version=version, byte_offset=int(rng.choice([0, 1, 256, 1 << 20])))


@pytest.mark.parametrize("protocol", ["numpy", "dlpack"])
@pytest.mark.parametrize("name", CALLS)
def test_any_layout_acts_as_its_contiguous_copy(name, protocol):
    function, *models = CALLS[name]
    if protocol == "dlpack":
        skip_if_numpy_cannot_adopt(name)
    if name == "detect":  # Random numbers are no head.
        function = partial(function, layout="channels_first", check=False)
    successes = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        padding = rng.choice([0, 0, 0, 1]) if protocol == "numpy" else 0
        floats = np.dtype(rng.choice(["float16", "float32", "float64"]))
        dtypes = [floats if model.dtype.kind == "f" else model.dtype for model in models]
        pairs = zip(random_shapes(rng, models), dtypes, strict=True)
        views = [random_view(rng, shape, dtype, padding) for shape, dtype in pairs]
        expected = outcome(function, [view.copy() for view in views])
        given = views if protocol == "numpy" else [lend(rng, view) for view in views]
        assert outcome(function, given) == expected, f"seed {seed}"
        successes += isinstance(expected, list)
    assert successes >= 5


@pytest.mark.parametrize("protocol", ["numpy", "dlpack"])
def test_any_out_is_filled_or_left_alone(protocol):
    filled = 0
    for seed in range(1000):
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 4, size=rng.integers(4)).tolist()
        x, out = (random_view(rng, shape, np.dtype("int16"), 0) for _ in range(2))
        before = out.copy()
        arrays = (x.T, out) if protocol == "numpy" else (Bare(x.T), Bare(out))
        try:
            rifflebox.transpose(arrays[0], out=arrays[1])
            expected, filled = x, filled + 1
        except ValueError as error:
            expected = before if "overlaps itself" in str(error) else None
        assert np.array_equal(out, expected), f"seed {seed}"
    assert 500 < filled < 1000


def test_descriptions_of_memory_that_cannot_exist():
    """Each has a length or a reach beyond any address, so nothing may be read."""
    values = [0, 1, -1, 3, 2**31, 2**61, 2**62, -(2**62), 2**63 - 1, -(2**63)]
    tried = 0
    for seed in range(2000):
        rng = np.random.default_rng(seed)
        rank = rng.choice([1, 1, 2, 2, 3, 33])
        shape, strides = ([values[i] for i in row] for row in rng.integers(10, size=(2, rank)))
        reach = sum(abs(step) * (n - 1) for n, step in zip(shape, strides, strict=True))
        is_huge = 0 not in shape and max(reach, math.prod(shape)) >= 2**63
        if not (is_huge or min(shape) < 0 or rank > 32):
            continue
        tried += 1
        lengths = ctypes.c_int64 * rank
        fields = {"ndim": rank, "shape": lengths(*shape), "strides": lengths(*strides)}
        x = Bare(np.zeros(1, rng.choice(["uint8", "float32", "float64"])), **fields)
        function = [rifflebox.transpose, rifflebox.argmax][seed % 2]
        with pytest.raises((TypeError, ValueError), match=f"^{function.__name__}: x"):
            function(x)
        assert len(x.deletions) == 1
    assert tried > 1000
