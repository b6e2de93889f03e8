"""Transposes: ten that models and pipelines use, the 57 of HPTT's benchmark, and nearby shapes."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import rifflebox

from .. import jobs
from ..case import Case
from ..devices import Cuda, Device
from ..environment import installed
from ..jobs import Job
from ..onnx_node import Node
from ..targets import Group, H100Time, ShareOfCopy, Speedup, Target
from ..tensors import Shape, Tensors, describe, fit

# Shape, dtype, axes and the H100's target in µs.
COMMON = (
    ((8192, 8192), "f32", "10", 190),
    ((8191, 8193), "f32", "10", 220),
    ((16384, 16384), "u8", "10", 198),
    ((128, 64, 112, 112), "f16", "0231", 144),
    ((64, 1080, 1920, 3), "u8", "0312", 290),
    ((64, 3, 640, 640), "f32", "0231", 218),
    ((16, 2048, 32, 128), "f16", "0213", 187),
    ((128, 84, 8400), "f32", "021", 265),
    ((32, 15, 15, 32, 15, 15), "f32", "543210", 160),
    ((9, 10, 9, 10, 9, 10, 9, 10), "f32", "62704153", 220),
)

NEARBY = (
    ((4096, 8192), "f64", "10"),
    ((11587, 11579), "f16", "10"),
    ((16383, 16381), "u8", "10"),
    ((63, 1079, 1917, 3), "u8", "0312"),
    ((64, 3, 1080, 1920), "u8", "0231"),
    ((13_000_003, 5), "f32", "10"),
    ((4_000_000, 4, 4), "f32", "021"),
    ((4001, 4003, 3), "f32", "102"),
)

STRIDED = ((8192, 8190), "f32", "10")

MOST_IMAGE_CHANNELS = 4


def cases(device: Device) -> Iterator[Case]:
    on_gpu = isinstance(device, Cuda)
    group = Group("common transposes", len(COMMON), None if on_gpu else Speedup(2))
    for shape, dtype, axes, microseconds in COMMON:
        target = H100Time(microseconds) if on_gpu else Speedup(1)
        yield _case(device, "common", shape, dtype, axes, target, group)
    for shape, dtype, axes in NEARBY:
        yield _case(device, "nearby", shape, dtype, axes)
    yield _case(device, "strided", *STRIDED)
    yield from _published_cases(device)


def _published_cases(device: Device) -> Iterator[Case]:
    on_gpu = isinstance(device, Cuda)
    mean, worst = (ShareOfCopy(0.93), ShareOfCopy(0.8)) if on_gpu else (ShareOfCopy(0.8), None)
    rows = json.loads(Path(__file__).with_name("transpose_57.json").read_text())
    group = Group("published transposes", len(rows), mean)
    for number, row in enumerate(rows, 1):
        axes = "".join(map(str, row["axes"]))
        yield _case(device, f"published {number}", tuple(row["shape"]), "f32", axes, worst, group)


def _case(
    device: Device,
    label: str,
    shape: Shape,
    dtype: str,
    axes: str,
    target: Target | None = None,
    group: Group | None = None,
) -> Case:
    shape = fit(shape, dtype, device)
    name = f"transpose {label}: {describe(shape, dtype)}, axes {axes}"
    make_job = partial(job, shape, dtype, tuple(map(int, axes)), label == "strided")
    return jobs.case(name, target, device, make_job, group)


def job(shape: Shape, dtype: str, axes: tuple[int, ...], strided: bool, tensors: Tensors) -> Job:
    make_input = tensors.cropped if strided else tensors.random
    return Job(
        inputs=[make_input(shape, dtype)],
        ours=lambda x: partial(rifflebox.transpose, x, axes),
        eager={"torch": lambda x: x.permute(axes).contiguous()},
        jax=lambda jnp, x: jnp.transpose(x, axes),
        on_cpu={
            "NumPy": lambda out, x: np.copyto(out, x.transpose(axes)),
            "torch": lambda out, x: out.copy_(x.permute(axes)),
            "OpenCV": partial(_opencv, axes),
        },
        onnx=lambda x: Node("Transpose", [x], {"perm": axes}),
    )


def _opencv(axes: tuple[int, ...], out: np.ndarray, x: np.ndarray) -> None:
    cv2 = installed("cv2")
    if x.ndim == 2:
        cv2.transpose(x, out)
    elif axes == (0, 3, 1, 2) and x.shape[3] <= MOST_IMAGE_CHANNELS:
        for planes, image in zip(out, x, strict=True):
            cv2.split(image, list(planes))
    elif axes == (0, 2, 3, 1) and x.shape[1] <= MOST_IMAGE_CHANNELS:
        for image, planes in zip(out, x, strict=True):
            cv2.merge(list(planes), image)
    else:
        # A bare array's short last axis would be taken for channels.
        cv2.transposeND(cv2.Mat(x, wrap_channels=False), axes, cv2.Mat(out, wrap_channels=False))
