"""The operators that move elements, against NumPy and PyTorch, on random shapes and layouts."""

from functools import partial
from itertools import product

import numpy as np
import pytest
import torch

import rifflebox
from backends import INTEGERS, NUMPY, TORCH_CPU, TORCH_CUDA, on_host, with_mutable_libraries
from samples import EDGES, Sampler, assert_same_bytes

pytestmark = [
    with_mutable_libraries,
    pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental"),
]


def trials(sampler, rounds):
    """Each dtype of the backend, `rounds` times. NumPy's bfloat16 has a test of its own."""
    is_numpy = sampler.backend.is_numpy
    names = [name for name in sampler.dtype_names() if not (is_numpy and name == "bfloat16")]
    return [sampler.dtype(name) for name in names] * rounds


def check_transpose(sampler, shape, axes, dtype):
    x = sampler.array(shape, dtype)
    sampler.check(partial(rifflebox.transpose, x.array, axes), x.model.transpose(axes), dtype, [x])


def test_transpose(backend):
    sampler = Sampler(backend, 1)
    for dtype in trials(sampler, 8):
        rank = sampler.pick([0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8])
        axes = [sampler.spelling(axis, rank) for axis in sampler.rng.permutation(rank)]
        check_transpose(sampler, sampler.shape(rank), sampler.pick([axes, axes, None]), dtype)


@pytest.mark.parametrize("name", ["uint8", "float16", "float32", "int64", "complex128"])
def test_transpose_at_the_edges_of_tiles(backend, name):
    sampler = Sampler(backend, 2)
    dtype = sampler.dtype(name)
    for edge in EDGES:
        check_transpose(sampler, [edge, sampler.pick(EDGES)], None, dtype)
        channels = sampler.pick([2, 3, 4])
        shape = sampler.pick([[2, edge, channels], [2, channels, edge]])
        check_transpose(sampler, shape, [0, 2, 1], dtype)


def test_transpose_at_the_highest_rank(backend):
    sampler = Sampler(backend, 3)
    shape = sampler.rng.permutation([2] * 11 + [3] + [1] * 20).tolist()
    check_transpose(sampler, shape, sampler.rng.permutation(32).tolist(), sampler.dtype("int16"))


def random_cut(sampler):
    """The shape of a whole, an axis, and the sizes of its pieces."""
    rank = sampler.pick([1, 2, 2, 2, 3, 3, 4, 5])
    shape, axis = sampler.shape(rank, most=3000), int(sampler.rng.integers(rank))
    choices = sampler.pick([[1], [0, 1, 2, 4], [0, 1, 3, 16, 31, 64, 65]])
    sizes = [sampler.pick(choices) for _ in range(sampler.pick([1, 2, 2, 3, 4, 9]))]
    shape[axis] = sum(sizes)
    return shape, sampler.spelling(axis, rank), sizes


def resized(shape, axis, length):
    shape = list(shape)
    shape[axis] = length
    return shape


def test_concat(backend):
    sampler = Sampler(backend, 4)
    for dtype in trials(sampler, 5):
        shape, axis, sizes = random_cut(sampler)
        pieces = [sampler.array(resized(shape, axis, size), dtype) for size in sizes]
        expected = np.concatenate([piece.model for piece in pieces], axis)
        call = partial(rifflebox.concat, [piece.array for piece in pieces], axis)
        sampler.check(call, expected, dtype, pieces)


def test_split(backend):
    sampler = Sampler(backend, 5)
    for dtype in trials(sampler, 5):
        shape, axis, sizes = random_cut(sampler)
        x = sampler.array(shape, dtype)
        expected = np.split(x.model, np.cumsum(sizes)[:-1], axis)
        for found, piece in zip(rifflebox.split(x.array, sizes, axis), expected, strict=True):
            sampler.assert_is_new(found, piece, dtype)

        outputs = [sampler.output(piece.shape, dtype) for piece in expected]
        out = [None if sampler.chance(0.2) else output.array for output in outputs]
        assert rifflebox.split(x.array, sizes, axis, out=out) is out
        for output, given, piece in zip(outputs, out, expected, strict=True):
            if given is not None:
                output.model[...] = piece
            output.assert_is_as_modelled()
        x.assert_is_as_modelled()


@pytest.mark.parametrize(("rows", "count"), [(1, 100_000), (37, 1500)])
def test_many_pieces(backend, rows, count):
    if backend not in (NUMPY, TORCH_CPU, TORCH_CUDA):
        count //= 10
    sizes = np.random.default_rng(6).integers(0, 4, count)
    whole = np.arange(rows * sizes.sum(), dtype="int32").reshape(rows, -1)
    pieces = rifflebox.split(backend.array(whole), sizes, 1)
    assert [piece.shape[1] for piece in pieces] == sizes.tolist()
    joined = torch.cat(pieces, 1) if backend.is_torch else np.hstack([*map(on_host, pieces)])
    assert_same_bytes(joined, whole)
    assert_same_bytes(rifflebox.concat(pieces, 1), whole)


