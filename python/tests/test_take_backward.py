"""The gradient of `take` has the documented bits, and agrees with PyTorch's."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import rifflebox
from backends import FLOATS, with_mutable_libraries
from samples import Sampler, assert_same_bytes, bytes_of

pytestmark = with_mutable_libraries

RUN = 64


def ordered_sum(terms):
    """Add along the first axis in runs, and the runs' sums likewise."""
    # Unlike `sum`, `cumsum` adds one term after another.
    zero = terms.dtype.type(0)  # With Python's 0, NumPy 1 would widen a scalar sum.
    sums = [run.cumsum(0)[-1] + zero for run in np.split(terms, range(RUN, len(terms), RUN))]
    return sums[0] if len(sums) == 1 else ordered_sum(np.stack(sums))


def reference(grad, indices, size, axis):
    """For a CPU tensor `grad`, since NumPy has no bfloat16. Bad indices add nothing."""
    terms = grad.to(torch.promote_types(grad.dtype, torch.float32)).numpy()
    before, after = terms.shape[:axis], terms.shape[axis + indices.ndim :]
    terms = np.moveaxis(terms.reshape(*before, indices.size, *after), axis, 0)
    rows = indices.astype("int64").ravel()
    rows = np.where(rows < 0, rows + size, rows)
    sums = np.zeros((size, *before, *after), terms.dtype)
    for row in np.unique(rows[(rows >= 0) & (rows < size)]):
        sums[row] = ordered_sum(terms[rows == row])
    return torch.from_numpy(np.moveaxis(sums, 0, axis).copy()).to(grad.dtype)


def opaque(tensor):
    return bytes_of(tensor).view(f"V{tensor.element_size()}").reshape(tuple(tensor.shape))


def random_floats(sampler, shape, name):
    return torch.from_numpy(sampler.rng.standard_normal(shape)).to(getattr(torch, name))


@pytest.mark.parametrize("name", FLOATS)
def test_random_layouts(backend, name):
    sampler = Sampler(backend, FLOATS.index(name))
    dtype = sampler.dtype(name)
    for _ in range(40):
        others = sampler.shape(sampler.pick([0, 1, 1, 1, 2, 3]), most=300)
        axis, size = int(sampler.rng.integers(len(others) + 1)), sampler.pick([0, 1, 2, 5, 33, 130])
        check = size > 0 and sampler.chance(0.5)
        indexed = sampler.shape(sampler.pick([0, 1, 1, 1, 2, 3]), most=300)
        indices, rows = sampler.indices(indexed, size, beyond=0 if check else 3)
        shape = others[:axis] + indexed + others[axis:]
        grad = sampler.array(shape, dtype, values=random_floats(sampler, shape, name))

        held = torch.empty(shape, dtype=getattr(torch, name))
        # On the CPU, these bytes are the tensor's own.
        bytes_of(held)[:] = bytes_of(grad.model)
        expected = opaque(reference(held, rows, size, axis))
        axis = sampler.spelling(axis, len(others) + 1)
        call = partial(rifflebox.take_backward, grad.array, indices.array, size, axis, check=check)
        sampler.check(call, expected, dtype, [grad, indices])


@pytest.mark.parametrize("width", [1, 4, 65])
def test_rows_at_the_edges_of_runs(backend, width):
    sampler = Sampler(backend, width)
    counts = [0, 1, RUN - 1, RUN, RUN + 1, 2 * RUN, RUN**2 - 1, RUN**2, RUN**2 + 1, 2 * RUN**2 + 70]
    indices = sampler.rng.permutation(np.arange(len(counts)).repeat(counts))
    grad = random_floats(sampler, (len(indices), width), "float32")
    sums = rifflebox.take_backward(backend.array(grad.numpy()), backend.array(indices), len(counts))
    assert_same_bytes(sums, reference(grad, indices, len(counts), 0))


@pytest.mark.parametrize(("name", "count"), [("float16", 4096), ("bfloat16", 1024)])
def test_narrow_floats_are_rounded_once(backend, name, count):
    # Adding ones in these types would stop at 2,048 and at 256.
    grad, indices = backend.array(np.ones(count), name), backend.array(np.zeros(count, "int8"))
    assert [float(total) for total in rifflebox.take_backward(grad, indices, 2)] == [count, 0]


def test_infinities_nans_and_signed_zeros(backend):
    grad = backend.array([np.inf, -np.inf, np.inf, 1, np.nan, -0.0, 5])
    sums = backend.fetch(rifflebox.take_backward(grad, [0, 0, 1, 1, 2, 3, 4], 5))
    assert_array_equal(sums, [np.nan, np.inf, np.nan, 0, 5])
    assert not np.signbit(sums[3])


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_against_autograd(tensors, axis):
    generator = torch.Generator().manual_seed(axis)
    x = torch.zeros(40, 50, 33, dtype=torch.float64, requires_grad=True)
    indices = torch.randint(x.shape[axis], (500,), generator=generator)
    taken = x.index_select(axis, indices)
    grad = torch.randn(taken.shape, dtype=x.dtype, generator=generator)
    taken.backward(grad)
    sums = rifflebox.take_backward(tensors.adopt(grad), tensors.adopt(indices), x.shape[axis], axis)
    torch.testing.assert_close(sums.cpu(), x.grad, rtol=0, atol=1e-12)
