"""What users have saved, which every later release must open.

`saved/format_1.pt2` is a program that calls every operator of release 0.1.0, which exported it with
PyTorch 2.16. Beside it are that release's results for the example inputs, and its schemas.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import rifflebox.torch
from reference import assert_same_arrays

SAVED = Path(__file__).with_name("saved")
SCHEMAS = (SAVED / "format_1_schemas.txt").read_text().splitlines()


@pytest.mark.skipif(torch.__version__ < "2.16", reason="PyTorch does not read newer programs")
def test_a_saved_program_gives_the_same_results():
    program = torch.export.load(SAVED / "format_1.pt2")
    called = {str(node.target) for node in program.graph.nodes}
    assert sum(name.startswith("rifflebox.") for name in called) == len(SCHEMAS)
    found = tree_leaves(program.module()(*program.example_inputs[0]))
    with np.load(SAVED / "format_1.npz") as expected:
        assert_same_arrays([each.numpy() for each in found], list(expected.values()))


@pytest.mark.parametrize("text", SCHEMAS, ids=lambda text: text.split("(")[0])
def test_a_schema_only_gains_arguments_with_defaults(text):
    saved = torch._C.parse_schema(text)
    current = getattr(torch.ops.rifflebox, saved.name.removeprefix("rifflebox::")).default._schema
    assert current.is_backward_compatible_with(saved)


@pytest.mark.parametrize("result", [rifflebox.Selection(1, 2), rifflebox.Detections(*range(5))])
def test_pickles_name_no_private_module(result):
    pickled = pickle.dumps(result)
    assert b"rifflebox._" not in pickled
    assert type(pickle.loads(pickled)) is type(result)
