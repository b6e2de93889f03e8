"""Fixtures, and the rule for tests that need a GPU."""

import contextlib
import gc
import importlib.util
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

pytest.register_assert_rewrite("backends", "gpu", "ordered", "raw_heads", "samples", "tracing")

import backends  # noqa: E402
import forking  # noqa: E402
import rifflebox  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]

# JAX would take three quarters of the GPU for itself, and have only one CPU device.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
# The manual's setting for older versions. As a variable, it reaches new interpreters too.
if torch.__version__ < "2.11":
    os.environ.setdefault("TORCHDYNAMO_CAPTURE_DYNAMIC_OUTPUT_SHAPE_OPS", "1")


def pytest_configure(config):
    config.addinivalue_line("markers", "backends(list): what the fixture `backend` runs through")


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("backends")
        metafunc.parametrize("backend", mark.args[0] if mark else backends.ALL, indirect=True)


def pytest_collection_finish():
    # Each full collection would otherwise walk all that the tests have imported.
    gc.freeze()


def pytest_unconfigure():
    # Extensions report what is still frozen at exit as leaks.
    gc.unfreeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        backends.lacking_gpu("needs an NVIDIA GPU")


@pytest.fixture
def backend(request):
    """JAX has 64-bit types here, so that its results are those of the other libraries."""
    is_jax = isinstance(request.param, backends.JaxBackend)
    with request.param.jax.enable_x64(True) if is_jax else contextlib.nullcontext():
        yield request.param


@pytest.fixture(params=backends.TENSORS)
def tensors(request):
    return request.param


@pytest.fixture(params=backends.CUDA_TENSORS)
def cuda(request):
    return request.param


@pytest.fixture(scope="session")
def recorded():
    """The lists of cases that the Rust tests run too, by the name of their file."""
    folder = ROOT / "crates/rifflebox/tests/cases"
    return {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}


@pytest.fixture(scope="session")
def shared():
    """The folder of real detector output, which is not part of the repository."""
    folder = Path(os.environ.get("RIFFLEBOX_SHARED") or ROOT.parent / "shared")
    if not (folder / "data").is_dir():
        pytest.skip(f"no data in {folder}: set RIFFLEBOX_SHARED")
    return folder


@pytest.fixture(scope="session")
def ultralytics(tmp_path_factory):
    """The package, kept offline and out of the user's home."""
    is_required = os.environ.get("RIFFLEBOX_REQUIRE_ULTRALYTICS") == "1"
    if not is_required and importlib.util.find_spec("ultralytics") is None:
        pytest.skip("needs Ultralytics: pip install --no-deps --group ultralytics")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLO_OFFLINE", "1")
        patch.setenv("YOLO_AUTOINSTALL", "0")
        patch.setenv("YOLO_CONFIG_DIR", str(tmp_path_factory.mktemp("ultralytics")))
        # Importing it sets variables, and changes how arrays are printed.
        with mock.patch.dict(os.environ), np.printoptions():
            package = importlib.import_module("ultralytics")
        torch.set_printoptions(profile="default")
        package.settings.update(sync=False)
        yield package


@pytest.fixture
def program():
    """The command line, as `cargo test` built it."""
    program = Path(os.environ.get("RIFFLEBOX_BIN", ROOT / "target/debug/rifflebox")).resolve()
    if "RIFFLEBOX_BIN" not in os.environ and not program.exists():
        pytest.skip("needs the command line: run `cargo build`, or set RIFFLEBOX_BIN")
    return program


@pytest.fixture
def restore_threads():
    count = rifflebox.get_num_threads()
    yield
    rifflebox.set_num_threads(count)


@pytest.fixture
def no_compiled_code():
    torch.compiler.reset()


@pytest.fixture
def run_python():
    """Run code in a new interpreter and return what it printed. None unsets a variable.

    The code may import the modules of this folder.
    """

    def run(code, **variables):
        folders = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        merged = os.environ | {"PYTHONPATH": os.pathsep.join(folders)} | variables
        environment = {name: str(value) for name, value in merged.items() if value is not None}
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def run_beside_torch(tmp_path_factory):
    """As `run_python` but quicker, for code that needs only rifflebox to be new."""

    def run(code):
        script = tmp_path_factory.mktemp("process") / "script.py"
        script.write_text(textwrap.dedent(code))
        assert forking.run_script(script) == 0, script.with_suffix(".err").read_text()
        return script.with_suffix(".out").read_text().strip()

    return run
