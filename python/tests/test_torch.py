"""Tensors that are more than memory give the right result or a clear error."""

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import rifflebox
from reference import scene, upright_nms

BOXES, SCORES = scene(60)
KEPT = upright_nms(BOXES, SCORES)

# PyTorch warns that several of these kinds of tensor are new, or on their way out.
pytestmark = pytest.mark.filterwarnings("ignore:::torch", "ignore::UserWarning")


def test_nms_takes_tensors_that_require_grad(tensors):
    boxes, scores = (tensors.array(values).requires_grad_() for values in (BOXES, SCORES))
    assert tensors.fetch(rifflebox.nms(boxes * 1, scores)).tolist() == KEPT


def test_lazily_negated_tensors(tensors):
    boxes, scores = (tensors.array(values * -1j).conj().imag for values in (BOXES, SCORES))
    boxes, scores = tensors.adopt(boxes), tensors.adopt(scores)
    assert scores.is_neg()
    assert tensors.fetch(rifflebox.nms(boxes, scores)).tolist() == KEPT


def test_subclasses_that_hold_their_values():
    class Marked(torch.Tensor):
        pass

    boxes, scores = torch.from_numpy(BOXES), torch.from_numpy(SCORES)
    assert rifflebox.nms(boxes.as_subclass(Marked), torch.nn.Parameter(scores)).tolist() == KEPT
    assert type(rifflebox.transpose(boxes.as_subclass(Marked))) is torch.Tensor


def test_attributes_are_read_only_where_the_type_has_no_c_functions(tensors):
    class Watched(tensors.tensor_type):
        was_asked = False

        def data_ptr(self):
            Watched.was_asked = True
            return super().data_ptr()

    kept = rifflebox.nms(tensors.array(BOXES).as_subclass(Watched), tensors.array(SCORES))
    assert tensors.fetch(kept).tolist() == KEPT
    assert Watched.was_asked == (getattr(Watched, "__dlpack_c_exchange_api__", None) is None)


@pytest.mark.parametrize("shape", [(), (3,), (2, 1, 3), (3, 0, 2), (0, 2)])
@pytest.mark.parametrize("is_inference", [False, True])
def test_results_are_like_pytorchs_own(tensors, shape, is_inference):
    x = torch.ones(shape[::-1], dtype=torch.complex64, device=tensors.device)
    with torch.inference_mode(is_inference):
        result, own = rifflebox.transpose(x), x.new_empty(shape)
        assert (result.dtype, result.shape, result.stride()) == (own.dtype, shape, own.stride())
        assert result.is_inference() == is_inference
        assert result.resize_(1000).zero_().sum() == 0


def test_results_ignore_the_default_device(tensors):
    boxes = tensors.array(BOXES, "float64")
    with torch.device("meta"):
        kept, overlaps = rifflebox.nms(boxes, SCORES.tolist()), rifflebox.box_iou(boxes, boxes)
        columns = rifflebox.transpose(boxes)
    assert tensors.fetch(columns).tolist() == BOXES.T.tolist()
    assert len(tensors.fetch(kept)) == len(KEPT)
    assert tensors.fetch(overlaps).dtype == "float64"


@pytest.mark.parametrize("change", ["arguments", "meaning", "dtypes", "missing"])
def test_results_do_not_depend_on_pytorchs_private_allocator(run_beside_torch, change):
    code = f"""
        import torch, rifflebox

        guards = torch._C._dynamo.guards
        known = guards._empty_strided_cpu
        guards._empty_strided_cpu = {{
            "arguments": lambda shape, strides, dtype, pinned: known(shape, strides, dtype),
            "meaning": lambda strides, shape, dtype: known(shape, strides, dtype),
            "dtypes": lambda *all: known(*all) if all[2] == torch.int16 else 1 / 0,
            "missing": None,
        }}[{change!r}]
        if guards._empty_strided_cpu is None:
            del guards._empty_strided_cpu
        result = rifflebox.transpose(torch.arange(6).view(3, 2))
        print(result.tolist(), result.stride())
    """
    assert run_beside_torch(code) == "[[0, 2, 4], [1, 3, 5]] (3, 1)"


def test_an_out_that_shares_its_memory_lazily():
    original = torch.tensor([0, 0])
    out = original._lazy_clone()
    rifflebox.maximum(torch.tensor([1, 5]), 2, out=out)
    assert (original.tolist(), out.tolist()) == ([0, 0], [2, 5])


def freed(tensor):
    view = tensor[1:]
    tensor.untyped_storage().resize_(0)
    return view


UNREADABLE = {
    "sparse_coo": (torch.Tensor.to_sparse, "has layout torch.sparse_coo"),
    "sparse_csr": (torch.Tensor.to_sparse_csr, "has layout torch.sparse_csr"),
    "nested": (lambda x: torch.nested.nested_tensor([x, x]), "is a nested tensor"),
    "jagged": (
        lambda x: torch.nested.nested_tensor([x], layout=torch.jagged),
        "is sparse or nested",
    ),
    "quantized": (lambda x: torch.quantize_per_tensor(x, 1.0, 0, torch.quint8), "is torch.quint8"),
    "float8": (lambda x: x.to(torch.float8_e5m2), "is torch.float8_e5m2"),
    "freed": (freed, "is a tensor with no memory"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_unreadable_tensors(kind):
    convert, message = UNREADABLE[kind]
    boxes = convert(torch.tensor(BOXES))
    with pytest.raises(TypeError, match=f"^nms: boxes {message}"):
        rifflebox.nms(boxes, None)


def test_a_fake_out_is_never_written():
    with pytest.raises(TypeError, match=r"^transpose: out is a .*FakeTensor"):
        rifflebox.transpose(torch.ones(2), out=FakeTensorMode().from_tensor(torch.ones(2)))
