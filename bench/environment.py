"""The machine and the installed peers."""

import atexit
import contextlib
import functools
import importlib
import importlib.metadata
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import rifflebox

from .devices import Cuda, Device
from .timing import LONGEST_BATCH_SECONDS

# The libraries that `--peers` chooses from, and what each imports.
PEER_PACKAGES = {
    "NumPy": (),
    "torch": ("torch",),
    "torch.compile": ("torch",),
    "JAX": ("jax",),
    "torchvision": ("torch", "torchvision"),
    "OpenCV": ("cv2",),
    "onnxruntime": ("onnxruntime", "onnx"),
    "OpenVINO": ("openvino",),
    "powerboxes": ("powerboxes",),
    "lsnms": ("lsnms",),
    "shapely": ("shapely",),
    "Ultralytics": ("torch", "ultralytics"),
}

# OpenVINO would report its import over the network. Without this module it reports nothing.
sys.modules["openvino_telemetry"] = None


def library_of(peer_name: str) -> str:
    return peer_name.partition(" ")[0]


@functools.cache
def installed(package: str) -> Any:
    """The imported package, or None."""
    if package == "ultralytics":
        _keep_ultralytics_offline()
    try:
        return importlib.import_module(package)
    except (ImportError, OSError, RuntimeError, AttributeError):
        # The last three come from packages built for another torch or NumPy.
        return None


def _keep_ultralytics_offline() -> None:
    """Importing it would look for a network, and write settings in the user's home."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.update(YOLO_OFFLINE="1", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=folder)


def set_threads(count: int, peer_packages: Sequence[str]) -> None:
    """Call before any peer runs. onnxruntime takes its count later, for each model it loads."""
    rifflebox.set_num_threads(count)
    os.environ["RAYON_NUM_THREADS"] = str(count)  # powerboxes and lsnms
    if "ultralytics" in peer_packages:
        installed("ultralytics")  # Importing it sets OpenCV's threads, so that comes first.
    if "torch" in peer_packages and (torch := installed("torch")):
        torch.set_num_threads(count)
    if "cv2" in peer_packages and (cv2 := installed("cv2")):
        cv2.setNumThreads(count)


def describe(device: Device, peer_packages: Sequence[str], budget: float) -> dict[str, str]:
    """The facts that a reader needs in order to judge or repeat a run."""
    facts = {"CPU": f"{_processor()}, {os.cpu_count()} logical cores, {platform.system()}"}
    timing = "warm medians of the whole Python call"
    if isinstance(device, Cuda):
        facts["GPU"] = device.describe()
        timing += " and a wait for its stream, by the wall clock; targets in µs are for an H100"
    info = rifflebox.info()
    facts["rifflebox"] = f"{_version('rifflebox')}, SIMD level {info['simd']}"
    if isinstance(device, Cuda) and info["nvrtc"]:
        facts["rifflebox"] += ", NVRTC " + ".".join(map(str, info["nvrtc"]["version"]))
    facts["Python"] = f"{platform.python_version()}, NumPy {np.__version__}"
    if found := [f"{name} {_version(name)}" for name in peer_packages if installed(name)]:
        facts["Peers"] = ", ".join(found)
    if missing := [name for name in peer_packages if not installed(name)]:
        facts["Peers that can't be imported"] = ", ".join(missing)
    facts["CPU threads"] = f"{rifflebox.get_num_threads()}, for every contender"
    facts["Times"] = f"{timing}; {budget:g} s a case, or longer where calls are slow"
    return facts


def describe_batches(device: Device, batches: Iterable[int]) -> str:
    """How the tensor operators are timed, given the sizes of their batches."""
    sizes = " or ".join(map(str, sorted(set(batches))))
    if isinstance(device, Cuda):
        calls = "each allocating its result, then one wait,"
    else:
        calls = "with out= unless they are small,"
    return (
        f"for rifflebox, the copy and the peers alike, a sample is {sizes} calls back to back "
        f"(fewer where that would pass {LONGEST_BATCH_SECONDS * 1e3:g} ms), {calls} divided by "
        "their number; the copy is torch.Tensor.copy_ of as many bytes, into an existing tensor"
    )


def commit() -> str:
    """That of the checkout, which the installed package is taken to be built from."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
        options = {"cwd": Path(__file__).parent, "stderr": subprocess.DEVNULL}
        return subprocess.check_output(command, text=True, **options).strip()
    return "unknown"


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return str(getattr(installed(package), "__version__", "(version unknown)"))


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
