"""DLPack's protocol, seen from the producer's side, on the CPU."""

import ctypes
import gc
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import rifflebox
from backends import MUTABLE, NUMPY, PLAIN, TORCH_CPU
from operators import BOXES, CALLS, SCORES, X, assert_same_results, run, skip_if_numpy_cannot_adopt
from producers import CUDA, CUDA_PINNED, IS_COPIED, READ_ONLY, Bare, Plain, Unwrapped, contents

every_operator = pytest.mark.parametrize("name", CALLS)
both_capsules = pytest.mark.parametrize("version", [None, (1, 0)], ids=["legacy", "versioned"])


def assert_was_returned(array):
    """Its one capsule was renamed, and its deleter called once."""
    ((capsule, _),) = array.exports
    assert '"used_dltensor' in repr(capsule)
    assert len(array.deletions) == 1


@every_operator
@both_capsules
def test_each_array_is_borrowed_once(name, version):
    lent = []

    def lend(values):
        lent.append(Plain(values, version=version))
        return lent[-1]

    assert_same_results(name, run(name, lend), PLAIN.fetch)
    for array in lent:
        assert array.requests == [{"stream": None, "max_version": (1, 3), "copy": None}]
        assert_was_returned(array)


def test_arrays_are_returned_after_an_error():
    x, indices, out = Plain(X), Plain(np.array([9])), Plain(np.empty_like(X[:1]))
    with pytest.raises(IndexError, match=r"^take: indices\[0\] is 9"):
        rifflebox.take(x, indices, out=out)
    for array in (x, indices, out):
        assert_was_returned(array)


def test_calls_leak_no_references():
    x, out = Plain(X), Plain(np.empty_like(X))
    before = sys.getrefcount(x), sys.getrefcount(out)
    for _ in range(20):
        rifflebox.topk(rifflebox.minimum(x, 0, out=out), 2)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_a_producer_older_than_the_keywords():
    class Old(Bare):
        def __dlpack__(self, stream=None):
            return super().__dlpack__(stream=stream)

    x = Old(X, version=None)
    assert_array_equal(rifflebox.transpose(x), X.T)
    assert_was_returned(x)


@both_capsules
@pytest.mark.parametrize(
    "options",
    [{"strides": None}, {"byte_offset": 24}, {"flags": READ_ONLY | IS_COPIED}, {"on": (3, 0)}],
    ids=["null_strides", "byte_offset", "flags", "pinned"],
)
def test_ways_to_describe_an_input(version, options):
    x = Bare(X, version=version, **options)
    assert_array_equal(rifflebox.transpose(x), X.T)
    assert x.requests[0]["stream"] is None


def test_an_empty_array_needs_no_memory():
    assert rifflebox.transpose(Plain(X[:0], data=None)).shape == (5, 0)


def test_negative_strides_as_cupy_exports_them():
    x = Bare(X[::-1, ::-1], strides=(ctypes.c_int64 * 2)((2**64 - 20) // 4, (2**64 - 4) // 4))
    assert_array_equal(rifflebox.transpose(x), X[::-1, ::-1].T)


def test_misaligned_numbers():
    memory = np.frombuffer(bytearray(b"\0" + X.tobytes()), X.dtype, offset=1).reshape(X.shape)
    assert_array_equal(rifflebox.argmax(Bare(memory[::-1]), 0), X[::-1].argmax(0))
    assert_array_equal(rifflebox.transpose(Bare(memory)), X.T)
    with pytest.raises(ValueError, match=r"^minimum: out: .* misaligned"):
        rifflebox.minimum(Bare(X), 0, out=Bare(memory))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": (8, 0)}, "is on DLPack's device type 8, but must be on the CPU or an NVIDIA GPU"),
        ({"version": (2, 0)}, "gave a DLPack capsule that cannot be read: .*version"),
        ({"device": (CUDA, 0)}, "gave a DLPack capsule that cannot be read: it is not on cpu"),
        ({"data": None, "byte_offset": 8}, "gave a DLPack capsule .*: it has no memory"),
        ({"shape": None}, "gave a DLPack capsule that cannot be read"),
        ({"ndim": -1}, "gave a DLPack capsule that cannot be read"),
        ({"lanes": 2}, "has DLPack's type code 2 with 32 bits and 2 lanes"),
        ({"code": 0, "bits": 4}, "has DLPack's type code 0 with 4 bits"),
    ],
)
def test_what_cannot_be_read(options, message):
    x = Bare(X, **options)
    with pytest.raises(TypeError, match=f"^transpose: x {message}"):
        rifflebox.transpose(x)
    assert len(x.deletions) == len(x.exports)


