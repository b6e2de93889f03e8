"""`jax.jit`, `jax.vmap` and `jax.grad`. scripts/test-oldest.sh runs this with an older JAX."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rifflebox
from heads import make_head
from operators import BOXES, CALLS, ROWS, X, Y, as_list, assert_same_results
from reference import scene
from rifflebox._native import OPERATORS

jax = pytest.importorskip("jax")
jnp = jax.numpy

quick_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})

FIXED = [name for name in CALLS if not OPERATORS[name]["counted_results"]]


@pytest.fixture(autouse=True, params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def platform(request):
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


def assert_trees_equal(found, expected):
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("indices", ["int32", "int64"])
def test_jit(platform, indices):
    """One program has every operator, since compiling is what takes the time."""
    arrays = {name: CALLS[name][1:] for name in FIXED}
    program = jax.jit(lambda given: {name: CALLS[name][0](*given[name]) for name in FIXED})
    with jax.enable_x64(indices == "int64"):
        assert "callback" not in program.lower(arrays).as_text()
        for name, results in program(arrays).items():
            assert_same_results(name, as_list(results), np.asarray, indices)
            assert as_list(results)[0].device == jax.devices(platform)[0]


def batch_of(array):
    """Three different items, each as valid as `array`."""
    return np.stack([array, array[::-1], np.roll(array, 1, 0)])


@pytest.mark.parametrize("mapped", [slice(None), slice(1), slice(1, None)], ids=str)
def test_vmap(mapped):
    programs, arguments, expected = {}, {}, {}
    for name in FIXED:
        function, *arrays = CALLS[name]
        axes = [None] * len(arrays)
        axes[mapped] = [0] * len(axes[mapped])
        if 0 in axes:
            pairs = list(zip(arrays, axes, strict=True))
            programs[name] = jax.vmap(function, axes)
            arguments[name] = [x if axis is None else batch_of(x) for x, axis in pairs]
            items = [[x if axis is None else batch_of(x)[i] for x, axis in pairs] for i in range(3)]
            expected[name] = jax.tree.map(lambda *x: np.stack(x), *[function(*x) for x in items])
    found = quick_jit(lambda given: {name: programs[name](*given[name]) for name in given})(
        arguments
    )
    assert_trees_equal(found, expected)


def test_vmap_within_vmap_needs_no_loop():
    x = np.random.default_rng(0).standard_normal((4, 3, 6, 5), np.float32)

    def item(x):
        return rifflebox.topk(rifflebox.transpose(x), 2, 0).values, rifflebox.argmax(x)

    program = jax.vmap(jax.vmap(item, 1))
    assert "while" not in jax.jit(program).lower(x).as_text()
    items = x.swapaxes(1, 2)
    expected = -np.sort(-items.swapaxes(2, 3), 2)[:, :, :2], items.reshape(4, 6, -1).argmax(2)
    assert_trees_equal(program(x), expected)


def placed(grad, indices, size):
    return jnp.zeros((len(grad), size)).at[jnp.arange(len(grad)), indices].set(grad)


# Ours, and the same in JAX's own operators.
DIFFERENTIABLE = {
    "transpose": (
        lambda x, y: rifflebox.transpose(jnp.stack([x, y]), (-1, 0, 1)),
        lambda x, y: jnp.stack([x, y]).transpose(2, 0, 1),
    ),
    "concat": (
        lambda x, y: rifflebox.concat([x, Y, y[:, :2]], -1),
        lambda x, y: jnp.concatenate([x, Y, y[:, :2]], -1),
    ),
    "split": (lambda x, _: rifflebox.split(x, [2, 4])[1], lambda x, _: x[2:]),
    "take": (lambda x, _: rifflebox.take(x, [4, -1, 0], -1), lambda x, _: x[:, [4, -1, 0]]),
    "take, complex": (
        lambda x, y: jnp.abs(rifflebox.take(x + 1j * y, ROWS)),
        lambda x, y: jnp.abs((x + 1j * y)[ROWS]),
    ),
    "take_backward": (
        lambda x, _: rifflebox.take_backward(x, ROWS, 7),
        lambda x, _: jnp.zeros((7, 5)).at[ROWS].add(x),
    ),
    "minimum": (lambda x, y: rifflebox.minimum(x, y[0]), lambda x, y: jnp.minimum(x, y[0])),
    "maximum": (lambda x, _: rifflebox.maximum(0.1, x), lambda x, _: jnp.maximum(0.1, x)),
    "a tie": (lambda x, _: rifflebox.maximum(x, X), lambda x, _: jnp.maximum(x, X)),
    "min": (lambda x, _: rifflebox.min(x).values, lambda x, _: x.min()),
    "max": (lambda x, _: rifflebox.max(x, 0).values, lambda x, _: x.max(0)),
    "topk": (lambda x, _: rifflebox.topk(x, 2).values, lambda x, _: jax.lax.top_k(x, 2)[0]),
    "select_backward": (
        lambda x, _: rifflebox.select_backward(x[:, 0], ROWS, 6, 1, keepdims=False),
        lambda x, _: placed(x[:, 0], ROWS, 6),
    ),
    "argmax": (lambda x, y: y[rifflebox.argmax(x, 0)], lambda x, y: y[x.argmax(0)]),
}


def derivatives(function, x, y):
    first = jax.grad(lambda x, y: jnp.sin(function(x, y)).sum(), (0, 1))
    second = jax.grad(lambda x, y: sum((each**2).sum() for each in first(x, y)), (0, 1))
    return first(x, y), second(x, y), jax.vmap(first)(jnp.stack([x, y]), jnp.stack([y, x]))


def test_first_and_second_derivatives():
    program = quick_jit(lambda *both: jax.tree.map(lambda f: derivatives(f, *both), DIFFERENTIABLE))
    for name, (ours, theirs) in program(X, Y).items():
        for pair in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
            assert_allclose(*pair, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_gradient_of_overlap(dtype):
    a, b = np.hstack([BOXES[:8] / 8, X[:4, :2].reshape(8, 1)]).astype(dtype).reshape(2, 4, 5)
    b[:, :2] = a[:, :2] + 1
    weights, options = X[:4, :4], {"angle": "cw_radians"}
    gradient = jax.grad(lambda *both: (rifflebox.box_iou(*both, **options) * weights).sum(), (0, 1))
    expected = [x.astype(dtype) for x in rifflebox.box_iou_backward(weights, a, b, **options)]
    assert all(each.any() for each in expected)
    assert_trees_equal(jax.jit(gradient)(a, b), expected)


def test_transformations_without_jit():
    gradient = jax.grad(lambda x: jax.vmap(partial(rifflebox.topk, k=2))(x).values.sum())(X)
    assert_array_equal(gradient, np.sort(X, 1)[:, -2:-1] <= X)


def test_a_loop_over_no_items():
    assert jax.vmap(rifflebox.box_iou, (0, None))(np.zeros((0, 3, 4), "f"), BOXES).shape == (
        0,
        3,
        40,
    )


def test_gradients_under_shard_map(platform):
    def loss(x, floor):
        return rifflebox.topk(rifflebox.maximum(x, floor), 2).values.sum()

    mesh = jax.sharding.Mesh(jax.devices(platform)[:2], ["rows"])
    specs = {"in_specs": (jax.P("rows"), jax.P()), "out_specs": jax.P()}
    shared = jax.shard_map(lambda *both: jax.lax.psum(loss(*both), "rows"), mesh=mesh, **specs)
    found, expected = (jax.jit(jax.grad(each, (0, 1)))(X, Y[0]) for each in (shared, loss))
    assert_trees_equal(found, expected)


def test_a_gradient_that_does_not_exist_is_refused():
    head = make_head(1, 40)
    with pytest.raises(ValueError, match=r"^detect: the results have no gradient: .*stop_gradient"):
        jax.grad(lambda head: rifflebox.detect(head).scores.sum())(head)
    scale = jax.grad(lambda w: (w * rifflebox.detect(jax.lax.stop_gradient(w * head)).scores).sum())
    assert_allclose(scale(1.0), rifflebox.detect(head).scores.sum(), 1e-6)


@pytest.mark.parametrize("name", sorted(CALLS.keys() - FIXED))
def test_a_length_that_depends_on_the_data_is_refused(name):
    function, *arrays = CALLS[name]
    padded = "(nms_padded|instance_masks|box_iou)"
    with pytest.raises(TypeError, match=f"^{name}: the length .* use {padded}"):
        jax.jit(function)(*arrays)


def test_a_bad_value_is_an_error_of_the_run_alone():
    take = jax.jit(rifflebox.take)
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match=r"take: indices\[3\] is 6"):
        take(X, ROWS + 1).block_until_ready()
    assert_array_equal(take(X, ROWS), X[ROWS])


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: rifflebox.topk(x, np.int64(6)), ValueError, "topk: k is 6"),
        (lambda x: rifflebox.topk(x, x[0, 0]), TypeError, "topk: k has type"),
        (lambda x: rifflebox.transpose(x, out=X), TypeError, "transpose: out cannot be given"),
        (lambda x: rifflebox.take(x, [2**32]), ValueError, "take: indices holds 4294967296"),
        (lambda x: rifflebox.maximum(x.astype("uint8"), 300), ValueError, "maximum: b .*300"),
        (
            lambda x: jax.jit(rifflebox.maximum)(x.astype("uint8"), 300),
            TypeError,
            "maximum: b is int32, but a is uint8",
        ),
        (
            lambda x: rifflebox.nms_padded(x[None, :1, :4], None, 0.5, 1, groups=[[2.0**24 + 1]]),
            ValueError,
            "nms_padded: groups holds 16777217",
        ),
        (lambda x: rifflebox.concat([x, x > 0]), TypeError, "concat: .* float32 and bool"),
        (
            lambda x: rifflebox.argmax(jnp.broadcast_to(x, (2**27, 6, 5))),
            ValueError,
            "argmax: .*64",
        ),
    ],
)
def test_mistakes_show_while_tracing(function, error, message):
    with pytest.raises(error, match=f"^{message}"):
        jax.eval_shape(function, X)


def test_a_threshold_may_be_a_constant_array():
    call = partial(rifflebox.nms_padded, scores=None, iou_threshold=jnp.float32(0.1), max_output=40)
    assert_trees_equal(quick_jit(call)(BOXES[None]), call(BOXES[None]))


def test_dtypes():
    def calls(x, boxes, floor):
        moved = [rifflebox.transpose(x.astype(each)) for each in ("complex64", "float8_e4m3fn")]
        return (
            *moved,
            rifflebox.maximum(x.astype("bfloat16"), floor),
            rifflebox.box_iou(boxes, boxes),
        )

    boxes = BOXES.astype("int32")
    expected = calls(jnp.asarray(X), jnp.asarray(boxes), 0.3)
    for ours, theirs in zip(jax.jit(calls)(X, boxes, 0.3), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_subnormal_numbers_are_not_flushed():
    boxes = BOXES * np.float32(2**-70)
    expected = rifflebox.box_iou(boxes, boxes)
    assert expected.any()
    assert_array_equal(jax.jit(rifflebox.box_iou)(boxes, boxes), expected)


def test_large_calls_with_scratch_in_a_loop():
    """Each call's input is written just before it, and its scratch is reused just after."""
    boxes, scores = scene(20_000)

    def step(shift):
        rolled = jnp.roll(scores, shift)[None]
        return rifflebox.nms_padded(boxes[None], rolled, 0.5, 500), rifflebox.topk(rolled, 3000)

    found = jax.jit(partial(jax.lax.map, step))(jnp.arange(3))
    for shift in range(3):
        rolled = np.roll(scores, shift)[None]
        expected = rifflebox.nms_padded(boxes[None], rolled, 0.5, 500), rifflebox.topk(rolled, 3000)
        assert_trees_equal(jax.tree.map(lambda x, at=shift: x[at], found), expected)
