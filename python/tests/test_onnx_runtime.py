"""Our custom operators in ONNX Runtime. scripts/test-oldest.sh runs this with an older one."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import rifflebox
from heads import make_head
from operators import BOXES, CALLS, ROWS, SCORES, X, assert_same_results, run
from rifflebox.onnx import DOMAIN, OPSET_VERSION, append_detect
from sessions import described, model_of, results_of, session_of, traced

SAVED = Path(__file__).parent / "saved"
REFUSALS = (Fail, InvalidArgument, RuntimeException)
every_operator = pytest.mark.parametrize("name", CALLS)


def assert_all_equal(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@every_operator
def test_results_and_inferred_shapes(name):
    function, *arrays = CALLS[name]
    session = session_of(traced(function, arrays))
    assert_same_results(name, results_of(session, *arrays), np.asarray)
    counted = rifflebox._native.OPERATORS[name]["counted_results"]
    for place, (output, result) in enumerate(zip(session.get_outputs(), run(name), strict=True)):
        first = int(place < counted)
        assert output.shape[first:] == list(result.shape[first:])
        assert not any(isinstance(length, int) for length in output.shape[:first])


def test_symbolic_lengths():
    session = session_of(traced(rifflebox.box_iou, [BOXES, BOXES], [["n", 4], ["m", 4]]))
    assert session.get_outputs()[0].shape == ["n", "m"]
    for a, b in [(BOXES[:3], BOXES), (BOXES[:0], BOXES[:2])]:
        assert_all_equal(results_of(session, a, b), [rifflebox.box_iou(a, b)])
    session = session_of(traced(rifflebox.nms, [BOXES, SCORES], [[None, 4], [None]]))
    assert_all_equal(results_of(session, BOXES[:0], SCORES[:0]), [np.int64([])])


def node_model(name, arrays, outputs, **attributes):
    """`outputs` has an array of the declared type for each, or None."""
    inputs = [described(f"x{i}", each) for i, each in enumerate(arrays)]
    names = [f"y{i}" for i in range(len(outputs))]
    node = helper.make_node(name, [x.name for x in inputs], names, domain=DOMAIN, **attributes)
    model = model_of(inputs, [node])
    model.opset_import.append(helper.make_opsetid(DOMAIN, OPSET_VERSION))
    for name, like in zip(names, outputs, strict=True):
        output = model.graph.output.add(name=name)
        if like is not None:
            output.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(like.dtype)
    return model


def test_a_size_may_be_an_input():
    session = session_of(node_model("topk", [X, np.array(1)], [None] * 2, arguments="v1 x=$0 k=$1"))
    for k in (0, 2, 5):
        assert_all_equal(results_of(session, X, np.array(k)), rifflebox.topk(X, k))
    with pytest.raises(InvalidArgument, match="topk: k must be one integer that is not negative"):
        results_of(session, X, np.array(-1))


def test_an_input_of_unknown_rank_is_not_taken_for_a_scalar():
    model = node_model("transpose", [X], [X], arguments="v1 x=$0")
    model.graph.input[0].type.tensor_type.ClearField("shape")
    assert_all_equal(results_of(session_of(model), X), [X.T])


def test_a_threshold_keeps_its_64_bits():
    boxes, scores = np.float64([[0, 0, 1, 1], [5, 5, 6, 6]]), np.float64([0.1, 0.1 + 1e-12])
    model = traced(lambda *both: rifflebox.nms(*both, score_threshold=0.1), [boxes, scores])
    assert_all_equal(results_of(session_of(model), boxes, scores), [np.int64([1])])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (None, 'must have the string attribute "arguments"'),
        ("v2 x=$0 k=1", 'begin with "v2", but this release reads version "v1"'),
        ("v1 x=$0 k=1 later=true", 'there is no argument "later"'),
        ("v1 x=$0", "k is missing"),
        ("v1 x=$0 k=1 k=2", "k is given twice"),
        ("v1 x=$0 k", 'the argument "k" is not name=value'),
        ("v1 x=$1 k=1", r"an argument is \$1, but there are 1 inputs"),
        ("v1 x=$0 k=$0", "input 0 must be an int64 scalar"),
        ("v1 x=$0 k=1 largest=yes", "largest must be true or false"),
        ("v1 x=$0 k=9", "k is 9"),
    ],
)
def test_a_bad_node_is_refused(arguments, message):
    model = node_model("topk", [X], [X, np.int64(0)], arguments=arguments)
    with pytest.raises(REFUSALS, match=f"topk: .*{message}"):
        results_of(session_of(model), X)


@pytest.mark.parametrize("outputs", [[np.int8(0), np.int64(0)], [X], [X, np.int64(0), X]])
def test_wrongly_declared_outputs_are_refused(outputs):
    model = node_model("max", [X], outputs, arguments="v1 x=$0")
    model.graph.input[0].type.tensor_type.ClearField("shape")
    with pytest.raises(InvalidArgument, match=r"max: .*(output 0 is int8|outputs, not 2)"):
        results_of(session_of(model), X)


def test_a_session_survives_bad_values():
    session = session_of(traced(rifflebox.take, [X, ROWS]))
    with pytest.raises(InvalidArgument, match=r"take: indices\[3\] is 6"):
        results_of(session, X, ROWS + 1)
    assert_all_equal(results_of(session, X, ROWS), [X[ROWS]])


@pytest.mark.parametrize("threads", [1, 3])
def test_large_calls_from_several_threads(threads):
    head = make_head(4, 8400)
    session = session_of(traced(rifflebox.detect, [head]), threads=threads)
    for found in ThreadPoolExecutor(3).map(lambda _: results_of(session, head), range(6)):
        assert_all_equal(found, rifflebox.detect(head))


def run_times():
    """In nanoseconds, for each thread of the process."""
    threads = Path("/proc/self/task").iterdir()
    return {each.name: int((each / "schedstat").read_text().split()[0]) for each in threads}


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux's run times")
def test_the_sessions_threads_do_the_work():
    """A crowded machine keeps calls on one thread for a while, so this may take many."""
    if rifflebox.get_num_threads() == 1:
        pytest.skip("needs two threads")
    x, others = np.ones((4096, 2048), np.float32), run_times()
    session = session_of(traced(rifflebox.transpose, [x]), threads=2)
    before = {name: time for name, time in run_times().items() if name not in others}
    for _ in range(500):
        results_of(session, x)
        if any(run_times()[name] > time + 5e6 for name, time in before.items()):
            return
    pytest.fail("the session's thread has stayed asleep")


def test_a_stored_model_gives_its_stored_results():
    """It was exported with version 1 of the operator set, and must never be written again."""
    stored = np.load(SAVED / "opset_1.npz")
    inputs, outputs = ([stored[key] for key in sorted(stored) if key[0] == side] for side in "xy")
    assert_all_equal(results_of(session_of(SAVED / "opset_1.onnx"), *inputs), outputs)


def test_the_c_library_has_the_operators_and_outlives_a_session():
    library = Path(__file__).resolve().parents[2] / "target/debug/examples/librifflebox.so"
    if not library.exists():
        pytest.skip("needs the C library: run `cargo test --workspace --all-features --no-run`")
    for _ in range(2):
        session = session_of(traced(rifflebox.nms, [BOXES, SCORES]), library=str(library))
        assert_all_equal(results_of(session, BOXES, SCORES), run("nms"))
        del session


def copying(**arrays):
    """A model whose outputs have these names, and any number of images."""
    shapes = {name: ["batch", *x.shape[1:]] for name, x in arrays.items()}
    return model_of(
        [described(f"in_{name}", x, shapes[name]) for name, x in arrays.items()],
        [helper.make_node("Identity", [f"in_{name}"], [name]) for name in arrays],
        [described(name, x, shapes[name]) for name, x in arrays.items()],
    )


def test_append_detect(tmp_path):
    head, options = make_head(3, 200), {"score_threshold": 0.1, "max_output": 20}
    model = copying(head=head)
    onnx.save(model, tmp_path / "model.onnx")
    appended = append_detect(model, **options)
    assert model == copying(head=head)
    assert appended == append_detect(tmp_path / "model.onnx", **options)
    onnx.checker.check_model(appended)
    session = session_of(appended)
    assert [each.name for each in session.get_outputs()] == [
        f"detected_{name}" for name in rifflebox.Detections._fields
    ]
    assert session.get_outputs()[0].shape == ["batch", 20, 4]
    for part in (head, head[:1]):
        assert_all_equal(results_of(session, part), rifflebox.detect(part, **options))


def test_append_detect_to_levels_with_open_sizes():
    rng = np.random.default_rng(0)
    shapes = {"b0": (4, 8), "b1": (4, 4), "s0": (3, 8), "s1": (3, 4), "other": (1, 1)}
    arrays = {name: rng.random((2, c, n, n), np.float32) for name, (c, n) in shapes.items()}
    options = {"encoding": "ltrb", "strides": [8, 16], "score_threshold": [0.5, 0.7, 0.9]}
    options |= {"layout": "channels_first", "classes": [0, 2]}
    model = copying(**arrays)
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[2].dim_param = f"{value.name[-1]}_height"
    model = append_detect(model, ["b0", "b1"], scores=["s0", "s1"], **options)
    *levels, other = arrays.values()
    expected = rifflebox.detect(levels[:2], scores=levels[2:], **options)
    assert expected.counts.all()
    assert_all_equal(results_of(session_of(model), *arrays.values()), [*expected, other])


def test_append_detect_keeps_the_head_on_request():
    head = make_head(1, 50)
    session = session_of(append_detect(copying(head=head), keep_head=True))
    assert_all_equal(results_of(session, head), [*rifflebox.detect(head), head])


def test_append_detect_refuses_mistakes():
    head = make_head(1, 50)
    model = copying(head=head, boxes=head)
    for error, message, arguments in [
        (ValueError, "head is None, but must name one .*: head, boxes$", {}),
        (ValueError, "scores is 'conf'", {"head": "head", "scores": "conf"}),
        (ValueError, "has a value 'boxes': pass another prefix", {"head": "head", "prefix": ""}),
        (ValueError, "^detect: .*500 classes", {"head": "head", "num_classes": 500}),
        (TypeError, "^detect: max_output has type str", {"head": "head", "max_output": "9"}),
        (TypeError, "iou_treshold", {"head": "head", "iou_treshold": 0.5}),
    ]:
        with pytest.raises(error, match=message):
            append_detect(model, **arguments)
