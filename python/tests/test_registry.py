"""What is written by hand for each operator agrees with its description."""

import inspect

import pytest

import operators
import oversized
import rifflebox
import workload
from rifflebox._native import OPERATORS

# Only `compat` sets the first. `detect` fills in the others from `head` and `score_threshold`.
UNWRITTEN = {"check_format", "levels", "class_thresholds"}


@pytest.mark.parametrize("name", OPERATORS)
def test_the_signature_has_the_parameters_and_their_defaults(name):
    parameters = inspect.signature(getattr(rifflebox, name)).parameters.values()
    written = {each.name: each.default for each in parameters if each.name != "out"}
    described = [each for each in OPERATORS[name]["parameters"] if each["name"] not in UNWRITTEN]
    assert written == {
        each["name"]: each.get("default", inspect.Parameter.empty) for each in described
    }


def test_the_package_exports_every_operator():
    assert OPERATORS.keys() - rifflebox.__all__ == {"min", "max"}


def test_the_shared_calls_leave_no_operator_out():
    assert operators.CALLS.keys() == OPERATORS.keys()
    assert OPERATORS.keys() <= oversized.RESULTS.keys() | oversized.UNDER_A_CAP.keys()
    assert OPERATORS.keys() <= set(workload.every_operator.__code__.co_names)