@pytest.mark.parametrize("check", [True, False])
def test_take(backend, check):
    sampler = Sampler(backend, 7 + check)
    for dtype in trials(sampler, 4):
        rank = sampler.pick([1, 1, 2, 2, 2, 3, 4])
        x = sampler.array(sampler.shape(rank, most=3000), dtype)
        axis = int(sampler.rng.integers(rank))
        size = x.model.shape[axis]
        shape = sampler.shape(sampler.pick([0, 1, 1, 1, 2, 3]), most=max(size, 70))
        if check and size == 0:
            shape.append(0)
        indices, values = sampler.indices(shape, size, beyond=0 if check else 3)

        zeros = np.zeros(resized(x.model.shape, axis, 1), x.model.dtype)
        values = values.astype("int64")
        rows = np.where((-size <= values) & (values < size), values % max(size, 1), size)
        expected = np.asarray(np.concatenate([x.model, zeros], axis).take(rows, axis))
        axis = sampler.spelling(axis, rank)
        call = partial(rifflebox.take, x.array, indices.array, axis, check=check)
        sampler.check(call, expected, dtype, [x, indices])


def test_invert_permutation(backend):
    sampler = Sampler(backend, 9)
    for name, length in product(INTEGERS, [0, 1, 2, 31, 128, 256, 1025, 70_000]):
        if length - 1 <= np.iinfo(name).max:
            p, values = sampler.integers(sampler.rng.permutation(length), name, may_repeat=False)
            call = partial(rifflebox.invert_permutation, p.array, check=sampler.chance(0.5))
            sampler.check(call, np.argsort(values).astype(name), sampler.dtype(name), [p])


def test_an_unchecked_bad_permutation_stays_inside_out(backend):
    sampler = Sampler(backend, 10)
    for name in INTEGERS:
        limits = np.iinfo(name)
        values = np.array([limits.min, limits.max, 0, 0, 101, 100, 99, 7, 7, 1] * 10, name)
        p, _ = sampler.integers(values, name)
        out = sampler.output([100], sampler.dtype(name))
        rifflebox.invert_permutation(p.array, out=out.array, check=False)
        written = on_host(out.array)
        out.model[...] = written.copy().view(out.model.dtype)
        out.assert_is_as_modelled()


def test_numpy_bfloat16():
    x = np.arange(6).reshape(2, 3).astype(pytest.importorskip("ml_dtypes").bfloat16)
    for found, expected in [
        (rifflebox.transpose(x), x.T),
        (rifflebox.concat([x, x], 1), np.concatenate([x, x], 1)),
        (rifflebox.split(x, [1, 2], 1)[1], x[:, 1:]),
        (rifflebox.take(x, [2, 0], 1), x[:, [2, 0]]),
    ]:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float32, torch.complex64])
def test_large_tensors_against_torch(tensors, dtype):
    generator = torch.Generator().manual_seed(11)
    x = torch.randn(3, 515, 260, generator=generator).relu().to(dtype)
    indices = torch.randint(515, (700,), generator=generator)
    x, indices = tensors.adopt(x), tensors.adopt(indices)
    for axes in [(0, 2, 1), (1, 2, 0), (1, 0, 2)]:
        assert torch.equal(rifflebox.transpose(x, axes), x.permute(axes))
    for axis in range(3):
        sizes = [1, x.shape[axis] - 2, 1]
        pieces = x.split(sizes, axis)
        assert all(map(torch.equal, rifflebox.split(x, sizes, axis), pieces))
        assert torch.equal(rifflebox.concat(pieces[::-1], axis), torch.cat(pieces[::-1], axis))
    assert torch.equal(rifflebox.take(x, indices, 1), x.index_select(1, indices))


@pytest.mark.parametrize("dtype", ["uint8", "float32", ">f4", "complex128", "U3"])
@pytest.mark.parametrize("odd_one", [None, "subclass", "swapped", "field"])
def test_a_long_list_of_numpy_pieces(dtype, odd_one):
    whole = np.arange(240).reshape(20, 3, 4).astype(dtype)
    pieces = [piece[::-1, : place % 5] for place, piece in enumerate(whole)]
    if odd_one == "subclass":
        pieces[-1] = whole[0][::-1].view(np.recarray)
    elif odd_one == "swapped":
        pieces[-1] = whole[0].astype(whole.dtype.newbyteorder())
    elif odd_one == "field":
        pieces[-1] = np.ones((3, 2), [("value", dtype), ("pad", "uint8")])["value"]
    expected = np.concatenate(pieces, 1).astype(dtype)
    for sequence in (pieces, tuple(pieces)):
        np.testing.assert_array_equal(rifflebox.concat(sequence, 1), expected, strict=True)
    with pytest.raises(TypeError, match=r"arrays\[20\]"):
        rifflebox.concat([*pieces, np.zeros((3, 1), "int32")], 1)
