"""An `out` that cannot take the result is an error, and is left untouched."""

import sys
import typing

import numpy as np
import pytest
import torch

import rifflebox

# Each operator, for a vector `x` of four elements of this dtype, with a result like `x`.
CALLS = {
    "transpose": ("float32", lambda x, out: rifflebox.transpose(x, out=out)),
    "invert_permutation": ("int32", lambda x, out: rifflebox.invert_permutation(x, out=out)),
    "concat": ("float32", lambda x, out: rifflebox.concat([x[:1], x[1:]], out=out)),
    "split": ("float32", lambda x, out: rifflebox.split(x, [0, 4], out=[None, out])[1]),
    "take": ("float32", lambda x, out: rifflebox.take(x, [0, 1, 2, 3], out=out)),
    "take_backward": ("float32", lambda x, out: rifflebox.take_backward(x, range(4), 4, out=out)),
}
every_operator = pytest.mark.parametrize("name", CALLS)


@every_operator
def test_wrong_outputs(backend, name):
    dtype, call = CALLS[name]
    memory = backend.array([0, 1, 2, 3, 9, 9, 9, 9], dtype)
    if backend.device is None:
        repeated = np.lib.stride_tricks.as_strided(memory[4:], [4], [0])
    else:
        repeated = memory[4:5].expand(4)
    for out, error, message in [
        (memory[4:7], ValueError, r"has shape \[3\], but must have \[4\]"),
        (memory[None, 4:], ValueError, r"has shape \[1, 4\], but must have \[4\]"),
        (backend.array([9] * 4, "uint32"), TypeError, f"is uint32, but the result is {dtype}"),
        (backend.array([9] * 4, "float64"), TypeError, f"is float64, but the result is {dtype}"),
        (memory[:4], ValueError, "shares memory with"),
        (memory[3:7], ValueError, "shares memory with"),
        (repeated, ValueError, "overlaps itself"),
    ]:
        before = out.tolist()
        with pytest.raises(error, match=f"^{name}: out.*{message}"):
            call(memory[:4], out)
        assert out.tolist() == before
    assert call(memory[:4], memory[4:]).tolist() == [0, 1, 2, 3]
    assert memory.tolist() == [0, 1, 2, 3] * 2


@every_operator
def test_wrong_kinds_of_output(name):
    dtype, call = CALLS[name]
    x, out = np.arange(4, dtype=dtype), np.zeros(4, dtype)
    with pytest.raises(TypeError, match="has type list, but the result is a NumPy array"):
        call(x, [0] * 4)
    with pytest.raises(TypeError, match=r"has type torch\.Tensor, but the result is a NumPy array"):
        call(x, torch.from_numpy(out))
    with pytest.raises(TypeError, match=r"has type numpy\.ndarray, but the result is a PyTorch"):
        call(torch.from_numpy(x), out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match=f"^{name}: out.* is read-only$"):
        call(x, out)
    assert not out.any()


@every_operator
def test_swapped_and_misaligned_outputs(name):
    dtype, call = CALLS[name]
    x = np.arange(4, dtype=dtype)
    swapped = np.zeros(4, x.dtype.newbyteorder())
    records = np.zeros(4, [("flag", "u1"), ("value", dtype)])
    for out in [swapped, records["value"]]:
        assert call(x, out) is out
        assert out.tolist() == [0, 1, 2, 3]
        with pytest.raises(ValueError, match=f"^{name}: out.* shares memory with"):
            call(out, out)
    assert not records["flag"].any()


def test_an_address_range_is_shared_even_if_no_element_is(backend):
    memory = backend.array(np.arange(8))
    with pytest.raises(ValueError, match=r"^transpose: out shares memory with x$"):
        rifflebox.transpose(memory[::2], out=memory[1::2])


def test_the_input_that_is_shared_is_named(backend):
    x, indices = backend.array([5, 6, 7, 8]), backend.array([0, 1, 2, 3])
    with pytest.raises(ValueError, match=r"^take: out shares memory with indices$"):
        rifflebox.take(x, indices, out=indices)
    with pytest.raises(ValueError, match=r"^concat: out shares memory with arrays\[1\]$"):
        rifflebox.concat([indices[:2], x[:2]], out=x)


def test_the_outputs_of_split(backend):
    x, memory = backend.array([1, 2, 3, 4]), backend.array([0] * 4)
    for out, error, message in [
        ([memory[:2], memory[1:3]], ValueError, r"out\[1\] shares memory with out\[0\]"),
        ([memory[:2], memory[3:]], ValueError, r"out\[1\] has shape \[1\], but must have \[2\]"),
        ([memory[:2]], ValueError, "out has length 1, but must have 2 items"),
        (memory.reshape(2, 2), TypeError, "out has type .*, but must be a list or a tuple"),
    ]:
        with pytest.raises(error, match=f"^split: {message}$"):
            rifflebox.split(x, [2, 2], out=out)
    assert rifflebox.split(x, [2, 2], out=(None, None)) == (None, None)
    assert memory.tolist() == [0] * 4


@pytest.mark.parametrize("kind", [list, tuple])
def test_split_returns_out_itself(backend, kind):
    x, piece = backend.array([1, 2, 3]), backend.array([0, 0])
    out = kind([None, piece])
    assert rifflebox.split(x, [1, 2], out=out) is out
    assert out[0] is None
    assert out[1].tolist() == [2, 3]
    assert type(rifflebox.split(x, kind([1, 2]))) is list


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs typing.get_overloads")
def test_split_is_annotated_to_return_out():
    hints = [overload.__annotations__ for overload in typing.get_overloads(rifflebox.split)]
    returns = {hint["out"]: hint["return"] for hint in hints}
    assert returns == {"None": "list[Array]", "Pieces": "Pieces"}


def test_lists_go_to_the_library_of_out(backend):
    out = backend.array([0, 0, 0])
    assert rifflebox.invert_permutation([2, 0, 1], out=out) is out
    assert out.tolist() == [1, 2, 0]


@every_operator
def test_a_write_counts_as_a_change_for_autograd(tensors, name):
    dtype, call = CALLS[name]
    weights, out = tensors.array([1.0] * 4).requires_grad_(), tensors.array([7] * 4, dtype)
    loss = (weights * out).sum()
    call(tensors.array(range(4), dtype), out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("name", [name for name in CALLS if name != "invert_permutation"])
def test_a_gradient_is_never_dropped(tensors, name):
    dtype, call = CALLS[name]
    plain, leaf = tensors.array(range(4), dtype), tensors.array(range(4), dtype).requires_grad_()
    for x, out in [(leaf, plain), (plain, leaf)]:
        with pytest.raises(ValueError, match=f"^{name}: .* requires a gradient"):
            call(x, out)
    for mode in [torch.no_grad, torch.inference_mode]:
        with mode():
            assert call(leaf, torch.zeros_like(plain)).tolist() == [0, 1, 2, 3]
