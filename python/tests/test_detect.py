"""`detect`, against the chain of NumPy's operators and the chain of our own."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rifflebox
from backends import FLOATS, NUMPY, with_all_libraries, with_mutable_libraries
from heads import Chain, NumpySteps, OurSteps, make_head
from reference import assert_same_arrays, working_type

HEAD = make_head()


def detected(backend, head, **options):
    found = rifflebox.detect(head, **options)
    assert type(found) is rifflebox.Detections
    return rifflebox.Detections(*map(backend.fetch, found))


def check(backend, head, dtype="float32", chains=(NumpySteps, OurSteps), odd=False, **options):
    """Compare both layouts of `head` with the chains, and return the result.

    An `odd` head has scores that are no probabilities.
    """
    values = NUMPY.array(head, dtype).astype(working_type(dtype))
    call = partial(detected, backend, check=not odd, **options)
    found = call(backend.array(head, dtype), layout="channels_first")
    for steps in chains:
        assert_same_arrays(found, Chain(steps, **options)(values))
    rows = backend.array(np.ascontiguousarray(head.swapaxes(1, 2)), dtype)
    assert_same_arrays(call(rows, layout="channels_last"), found)
    return found


@with_all_libraries
def test_defaults(backend):
    found = check(backend, HEAD)
    candidates = (HEAD[:, 4:].max(1) > 0.25).sum(1)
    assert (found.counts > 20).all()
    assert (found.counts < candidates - 20).all()


@pytest.mark.parametrize("multi_label", [False, True], ids=["best_class", "multi_label"])
@pytest.mark.parametrize("angle", [None, "cw_radians"])
@pytest.mark.parametrize("extras", [0, 3])
@pytest.mark.parametrize("objectness", [False, True])
def test_channels(backend, objectness, extras, angle, multi_label):
    channels = {"objectness": objectness, "angle": angle}
    head = make_head(extras=extras, **channels)
    for class_agnostic in [False, True]:
        options = {"multi_label": multi_label, "class_agnostic": class_agnostic}
        found = check(backend, head, num_classes=5 if extras else None, **channels, **options)
        assert set(found.classes.flat) - {-1} == set(range(5))


@pytest.mark.parametrize("angle", ["ccw_degrees", "cw_degrees", "ccw_radians"])
def test_angles(backend, angle):
    check(backend, make_head(angle=angle), angle=angle)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats(backend, dtype):
    check(backend, make_head(anchors=304), dtype)
    # No narrow type holds the threshold, or the products.
    options = {"objectness": True, "angle": "cw_degrees"}
    check(backend, make_head(anchors=301, **options), dtype, score_threshold=0.3, **options)


@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_integers(backend, dtype):
    head = make_head(objectness=True)
    head[:, :4], head[:, 4:] = np.abs(head[:, :4]) / 2, head[:, 4:] * 255
    found = check(
        backend, head.astype(dtype), dtype, odd=True, objectness=True, score_threshold=9000
    )
    assert found.counts.all()


@pytest.mark.parametrize(
    ("images", "anchors", "classes"),
    [(1, 1, 1), (3, 7, 2), (1, 33, 80), (2, 257, 1), (35, 64, 3), (1, 1025, 17), (1, 40, 1203)],
)
def test_sizes(backend, images, anchors, classes):
    found = check(backend, make_head(images, anchors, classes), score_threshold=0)
    assert found.counts.all()


@pytest.mark.parametrize("shape", [(0, 9, 30), (2, 9, 0), (0, 9, 0)])
def test_empty_heads(backend, shape):
    assert not check(backend, np.zeros(shape, np.float32)).counts.any()


def test_thresholds(backend):
    best = float(HEAD[0, 4:].max())
    assert check(backend, HEAD, score_threshold=best).counts[0] == 0
    # The threshold is rounded to float32 first.
    assert check(backend, HEAD, score_threshold=best - 1e-12).counts[0] == 0
    for iou_threshold in [0, 0.7, 1]:
        check(backend, HEAD, score_threshold=-np.inf, iou_threshold=iou_threshold)


@pytest.mark.parametrize("multi_label", [False, True], ids=["best_class", "multi_label"])
@pytest.mark.parametrize("levels", [None, 4], ids=["distinct", "tied"])
def test_limits(backend, levels, multi_label):
    head = make_head(anchors=500)
    if levels:
        head[:, 4:] = np.round(head[:, 4:] * levels) / levels
    for count in [0, 1, 33, 200]:
        found = check(backend, head, multi_label=multi_label, max_candidates=count)
        assert (found.counts <= count).all()
        found = check(backend, head, multi_label=multi_label, max_output=count // 2)
        assert (found.counts == count // 2).all()
    check(backend, head, multi_label=multi_label, max_candidates=10**30, max_output=3000)


def test_equal_scores_go_by_anchor_and_then_class(backend):
    head = make_head(1, 50, 3)
    head[:, 4:] = 0.5
    options = {"iou_threshold": 1, "max_candidates": 4, "max_output": 5}
    found = check(backend, head, **options)
    assert (found.anchors.tolist(), found.classes.tolist()) == (
        [[0, 1, 2, 3, -1]],
        [[0] * 4 + [-1]],
    )
    found = check(backend, head, multi_label=True, **options)
    assert found.anchors.tolist() == [[0, 0, 0, 1, -1]]
    assert found.classes.tolist() == [[0, 1, 2, 0, -1]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_candidates": 2500, "max_output": 2500},
        {"multi_label": True, "score_threshold": 0.001},
        {"multi_label": True, "class_agnostic": True, "max_output": 4000},
    ],
    ids=str,
)
def test_crowded_heads(backend, options):
    head = make_head(2, 8400, 6)
    head[1, 4:] = np.round(head[1, 4:] * 16) / 16
    assert check(backend, head, chains=[OurSteps], **options).counts.min() >= 300


@pytest.mark.parametrize("multi_label", [False, True], ids=["best_class", "multi_label"])
@pytest.mark.parametrize("objectness", [False, True])
def test_scores_that_are_not_finite(backend, objectness, multi_label):
    head, rng = make_head(objectness=objectness), np.random.default_rng(1)
    for value in [np.nan, np.inf, -np.inf, 0.0, -0.0, -0.5]:
        head[:, 4:][rng.random(head[:, 4:].shape) < 0.03] = value
    for threshold in [0.25, -1]:
        options = {"objectness": objectness, "multi_label": multi_label}
        assert check(backend, head, odd=True, score_threshold=threshold, **options).counts.all()


@pytest.mark.parametrize("angle", [None, "cw_degrees"])
def test_bad_boxes_are_dropped_after_they_were_counted(backend, angle):
    head = make_head(1, angle=angle)
    best = np.argsort(-head[0, 4:9].max(0))
    head[0, 0, best[0]], head[0, 3, best[1]] = np.nan, np.inf
    if angle:
        head[0, -1, best[2]] = -np.inf
    else:
        head[0, 2:4, best[2]] = 1e30
    # These two have no area, which is not bad.
    head[0, 2, best[3]], head[0, 3, best[4]] = 0, -5
    found = check(backend, head, angle=angle, max_candidates=5, max_output=3)
    assert found.anchors.tolist() == [[best[3], best[4], -1]]
    check(backend, head, angle=angle)


@with_mutable_libraries
@pytest.mark.parametrize("layout", ["channels_first", "channels_last"])
def test_strided_heads(backend, layout):
    whole = make_head(4, 301, 14)
    is_last = layout == "channels_last"
    whole = np.ascontiguousarray(whole.swapaxes(1, 2)) if is_last else whole
    array = backend.array(whole)
    everything, pieces = slice(None), [slice(1, None), slice(None, -3), slice(None, None, 2)]
    if not backend.is_torch:
        pieces.append(slice(None, None, -1))
    for axis in range(3):
        for piece in pieces:
            view = (everything,) * axis + (piece,)
            expected = Chain(OurSteps)(whole[view].swapaxes(1, 2) if is_last else whole[view])
            assert_same_arrays(detected(backend, array[view], layout=layout, check=False), expected)


@with_mutable_libraries
def test_a_broadcast_head(backend):
    head = backend.broadcast_to(backend.array(HEAD[:1]), (3, *HEAD.shape[1:]))
    assert_same_arrays(detected(backend, head), Chain(OurSteps)(HEAD[[0, 0, 0]]))


def test_a_list():
    assert_same_arrays(detected(NUMPY, HEAD.tolist()), Chain(NumpySteps)(HEAD.astype("float64")))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"score_threshold": 0.01},
        {"score_threshold": 0.02, "multi_label": True, "class_agnostic": True},
        {"score_threshold": 0.001, "multi_label": True, "max_candidates": 1500},
    ],
    ids=str,
)
def test_a_real_head(backend, shared, options):
    head = np.load(shared / "data/heads/page_10_classes.npy")
    assert check(backend, head, **options).counts.all()


@pytest.mark.usefixtures("restore_threads")
def test_results_do_not_depend_on_the_thread_count():
    head = make_head(3, 8400, 20)
    expected = Chain(OurSteps, score_threshold=0.99)(head)
    for count in [1, 2, 5]:
        rifflebox.set_num_threads(count)
        assert_same_arrays(rifflebox.detect(head, score_threshold=0.99), expected)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"head": HEAD[0]}, ValueError, r"head has shape \[9, 300\]"),
        ({"head": HEAD[:, :4]}, ValueError, "head .*channels"),
        ({"head": HEAD[:, :5], "objectness": True}, ValueError, "head .*channels"),
        ({"head": HEAD[:, :5], "angle": "cw_degrees"}, ValueError, "head .*channels"),
        ({"head": HEAD > 0}, TypeError, "head is bool"),
        ({"head": None}, TypeError, "head must be an array, or a list of levels"),
        ({"layout": "nchw"}, ValueError, 'layout is "nchw", but must be "channels_first"'),
        ({"num_classes": 6}, ValueError, "head .* 9 channels .* too few for a box and 6 classes"),
        ({"num_classes": 0}, ValueError, ".*num_classes"),
        ({"num_classes": -1}, ValueError, "num_classes is -1, but must not be negative"),
        ({"objectness": "no"}, TypeError, "objectness has type str"),
        ({"angle": "degrees"}, ValueError, 'angle is "degrees", but must be "ccw_degrees"'),
        ({"score_threshold": np.nan}, ValueError, "score_threshold is NaN"),
        ({"score_threshold": None}, TypeError, "score_threshold has type NoneType"),
        ({"iou_threshold": 45}, ValueError, r"iou_threshold is 45.0, but must be in \[0, 1\]"),
        ({"max_candidates": -1}, ValueError, "max_candidates is -1, but must not be negative"),
        ({"max_output": None}, TypeError, "max_output has type NoneType, but must be an integer"),
        ({"max_output": 2**62}, (MemoryError, ValueError), f".*{2**62}"),
    ],
)
def test_errors(backend, change, error, message):
    with pytest.raises(error, match=f"^detect: {message}"):
        backend.call(rifflebox.detect, {"head": HEAD} | change)


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/detect.py"))
    assert capsys.readouterr().out.splitlines() == [
        "image 0: dog 0.90 at [72.0, 60.0, 132.0, 140.0]",
        "image 0: cat 0.60 at [280.0, 180.0, 320.0, 220.0]",
    ]
