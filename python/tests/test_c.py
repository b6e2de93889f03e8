"""The C API. scripts/test-c.sh tests the installed library from C and C++."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rifflebox
from backends import gpu_library
from c_api import Failure, Prepared, check, library, tensor, through_c
from operators import BOXES, CALLS, ROWS, SCORES, X, as_list, assert_same_results
from rifflebox._native import OPERATORS

every_operator = pytest.mark.parametrize("name", CALLS)


@every_operator
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_results(name, layout):
    function, *arrays = CALLS[name]
    assert_same_results(name, as_list(through_c(function, map(layout, arrays))), np.asarray)


@pytest.mark.gpu
@every_operator
def test_results_on_the_callers_stream(name):
    """The inputs are written behind other work, so a call on another stream would read zeros."""
    cupy, (function, *arrays) = gpu_library("cupy"), CALLS[name]
    rifflebox.info()  # It finds pip's NVRTC.
    with cupy.cuda.Stream(non_blocking=True) as stream:
        sources, ballast = [cupy.asarray(each) for each in arrays], cupy.empty(1 << 30, "uint8")
        through_c(function, sources, stream.ptr, cupy.empty)
        late = [cupy.asarray(np.zeros(each.shape, each.dtype)) for each in arrays]
        for _ in range(10):
            ballast.data.memset_async(0, ballast.size, stream)
        for target, source in zip(late, sources, strict=True):
            target.data.copy_from_device_async(source.data, source.nbytes, stream)
        results = through_c(function, late, stream.ptr, cupy.empty)
        assert_same_results(name, as_list(results), cupy.asnumpy)


def test_specs_need_no_memory_or_device():
    x = tensor(X)
    x.data, x.device[0] = None, 2
    assert Prepared("topk", x=x, k=2).specs() == [([6, 2], "float32"), ([6, 2], "int64")]


def test_opaque_elements_and_skipped_results():
    x, second = X.astype("complex64"), np.empty((4, 5), "complex64")
    call = Prepared("split", x=x, sizes=[2, 4])
    assert call.specs() == [([2, 5], "complex64"), ([4, 5], "complex64")]
    call.into([None, second])()
    assert_array_equal(second, x[2:])


def test_accumulating():
    out, options = np.ones((6, 6), "float32"), {"size": 6, "axis": 1}
    Prepared("select_backward", grad=X[:, :1], indices=ROWS[:, None], accumulate=1, **options).into(
        [out]
    )()
    assert_array_equal(out, 1 + rifflebox.select_backward(X[:, :1], ROWS[:, None], **options))


def changed(array, **fields):
    made = tensor(array)
    for name, value in fields.items():
        setattr(made, name, value)
    return made


FLOAT8 = [changed(np.zeros(2, "uint8"), dtype=(code, 8, 1)) for code in (10, 12)]
MISTAKES = [
    ("mns", {}, '2 rifflebox has no operator "mns"'),
    ("nms", {"boxes": BOXES}, "2 nms: scores is missing"),
    ("topk", {"x": X, "kk": 1}, '2 topk: there is no argument "kk", only x, k, axis, largest'),
    ("topk", {"x": X, "k": 1.0}, "1 topk: k must be one integer that is not negative"),
    ("topk", {"x": X, "k": -1}, "1 topk: k must be one integer that is not negative"),
    ("topk", {"x": X, "k": 1, "largest": 2}, "1 topk: largest must be true or false"),
    ("topk", {"x": None, "k": 1}, "1 topk: x must be one tensor"),
    ("topk", {"x": [X, X], "k": 1}, "1 topk: x must be one tensor"),
    ("topk", {"x": X, "k": 6}, "2 topk: k is 6"),
    ("take", {"x": X, "indices": ROWS + 1}, r"3 take: indices\[3\] is 6"),
    ("box_iou", {"a": BOXES, "b": BOXES, "overlap": "ioo"}, "2 box_iou: overlap .*ioo"),
    ("concat", {"arrays": FLOAT8}, "1 concat: arrays has float8_e5m2 beside float8_e4m3fn"),
    ("transpose", {"x": changed(X, data=None)}, "2 transpose: x: .* null"),
    ("max", {"x": changed(X, byte_offset=1)}, "2 max: x: .* misaligned"),
    ("max", {"x": changed(X, shape=None)}, "2 max: x cannot be read"),
    ("max", {"x": changed(X, ndim=-1)}, "2 max: x cannot be read"),
    ("max", {"x": changed(X, dtype=(2, 32, 4))}, "1 max: x has .* 4 lanes"),
    ("max", {"x": changed(X, device=(4, 0))}, "1 max: x is on device 0 of DLPack's type 4"),
    ("minimum", {"a": X, "b": changed(X, device=(2, 1))}, "2 minimum: b is on cuda:1, but .* cpu"),
    ("take_backward", {"grad": X, "indices": ROWS, "size": 2**62}, "2 take_backward: "),
]


@pytest.mark.parametrize(("name", "arguments", "message"), MISTAKES)
def test_a_mistake_is_a_status_and_a_message(name, arguments, message):
    with pytest.raises(Failure, match=f"^{message}"):
        Prepared(name, **arguments).run()


def test_mistakes_about_results():
    call, kept = Prepared("nms", boxes=BOXES, scores=SCORES), np.full(40, -7)
    for results, message in [
        ([], "2 nms: results must have a tensor for each of: result"),
        ([None], "2 nms: results must have"),
        ([kept.view("float64")], "1 nms: .*float64"),
        ([kept[:3]], "2 nms: .*3"),
    ]:
        with pytest.raises(Failure, match=f"^{message}"):
            call.into(results)()
    one, pointer = ctypes.c_size_t(1), ctypes.pointer(ctypes.pointer(tensor(kept)))
    with pytest.raises(Failure, match=r"^2 nms: rows is null"):
        check(library.rifflebox_run(call.call, pointer, one, None))
    with pytest.raises(Failure, match=r"^2 call is null"):
        check(library.rifflebox_run(None, pointer, one, None))
    with pytest.raises(Failure, match=r"^2 topk: specs has no room for 2 results"):
        Prepared("topk", x=X, k=1).specs(1)
    assert (kept == -7).all()


@pytest.mark.parametrize("name", ["instance_crops", "overlapping_pairs"])
def test_room_for_rows_that_are_counted_first(name, monkeypatch):
    def run_with(spare):
        def specs(call):
            found = exact(call)
            for shape, _ in found[: OPERATORS[name]["counted_results"]]:
                shape[0] += spare
            return found

        monkeypatch.setattr(Prepared, "specs", specs)
        return as_list(through_c(function, arrays))

    exact, (function, *arrays) = Prepared.specs, CALLS[name]
    assert_same_results(name, run_with(3), np.asarray)
    with pytest.raises(Failure, match=rf"^2 {name}: results\[0\]: there is no room for its"):
        run_with(-1)


def test_each_thread_has_its_own_message():
    assert library.rifflebox_set_num_threads(ctypes.c_size_t(0)) == 2
    assert ThreadPoolExecutor().submit(library.rifflebox_last_error).result() == b""
    assert library.rifflebox_last_error().startswith(b"set_num_threads: count is 0")


def test_the_header_declares_what_the_source_exports():
    crate = Path(__file__).resolve().parents[2] / "crates/rifflebox-ffi"
    source = "".join(path.read_text() for path in crate.glob("src/c/*.rs"))
    declared = re.findall(r"\b(rifflebox_\w+)\(", (crate / "include/rifflebox.h").read_text())
    assert set(declared) == set(re.findall(r"fn (rifflebox_\w+)", source))
    assert all(hasattr(library, name) for name in declared)
    assert library.rifflebox_version().decode() == rifflebox.__version__