def test_a_producer_that_refuses_or_fails():
    class Failing(Bare):
        def __dlpack__(self, **request):
            if isinstance(self.inner, Exception):
                raise self.inner
            return self.inner

    for outcome, kind, message in [
        (BufferError("no"), TypeError, "^max: x cannot be read through DLPack: no$"),
        (MemoryError("full"), MemoryError, "^max: full$"),
        (OSError("gone"), OSError, "^gone$"),
        (X, TypeError, "^max: x gave a DLPack capsule .*: it has type numpy.ndarray$"),
    ]:
        with pytest.raises(kind, match=message):
            rifflebox.max(Failing(outcome, on=(CUDA_PINNED, 0)))


def test_two_devices_are_an_error_before_any_export():
    indices = Bare(np.array([0]), on=(CUDA, 3))
    for x in (X, torch.from_numpy(X), Plain(X)):
        with pytest.raises(ValueError, match=r"^take: indices is on cuda:3, but x is on cpu$"):
            rifflebox.take(x, indices)
    assert indices.requests == []


def test_out_is_asked_for_no_copy():
    out = Plain(np.zeros(3, "int64"))
    assert rifflebox.invert_permutation([2, 0, 1], out=out) is out
    assert out.tolist() == [1, 2, 0]
    assert out.requests == [{"stream": None, "max_version": (1, 3), "copy": False}]
    assert_was_returned(out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flags": READ_ONLY}, "is read-only"),
        ({"flags": IS_COPIED}, "lends only a copy"),
        ({"version": None}, "may be read-only"),
    ],
)
def test_an_out_that_may_not_be_written(options, message):
    out = Plain(np.zeros_like(X), **options)
    with pytest.raises(ValueError, match=f"^maximum: out {message}"):
        rifflebox.maximum(Plain(X), 1, out=out)
    assert not out.inner.any()
    assert_was_returned(out)


@pytest.mark.backends(MUTABLE)
def test_wrong_outputs(backend):
    memory = backend.array(range(8), "complex64")
    for out, kind, message in [
        (np.zeros(4, "complex64"), TypeError, "has type numpy.ndarray, but"),
        ([0] * 4, TypeError, "has type list, but"),
        (backend.array([0] * 4, "float64"), TypeError, "is float64, but the result is complex64"),
        (memory[5:], ValueError, r"has shape \[3\], but must have \[4\]"),
        (memory[3:7], ValueError, "shares memory with x"),
    ]:
        with pytest.raises(kind, match=f"^transpose: out {message}"):
            rifflebox.transpose(memory[:4], out=out)
    assert memory.tolist() == list(range(8))


@every_operator
@pytest.mark.parametrize("other", [NUMPY, TORCH_CPU], ids=["numpy", "torch"])
def test_the_first_array_decides_the_library(name, other):
    assert_same_results(name, run(name, Plain, other.array), PLAIN.fetch)
    assert_same_results(name, run(name, other.array, Plain), other.fetch)


def test_dtypes_of_one_size_are_told_apart():
    with pytest.raises(TypeError, match=r"arrays\[1\] is float64, but arrays\[0\] is complex64"):
        rifflebox.concat([Plain(np.complex64([1])), torch.ones(1, dtype=torch.float64)])
    assert rifflebox.concat([[1j], Plain(np.complex128([2]))]).tolist() == [1j, 2]
    with pytest.raises(TypeError, match=r"^take: x is .U1, which DLPack lacks$"):
        rifflebox.take(["a"], Plain(np.array([0])))


