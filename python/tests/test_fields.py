"""Fields of NumPy's records, whose strides are not whole elements, are used in place."""

import re
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from rifflebox import concat, split, take, transpose


def field(values):
    values = np.asarray(values)
    records = np.zeros(values.shape, [("id", "i8"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


def numbers(*shape):
    return np.arange(np.prod(shape), dtype="c16").reshape(shape)


@pytest.mark.parametrize("dtype", ["c16", "U3"])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, out: transpose(x, out=out),
        lambda x, out: concat([x[:9], x[9:]], out=out),
        lambda x, out: split(x, [0, len(x)], out=[None, out]),
        lambda x, out: take(x[None], 0, out=out),
    ],
    ids=["transpose", "concat", "split", "take"],
)
def test_no_copy_is_made(call, dtype):
    plain = np.arange(50_000).astype(dtype)
    blank = np.zeros_like(plain)
    for x, out in [(field(plain), field(blank)), (plain, field(blank)), (field(plain), blank)]:
        tracemalloc.start()
        try:
            call(x, out)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert peak < plain.nbytes // 10
        assert_array_equal(out, plain)


def test_a_broadcast_field():
    x = np.broadcast_to(field(numbers(3)), (2**50, 3))
    assert take(x, [5]).tolist() == [[0, 1, 2]]


def test_a_field_beside_a_tensor():
    assert concat([torch.tensor([5j], dtype=torch.complex128), field(numbers(2))]).tolist() == [
        5j,
        0,
        1,
    ]
    assert take(field(numbers(3)), torch.tensor([2, 0])).tolist() == [2, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda x, new: transpose(x, [0, 1, 2]),
        lambda x, new: transpose(x, [0]),
        lambda x, new: transpose(x, out=new(numbers(2, 3))),
        lambda x, new: concat([x, x], 2),
        lambda x, new: concat([x, x.T], -1),
        lambda x, new: concat([x], out=x),
        lambda x, new: split(x, [1, 1], -1),
        lambda x, new: split(x, [1, 1], out=[None, new(numbers(3))]),
        lambda x, new: split(x, [1, 1], out=[new(numbers(1, 3))] * 2),
        lambda x, new: take(x, [0], -3),
        lambda x, new: take(x, [[0, 3]], -1),
    ],
)
def test_errors_are_those_of_a_plain_array(call):
    with pytest.raises((ValueError, IndexError)) as plain:
        call(numbers(2, 3), np.asarray)
    with pytest.raises(plain.type, match=f"^{re.escape(str(plain.value))}$"):
        call(field(numbers(2, 3)), field)


@pytest.mark.parametrize("rank", [31, 32])
def test_the_highest_ranks(rank):
    deep = numbers(*[1] * (rank - 2), 2, 3)
    assert_array_equal(transpose(field(deep), out=field(deep.T * 0)).ravel(), deep.T.ravel())
    indices = deep.real.astype(int)
    assert_array_equal(take(field(numbers(6)), indices).ravel(), numbers(6))
    assert_array_equal(take(deep, 0, out=field(deep[0] * 0)).ravel(), numbers(6))
