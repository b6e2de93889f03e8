"""What is particular to JAX: 32-bit types, and immutable and pending arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rifflebox
from backends import JAX, NUMPY, JaxBackend
from operators import BOXES, CALLS, SCORES, X, assert_same_results, run
from producers import Bare

every_operator = pytest.mark.parametrize("name", CALLS)


@pytest.fixture(params=JAX)
def here(request):
    """Unlike `backend`, this leaves x64 off."""
    return request.param


@pytest.fixture
def jax(here):
    return here.jax


@every_operator
@pytest.mark.parametrize("indices", ["int32", "int64"])
def test_indices_follow_x64(here, jax, name, indices):
    with jax.enable_x64(indices == "int64"):
        assert_same_results(name, run(name, here.array), here.fetch, indices)


@every_operator
def test_beside_numpy(name):
    cpu = JaxBackend("cpu")
    assert_same_results(name, run(name, cpu.array, np.asarray), cpu.fetch, "int32")
    assert_same_results(name, run(name, np.asarray, cpu.array), NUMPY.fetch)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "float16", "bfloat16", "complex64", "float8_e4m3fn"]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 1), (4, 5)])
def test_dtypes_and_shapes(here, jax, dtype, shape):
    values = np.arange(np.prod(shape)).reshape(shape).astype(getattr(jax.numpy, dtype))
    assert_array_equal(here.fetch(rifflebox.transpose(here.upload(values))), values.T, strict=True)


def test_float64_results_are_rounded_without_x64(here):
    boxes = BOXES.astype("int32")
    expected = rifflebox.box_iou(boxes, boxes).astype("float32")
    found = rifflebox.box_iou(here.array(boxes), boxes.tolist())
    assert_array_equal(here.fetch(found), expected, strict=True)
    found = rifflebox.take([0.1, 0.2], here.array([1], "int32"))
    assert_array_equal(here.fetch(found), np.float32([0.2]), strict=True)


def test_an_integer_is_never_wrapped(here):
    rows, limits = here.array([1, 0], "int32"), np.iinfo("int32")
    ends = [int(limits.min), int(limits.max)]
    assert_array_equal(here.fetch(rifflebox.take(ends, rows)), np.int32(ends[::-1]), strict=True)
    for value, dtype in [(ends[0] - 1, "int32"), (ends[1] + 1, "int32"), (2**63, "uint32")]:
        message = f"^take: the result holds {value}, which {dtype} cannot: set jax_enable_x64$"
        with pytest.raises(ValueError, match=message):
            rifflebox.take([value, value if value == 2**63 else 0], rows)


def test_no_box_is_kept(here):
    kept = rifflebox.nms(here.array(BOXES), here.array(SCORES), score_threshold=2)
    assert_array_equal(here.fetch(kept), np.int32([]), strict=True)


def test_a_pending_input(here, jax):
    @jax.jit
    def slowly(x):
        return jax.lax.fori_loop(0, 40, lambda _, y: y @ x, x)

    side = 4096 if here.is_gpu else 256
    shift = here.array(np.roll(np.eye(side, dtype="float32"), 1, axis=1))
    slowly(shift * 0).block_until_ready()
    found = rifflebox.argmax(slowly(shift), 1)
    assert_array_equal(here.fetch(found), (np.arange(side) + 41) % side)


def test_results_share_no_memory(here, jax):
    zero = here.array(0, "float32")
    results = [rifflebox.maximum(zero, number) for number in range(1, 5)]
    donated = jax.jit(lambda x: x + 10, donate_argnums=0)(results.pop())
    assert [float(each) for each in [zero, *results, donated]] == [0, 1, 2, 3, 14]
    assert float(jax.numpy.zeros((), device=here.home)) == 0


def test_an_input_can_be_donated_afterwards(here, jax):
    x = here.array(X) + 0
    result = rifflebox.transpose(x)
    jax.jit(lambda x: x + 1, donate_argnums=0)(x).block_until_ready()
    assert x.is_deleted()
    assert_array_equal(here.fetch(result), X.T)
    with pytest.raises(ValueError, match=r"^transpose: x is a JAX array that was deleted or don"):
        rifflebox.transpose(x)


def test_out_is_refused(here):
    x, out = here.array(X), here.array(np.zeros_like(X))
    for a, given in [(x, out), (x, np.zeros_like(X)), (X.tolist(), out)]:
        with pytest.raises(TypeError, match=r"^maximum: out cannot be given, .* is immutable$"):
            rifflebox.maximum(a, 1, out=given)
    with pytest.raises(TypeError, match=r"^maximum: out has type jax.*, but the result is a NumPy"):
        rifflebox.maximum(X, 1, out=out)
    assert not np.asarray(out).any()


def test_a_wrapper_cannot_make_an_array_writable():
    out = JaxBackend("cpu").array(np.zeros_like(X))

    class Wrapper(Bare):
        __dlpack__ = out.__dlpack__

    with pytest.raises(ValueError, match=r"^maximum: out .* read-only"):
        rifflebox.maximum(X.tolist(), 1, out=Wrapper(X))


def test_arrays_that_dlpack_cannot_describe(here, jax):
    for x in [here.upload(np.zeros(4, jax.numpy.int4)), jax.random.key(0)]:
        with pytest.raises(TypeError, match=r"^transpose: x .*(DLPack|key_data)"):
            rifflebox.transpose(x)


@pytest.mark.parametrize("axes", [("rows",), ()], ids=["sharded", "replicated"])
def test_an_array_on_several_devices(axes):
    jax = JaxBackend("cpu").jax
    mesh = jax.sharding.Mesh(jax.devices("cpu")[:2], ["rows"])
    x = jax.device_put(X, jax.NamedSharding(mesh, jax.P(*axes)))
    with pytest.raises(ValueError, match=r"^max: x is a JAX array on 2 devices, .*device_put$"):
        rifflebox.max(x)


def test_a_traced_function_may_use_an_array_that_it_closes_over(here, jax):
    x = here.array(X)
    assert_array_equal(jax.jit(lambda y: y + rifflebox.argmax(x, 1))(1), X.argmax(1) + 1)


@pytest.mark.gpu
def test_the_host_and_the_gpu():
    cpu, gpu = JaxBackend("cpu"), JaxBackend("cuda")
    with pytest.raises(ValueError, match=r"^minimum: b is on cpu, but a is on cuda:\d+$"):
        rifflebox.minimum(gpu.array(X), cpu.array(X))
    sharding = gpu.jax.sharding.SingleDeviceSharding(gpu.home, memory_kind="pinned_host")
    result = rifflebox.transpose(gpu.jax.device_put(X, sharding))
    assert result.sharding == sharding
    assert_array_equal(result, X.T)
