"""Signals during long CPU calls."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs setitimer")

# Each of these calls would take minutes. Needles through one point all overlap, and none by much.
PREAMBLE = """
import signal, time
import numpy as np, rifflebox

count = 300_000
needles = np.tile([0, 0, 1e6, 1, 0], (count, 1))
needles[:, 4] = np.arange(count) * 1e-5
scores = np.random.default_rng(0).uniform(0.5, 1, count)
corners = np.random.default_rng(0).uniform(0, 1, (count, 4)) + [0, 0, 1e3, 1e3]
head = np.column_stack([needles[:, :4], scores, needles[:, 4]]).T[None]
turned = {"angle": "cw_radians"}
calls = {
    "nms": lambda: rifflebox.nms(needles, scores, 0.9, **turned),
    "groups": lambda: rifflebox.nms(needles, scores, 0.9, groups=scores > 0.5001, **turned),
    "nms_padded": lambda: rifflebox.nms_padded(needles[None], scores[None], 0.9, count, **turned),
    "soft_nms": lambda: rifflebox.soft_nms(needles, scores, **turned),
    "merge_boxes": lambda: rifflebox.merge_boxes(corners, scores, 1 - 1e-9),
    "detect": lambda: rifflebox.detect(
        head, max_candidates=count, max_output=count, iou_threshold=0.9, check=False, **turned
    ),
}
"""


@pytest.mark.parametrize("imports", ["", "import torch; torch.set_num_threads(3)"])
def test_ctrl_c_stops_each_call_and_later_ones_work(run_python, imports):
    code = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
for name, call in calls.items():
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    start = time.monotonic()
    try:
        call()
    except KeyboardInterrupt:
        print(name if time.monotonic() - start < 20 else "late")
print(len(rifflebox.nms(corners, scores)))
"""
    printed = run_python(imports + PREAMBLE + code, RIFFLEBOX_NUM_THREADS=3).split()
    assert printed == ["nms", "groups", "nms_padded", "soft_nms", "merge_boxes", "detect", "1"]


def test_a_handler_may_call_operators_and_stops_the_call_only_by_raising(run_python):
    code = """
seen = []
def handler(*_):
    seen.append(len(rifflebox.nms(corners[:20_000], scores[:20_000])))
    if len(seen) == 3:
        raise TimeoutError("from the handler")
    signal.setitimer(signal.ITIMER_REAL, 0.01)

signal.signal(signal.SIGALRM, handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    calls["nms"]()
except TimeoutError as error:
    print(seen, error)
"""
    assert run_python(PREAMBLE + code) == "[1, 1, 1] from the handler"
