"""The operators that select values, and a GPU's streams, graphs and memory."""

import numpy as np
import pytest
import torch

import rifflebox
from gpu import arriving_late, scratch_bytes
from rifflebox import argmin, maximum, maximum_backward, minimum, select_backward, topk
from samples import assert_same_bytes

pytestmark = pytest.mark.gpu

# Each operator, for two matrices and a column of indices into their rows.
CALLS = {
    "minimum": lambda x, y, indices: [minimum(x, y)],
    "maximum with a scalar": lambda x, y, indices: [maximum(x, 0.1), maximum(np.int8(1), y)],
    "maximum_backward": lambda x, y, indices: maximum_backward(y, x, y[:1]),
    "maximum_backward with a scalar": lambda x, y, indices: maximum_backward(y, x, 0.1),
    "max": lambda x, y, indices: rifflebox.max(x, 1),
    "min of columns": lambda x, y, indices: rifflebox.min(x, 0),
    "argmin of all": lambda x, y, indices: [argmin(x)],
    "topk": lambda x, y, indices: topk(x, 50),
    "topk of all": lambda x, y, indices: topk(x, x.shape[1]),
    "select_backward": lambda x, y, indices: [
        select_backward(x[:, :1], indices, x.shape[1], 1, check=False)
    ],
}
every_operator = pytest.mark.parametrize("name", CALLS)


def operands(seed, rows=6, columns=50_257):
    rng = np.random.default_rng(seed)
    return *rng.standard_normal((2, rows, columns), "float32"), rng.integers(
        columns, size=(rows, 1)
    )


def assert_as_on_the_cpu(name, results, values):
    for found, expected in zip(results, CALLS[name](*values), strict=True):
        assert_same_bytes(found, expected)


@every_operator
def test_calls_are_queued_on_the_current_stream_and_do_not_wait(cuda, name):
    values, stream = operands(1), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        # Loading a kernel or growing the allocator's pool may wait for the whole GPU.
        CALLS[name](*arriving_late(cuda, *operands(2)))
        results = CALLS[name](*arriving_late(cuda, *values))
        assert not stream.query()
        assert_as_on_the_cpu(name, results, values)


@every_operator
def test_calls_replay_in_a_graph(cuda, name):
    arrays = [cuda.array(values) for values in operands(1)]
    CALLS[name](*arrays)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = CALLS[name](*arrays)
    for seed in (2, 3):
        for array, values in zip(arrays, operands(seed), strict=True):
            array.copy_(cuda.array(values))
        graph.replay()
        assert_as_on_the_cpu(name, results, operands(seed))


@every_operator
def test_streams_do_not_disturb_each_other(cuda, name):
    streams = [torch.cuda.Stream() for _ in range(3)]
    arrays = [[cuda.array(values) for values in operands(seed)] for seed in range(len(streams))]
    CALLS[name](*arrays[0])
    torch.cuda.synchronize()
    results = []
    for stream, own in zip(streams, arrays, strict=True):
        with torch.cuda.stream(stream):
            # So that the calls of all the streams are queued before any runs.
            torch.cuda._sleep(20_000_000)
            results.append([CALLS[name](*own) for _ in range(5)][-1])
    torch.cuda.synchronize()
    for seed, found in enumerate(results):
        assert_as_on_the_cpu(name, found, operands(seed))


def test_the_check_waits_for_the_current_stream(cuda):
    grad, indices = np.ones((3, 1)), np.array([[0], [9], [1]])
    select_backward(cuda.array(grad), cuda.array(indices), 10, 1)
    with torch.cuda.stream(torch.cuda.Stream()), pytest.raises(IndexError, match=" is 9,"):
        select_backward(*arriving_late(cuda, grad, indices), 9, 1)


def test_what_must_wait_refuses_capture_and_leaves_it_intact(cuda):
    x, y, indices = map(cuda.array, operands(1))
    expected = maximum(x, y)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(RuntimeError, match=r"^select_backward: .*captured.*check=False"):
            select_backward(x[:, :1], indices, x.shape[1], 1)
        with pytest.raises(RuntimeError, match=r"^maximum: b is a list .*pass a tensor"):
            maximum(x, [0.0])
        result = maximum(x, y)
    graph.replay()
    assert torch.equal(result, expected)


@every_operator
def test_scratch_is_small_and_given_back(cuda, name):
    x, y, indices = map(cuda.array, operands(1, rows=64))
    x, y = x[:, 1:], y[:, 1:]
    # Only topk has room for as much as a contiguous copy of `x`.
    limit = 4_000_000 + {"topk": 4, "topk of all": 36}.get(name, 0) * x.numel()
    assert scratch_bytes(lambda: CALLS[name](x, y, indices)) <= limit


def test_mixed_devices_are_refused(cuda):
    x = cuda.array([1.0, 2.0])
    for call, message in [
        (lambda: maximum(x, torch.tensor(1.0).double()), "maximum: b is on cpu, but a is on cuda"),
        (lambda: maximum_backward(1, x.cpu(), x), "maximum_backward: b is on cuda:0, but a is on"),
        (lambda: topk(x, 2, out=(x + 1, x.cpu().long())), r"topk: out\[1\] is on cpu, but x is on"),
    ]:
        with pytest.raises(ValueError, match=f"^{message}"):
            call()
