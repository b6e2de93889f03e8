"""What the package offers, and what it needs."""

import builtins
import doctest
import importlib.metadata
import inspect
import sys
from pathlib import Path

import pytest

import rifflebox
from reference import scene
from rifflebox._native import OPERATORS


def test_torch_is_imported_by_the_caller_only(run_python):
    code = """
        import sys
        import rifflebox

        rifflebox.nms([[0, 0, 1, 1]], [1.0])
        rifflebox.info()
        try:
            rifflebox.nms("boxes", None)
        except TypeError:
            print("torch" in sys.modules)
        import torch

        print(rifflebox.nms(torch.ones(1, 4), None))
    """
    assert run_python(code) == "False\ntensor([0])"


def test_importing_everything_leaves_the_builtins_alone():
    names = {}
    exec("from rifflebox import *", names)
    assert "argmax" in names
    assert not names.keys() & vars(builtins).keys()


def test_numpy_is_the_only_requirement():
    requirements = importlib.metadata.requires("rifflebox")
    assert [line.split(">")[0] for line in requirements if "extra" not in line] == ["numpy"]


def test_version():
    assert rifflebox.__version__ == importlib.metadata.version("rifflebox")


# Each signature as it was first released, up to the arguments that are passed by name only.
POSITIONAL = {
    "nms": "boxes scores iou_threshold",
    "box_iou": "a b",
    "box_iou_backward": "grad a b",
    "overlapping_pairs": "a b threshold",
    "nms_padded": "boxes scores iou_threshold max_output",
    "detect": "head",
    "merge_boxes": "boxes scores threshold",
    "soft_nms": "boxes scores",
    **dict.fromkeys(["instance_masks", "instance_crops"], "prototypes weights boxes size"),
    "transpose": "x axes",
    "invert_permutation": "p",
    "concat": "arrays axis",
    "split": "x sizes axis",
    "take": "x indices axis",
    "take_backward": "grad indices size axis",
    "topk": "x k axis",
    "select_backward": "grad indices size axis",
    **dict.fromkeys(["minimum", "maximum"], "a b"),
    **dict.fromkeys(["minimum_backward", "maximum_backward"], "grad a b"),
    **dict.fromkeys(["min", "max", "argmin", "argmax"], "x axis"),
}


@pytest.mark.parametrize("name", POSITIONAL)
def test_arguments_keep_their_positions(name):
    parameters = inspect.signature(getattr(rifflebox, name)).parameters.values()
    found = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
    assert found == POSITIONAL[name].split()


@pytest.mark.parametrize("name", OPERATORS)
def test_docstring_examples(name):
    (examples,) = doctest.DocTestFinder().find(getattr(rifflebox, name))
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted > 0
    assert failed == 0


def test_info():
    info = rifflebox.info()
    assert info.keys() == {"simd", "threads", "gpus", "nvrtc", "cuda_problems"}
    assert info["threads"] == rifflebox.get_num_threads()
    assert bool(info["cuda_problems"]) == (not info["gpus"] or info["nvrtc"] is None)


def test_nvrtc_is_found_where_pip_puts_it(run_python):
    libraries = [Path(folder, "nvidia/cu13/lib/libnvrtc.so.13") for folder in sys.path]
    if not any(library.is_file() for library in libraries):
        pytest.skip("needs the cuda extra")
    code = "import rifflebox; print(rifflebox.info()['nvrtc']['path'])"
    assert Path(run_python(code, RIFFLEBOX_NVRTC=None)) in libraries


def test_info_says_why_nvrtc_is_missing(run_python):
    code = "import rifflebox; info = rifflebox.info(); print(info['nvrtc'], info['cuda_problems'])"
    printed = run_python(code, RIFFLEBOX_NVRTC="/nonexistent")
    assert printed.startswith("None ")
    assert "RIFFLEBOX_NVRTC names /nonexistent" in printed


def test_calls_leak_no_references(backend):
    boxes, scores = map(backend.array, scene(50))
    watched = [boxes, scores, scores.dtype]
    rifflebox.box_iou(boxes, boxes)
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        rifflebox.nms(boxes, scores)
        rifflebox.box_iou(boxes, boxes)
        rifflebox.concat(rifflebox.split(scores, [20, 30]), out=rifflebox.transpose(scores))
        rifflebox.take_backward(rifflebox.take(boxes, [0, 1]), [0, 1], 50, out=boxes)
    assert [sys.getrefcount(each) for each in watched] == before