@pytest.mark.parametrize("name", ["minimum", "concat", "box_iou"])
@pytest.mark.parametrize("lend", [Bare, Plain])
def test_a_gradient_is_never_dropped(name, lend):
    function, first, second = CALLS[name]

    def gradient(convert):
        leaf = torch.tensor(second, requires_grad=True)
        return torch.autograd.grad(function(convert(first), leaf).sum(), leaf)[0]

    assert torch.equal(gradient(lend), gradient(torch.from_numpy))


@every_operator
def test_without_a_namespace_the_result_is_numpy(name):
    skip_if_numpy_cannot_adopt(name)
    results = run(name, Bare)
    assert all(type(result) is np.ndarray for result in results)
    assert_same_results(name, results, np.asarray)


def test_or_has_only_dlpack_if_numpy_lacks_the_dtype():
    values = NUMPY.array(X, "bfloat16")
    result = rifflebox.transpose(Bare(values))
    assert result.__dlpack_device__() == (1, 0)
    assert '"dltensor"' in repr(result.__dlpack__())
    assert '"dltensor_versioned"' in repr(result.__dlpack__(max_version=(1, 0)))
    tensor = torch.from_dlpack(rifflebox.transpose(result))
    del result
    gc.collect()
    assert tensor.tolist() == values.tolist()


@pytest.mark.parametrize("copy", [None, False, True])
def test_a_result_is_copied_on_request(copy):
    result = rifflebox.transpose(Unwrapped(X))
    original = result.__dlpack__(max_version=(1, 0))
    capsule = result.__dlpack__(max_version=(2, 0), dl_device=(1, 0), copy=copy)
    assert contents(capsule).version[0] == 1
    assert contents(capsule).flags == (IS_COPIED if copy else 0)
    assert (contents(capsule).tensor.data != contents(original).tensor.data) == bool(copy)
    legacy = result.__dlpack__(copy=copy)
    del result, original
    for each in (capsule, legacy) if torch.__version__ >= "2.9" else (legacy,):
        assert_array_equal(torch.from_dlpack(each).numpy(), X.T, strict=True)


@pytest.mark.parametrize("copy", [False, True])
def test_an_empty_result_has_no_address(copy):
    result = rifflebox.transpose(Unwrapped(X[:0]))
    capsule = result.__dlpack__(max_version=(1, 0), copy=copy)
    assert contents(capsule).tensor.data is None
    assert np.from_dlpack(result).shape == (5, 0)


def test_what_a_result_on_the_cpu_refuses():
    result = rifflebox.transpose(Unwrapped(X))
    with pytest.raises(BufferError, match="is on cpu, and can be copied only to the CPU"):
        result.__dlpack__(dl_device=(CUDA, 0))
    with pytest.raises(ValueError, match="stream is 1, but must be None on the CPU"):
        result.__dlpack__(stream=1)


@every_operator
def test_array_api_strict(name):
    xp = pytest.importorskip("array_api_strict")

    def fetch(result):
        assert result.__array_namespace__() is xp
        return np.from_dlpack(result)

    assert_same_results(name, run(name, xp.asarray), fetch)


def test_the_result_is_on_the_librarys_own_device():
    xp = pytest.importorskip("array_api_strict")
    device = xp.Device("device1")
    assert rifflebox.nms(xp.asarray(BOXES, device=device), SCORES).device == device


def test_no_library_is_imported(run_python):
    code = """
        import sys
        import numpy as np
        import rifflebox

        class Lent:
            __dlpack__, __dlpack_device__ = (x := np.eye(2)).__dlpack__, x.__dlpack_device__

        print(rifflebox.argmax(Lent(), 0), {"cupy", "jax", "torch"} & set(sys.modules))
    """
    assert run_python(code) == "[0 1] set()"
