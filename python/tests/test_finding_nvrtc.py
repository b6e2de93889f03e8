"""Which NVRTC is taken, and what `info` reports, on machines made of stand-in libraries.

Their GPUs have compute capabilities that no real NVRTC knows, so one that is installed is never
taken.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
)

STAND_INS = Path(__file__).with_name("stand_ins")
OLD, NEW = 980, 991
PIP_13, PIP_12 = "site/nvidia/cu13/lib", "site/nvidia/cuda_nvrtc/lib"


def build(library, source, **macros):
    library.parent.mkdir(parents=True, exist_ok=True)
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", *defines, "-o", library]
    subprocess.run([*command, "-xc", source, "-ldl"], check=True)


def listed(numbers):
    return ",".join(map(str, numbers))


class Machine:
    """A folder whose `loader` is on the loader's path, and whose `site` is on Python's."""

    def __init__(self, root, run_python):
        self.root, self.run_python = root, run_python
        # As a regular package, it hides the real one.
        (root / "site/nvidia").mkdir(parents=True)
        (root / "site/nvidia/__init__.py").touch()
        self.install_driver(13, [NEW])

    def install_driver(self, major, gpus):
        for name in ["libcuda.so", "libcuda.so.1"]:
            library = self.root / "loader" / name
            build(library, STAND_INS / "driver.c", MAJOR=major, GPUS=listed(gpus))

    def install_nvrtc(self, folder, major=13, minor=50, known=(OLD, NEW), whole=True):
        library = self.root / folder / f"libnvrtc.so.{major}"
        builtins = f"libnvrtc-builtins.so.{major}.{minor}"
        macros = {"MAJOR": major, "MINOR": minor, "KNOWN": listed(known)}
        build(library, STAND_INS / "nvrtc.c", BUILTINS=f'"{builtins}"', **macros)
        if whole:
            build(library.with_name(builtins), os.devnull)
        return str(library)

    def variables(self, **changes):
        unset = dict.fromkeys(["RIFFLEBOX_NVRTC", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
        return unset | {"LD_LIBRARY_PATH": self.root / "loader"} | changes

    def info(self, prefix="nowhere", **variables):
        """The path of the NVRTC that is taken, and the problems."""
        code = f"""
            import json, sys
            import rifflebox

            sys.path.insert(0, {str(self.root / "site")!r})
            sys.prefix = {str(self.root / prefix)!r}
            print(json.dumps(rifflebox.info()))
        """
        info = json.loads(self.run_python(code, **self.variables(**variables)))
        return info["nvrtc"] and info["nvrtc"]["path"], info["cuda_problems"]


@pytest.fixture
def machine(tmp_path, run_python):
    return Machine(tmp_path, run_python)


def test_the_builtins_beside_the_library_are_opened(machine):
    library = machine.install_nvrtc(PIP_13)
    assert machine.info() == (library, [])
    link = machine.root / "link.so"
    link.symlink_to(library)
    for path in [library, str(link)]:
        assert machine.info(RIFFLEBOX_NVRTC=path) == (path, [])


@pytest.mark.parametrize("folder", ["lib64", "lib"])
@pytest.mark.parametrize("variable", ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
def test_toolkits(machine, variable, folder):
    library = machine.install_nvrtc(f"toolkit/{folder}")
    assert machine.info(**{variable: machine.root / "toolkit"}) == (library, [])


def test_a_conda_environment_that_is_not_activated(machine):
    library = machine.install_nvrtc("conda/lib")
    (machine.root / "conda/conda-meta").mkdir()
    assert machine.info(prefix="conda") == (library, [])


FAULTS = pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"known": [OLD]}, "does not know compute capability 99.1"),
        ({"whole": False}, "failed to open libnvrtc-builtins.so.13.40"),
    ],
    ids=["unknown GPU", "no builtins"],
)


@FAULTS
def test_a_library_that_cannot_compile_is_passed_over(machine, fault, words):
    useless = machine.install_nvrtc(PIP_13, minor=40, **fault)
    path, (problem,) = machine.info()
    assert path is None
    for part in [f"NVRTC 13.40 ({useless})", words, "pip install 'rifflebox[cuda]'"]:
        assert part in problem

    older = machine.install_nvrtc(PIP_12, major=12)
    assert machine.info() == (older, [])
    machine.install_nvrtc("loader")
    assert machine.info() == ("libnvrtc.so.13", [])


@FAULTS
def test_a_named_library_that_cannot_compile_is_reported(machine, fault, words):
    machine.install_nvrtc(PIP_13)
    named = machine.install_nvrtc("elsewhere", minor=40, **fault)
    path, (problem,) = machine.info(RIFFLEBOX_NVRTC=named)
    assert path == named
    assert words in problem
    assert "set RIFFLEBOX_NVRTC" in problem


def test_a_damaged_library_is_reported(machine):
    library = machine.install_nvrtc(PIP_13)
    Path(library).write_bytes(b"")
    path, (problem,) = machine.info()
    assert path is None
    assert f"{library} cannot be loaded: " in problem


def test_the_version_must_suit_the_driver(machine):
    machine.install_driver(12, [OLD, NEW])
    newer, suited = machine.install_nvrtc(PIP_13), machine.install_nvrtc(PIP_12, major=12)
    assert machine.info() == (suited, [])
    _, (problem,) = machine.info(RIFFLEBOX_NVRTC=newer)
    assert "a driver for CUDA 12 cannot load" in problem
    assert "rifflebox[cuda12]" in problem
    _, (problem,) = machine.info(RIFFLEBOX_NVRTC=machine.install_nvrtc("old", major=11))
    assert "is older than 12.0" in problem


def test_as_many_gpus_are_served_as_can_be(machine):
    machine.install_driver(13, [NEW, 61, OLD])
    for_one = machine.install_nvrtc(PIP_13, known=[OLD])
    path, (too_old, unknown) = machine.info()
    assert path == for_one
    assert too_old == "GPU 1 has compute capability 6.1, but 7.5 or later is needed"
    assert "does not know compute capability 99.1" in unknown

    for_both = machine.install_nvrtc(PIP_12, major=12)
    assert machine.info() == (for_both, [too_old])


def test_the_command_line_reports_each_problem_once(machine, program):
    def lines(**variables):
        settings = machine.variables(**variables).items()
        environment = {name: str(value) for name, value in settings if value is not None}
        printed = subprocess.check_output([program, "info"], env=environment, text=True)
        return printed[printed.index("NVRTC") :].splitlines()

    (missing,) = lines()
    assert missing.startswith("NVRTC    none: ")
    good = machine.install_nvrtc("toolkit/lib")
    assert lines(CUDA_HOME=machine.root / "toolkit") == [f"NVRTC    13.50, {good}"]
    bad = machine.install_nvrtc("elsewhere", known=[OLD])
    _, problem = lines(RIFFLEBOX_NVRTC=bad)
    assert problem.startswith(f"problem  NVRTC 13.50 ({bad}) does not know compute capability 99.1")
