"""An operator in ONNX Runtime, `jax.jit` or C, against the plain call and the host's own cost."""

import runpy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rifflebox

from ..agreement import all_of, same_bits_as_cpu
from ..case import Call, Case, Unavailable, Workload
from ..devices import Cuda, Device
from ..environment import installed
from ..targets import Overhead
from .detect import default_head

TARGET = Overhead(1, 10, "the plain call and an empty operator")

# The operator, the name of its input, what makes that, and its options.
CALLS = {
    "topk 5 of 1,000": (
        "topk",
        "x",
        lambda: np.random.default_rng(0).random(1000, np.float32),
        {"k": 5},
    ),
    "detect 1 x 84 x 8,400": ("detect", "head", partial(default_head, 1), {}),
    "detect 8 x 84 x 8,400": ("detect", "head", partial(default_head, 8), {}),
}


def cases(device: Device) -> Iterator[Case]:
    hosts = {"C": _in_c, "jax.jit": _in_jax}
    if not isinstance(device, Cuda):
        hosts["ONNX Runtime"] = _in_onnx_runtime
    for host, enter in hosts.items():
        for title, call in CALLS.items():
            prepare = partial(_workload, device, enter, *call)
            yield Case(f"in {host}: {title}", TARGET, prepare, least_seconds=0.3)


def _workload(
    device: Device, enter: Callable[..., Any], name: str, key: str, make: Any, options: Any
) -> Workload:
    x, operator = make(), getattr(rifflebox, name)
    expected, plain = operator(x, **options), partial(operator, device.put(x), **options)
    ours, empty = enter(device, name, key, x, options, expected)

    def baseline() -> Any:
        empty()
        return plain()

    def check(results: list[np.ndarray]) -> Any:
        pairs = zip(results, expected, strict=True)
        return all_of(same_bits_as_cpu(found.astype(right.dtype), right) for found, right in pairs)

    def fetch(results: Any) -> list[np.ndarray]:
        return [each.get() if hasattr(each, "get") else np.asarray(each) for each in results]

    return Workload(ours, x.size, check=check, baseline=baseline, fetch=fetch)


def _needed(package: str) -> Any:
    if (module := installed(package)) is None:
        raise Unavailable(f"pip install {package}")
    return module


def _in_c(
    device: Device, name: str, key: str, x: np.ndarray, options: Any, expected: Any
) -> tuple[Call, Call]:
    c_api = runpy.run_path(str(Path(__file__).parents[2] / "python/tests/c_api.py"))
    library = _needed("cupy") if isinstance(device, Cuda) else np
    call = c_api["Prepared"](name, **{key: library.asarray(x)}, **options)
    results = [library.empty(each.shape, each.dtype) for each in expected]
    run = call.into(results)
    return lambda: (run(), results)[1], c_api["library"].rifflebox_version


def _in_jax(
    device: Device, name: str, _: str, x: np.ndarray, options: Any, expected: Any
) -> tuple[Call, Call]:
    """XLA has no empty operator, so one of ours gives as many results, without elements."""
    jax = _needed("jax")
    x = jax.device_put(x, jax.devices(device.name)[0])
    ours = jax.jit(partial(getattr(rifflebox, name), **options))
    empty = jax.jit(lambda x: rifflebox.split(x[:0], [0] * len(expected)))
    return lambda: jax.block_until_ready(ours(x)), lambda: jax.block_until_ready(empty(x))


def _in_onnx_runtime(
    _: Device, name: str, key: str, x: np.ndarray, options: Any, expected: Any
) -> tuple[Call, Call]:
    """The empty operator is ONNX's `Split`, of as many numbers as there are results."""
    helper, onnxruntime = _needed("onnx").helper, _needed("onnxruntime")
    outputs, domain = [f"y{place}" for place in range(len(expected))], rifflebox.onnx.DOMAIN
    text = " ".join([f"v1 {key}=$0", *(f"{option}={value}" for option, value in options.items())])

    def runner(node: Any, x: np.ndarray) -> Call:
        inputs = [helper.make_tensor_value_info("x", 1, x.shape)]
        declared = [*map(helper.make_empty_tensor_value_info, outputs)]
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(domain, 1)]
        graph = helper.make_graph([node], name, inputs, declared)
        model = helper.make_model(graph, ir_version=8, opset_imports=versions)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = rifflebox.get_num_threads()
        # Its idle threads would otherwise hold the cores during the plain call.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        settings.register_custom_ops_library(rifflebox.onnx.library_path())
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
        )
        return partial(session.run, outputs, {"x": x})

    ours = runner(helper.make_node(name, ["x"], outputs, domain=domain, arguments=text), x)
    return ours, runner(helper.make_node("Split", ["x"], outputs), x.ravel()[: len(outputs)])
