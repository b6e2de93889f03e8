"""Fixtures, and the rule for tests that need a GPU."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

pytest.register_assert_rewrite("backends", "gpu", "ordered", "samples")

import backends  # noqa: E402
import rifflebox  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        if os.environ.get("RIFFLEBOX_REQUIRE_GPU") == "1":
            pytest.fail("RIFFLEBOX_REQUIRE_GPU is set, but PyTorch finds no GPU")
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(params=backends.ALL)
def backend(request):
    return request.param


@pytest.fixture(params=backends.TENSORS)
def tensors(request):
    return request.param


@pytest.fixture(params=backends.CUDA_TENSORS)
def cuda(request):
    return request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of cases and real detector output, which is not part of the repository."""
    beside = Path(__file__).resolve().parents[3] / "shared"
    folder = Path(os.environ.get("RIFFLEBOX_SHARED") or beside)
    if not (folder / "cases").is_dir():
        pytest.skip(f"no cases in {folder}: set RIFFLEBOX_SHARED")
    return folder


@pytest.fixture
def restore_threads():
    count = rifflebox.get_num_threads()
    yield
    rifflebox.set_num_threads(count)


@pytest.fixture
def run_python():
    """Run code in a new interpreter and return what it printed. None unsets a variable."""

    def run(code, **variables):
        merged = os.environ | variables
        environment = {name: str(value) for name, value in merged.items() if value is not None}
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
