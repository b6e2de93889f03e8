"""The rearranging operators and a GPU's streams, graphs, memory and kernel cache."""

import numpy as np
import pytest
import torch

from gpu import arriving_late, scratch_bytes
from rifflebox import concat, invert_permutation, split, take, take_backward, transpose
from samples import assert_same_bytes

pytestmark = pytest.mark.gpu

# Each operator, for a matrix `x`, `indices` of its rows and a permutation `p` of them.
CALLS = {
    "transpose": lambda x, indices, p, check: [transpose(x)],
    "concat": lambda x, indices, p, check: [concat([x[:, :4], x, x[:, 1:2]] * 100, 1)],
    "split": lambda x, indices, p, check: split(x, [4, 1, x.shape[1] - 5], 1),
    "invert_permutation": lambda x, indices, p, check: [invert_permutation(p, check=check)],
    "take": lambda x, indices, p, check: [take(x, indices, check=check)],
    "take_backward": lambda x, indices, p, check: [take_backward(x, indices, len(x), check=check)],
}
CHECKING = ["invert_permutation", "take", "take_backward"]
every_operator = pytest.mark.parametrize("name", CALLS)


def operands(seed, rows=320, columns=64):
    rng = np.random.default_rng(seed)
    indices = rng.integers(rows, size=rows)
    indices[::2] = seed
    return rng.standard_normal((rows, columns), "float32"), indices, rng.permutation(rows)


def assert_as_on_the_cpu(name, results, values):
    for found, expected in zip(results, CALLS[name](*values, check=True), strict=True):
        assert_same_bytes(found, expected)


@every_operator
def test_calls_are_queued_on_the_current_stream(cuda, name):
    values, stream = operands(1), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        # Loading a kernel or growing the allocator's pool may wait for the whole GPU.
        CALLS[name](*map(cuda.array, operands(2)), check=False)
        results = CALLS[name](*arriving_late(cuda, *values), check=False)
        assert_as_on_the_cpu(name, results, values)


@pytest.mark.parametrize("name", CHECKING)
def test_checks_wait_for_the_current_stream(cuda, name):
    x, indices, p = operands(1)
    CALLS[name](*map(cuda.array, (x, indices, p)), check=True)
    indices[300] = p[300] = 320
    with (
        torch.cuda.stream(torch.cuda.Stream()),
        pytest.raises((IndexError, ValueError), match=r"\[300\] is 320,"),
    ):
        CALLS[name](*arriving_late(cuda, x, indices, p), check=True)


@every_operator
def test_calls_replay_in_a_graph(cuda, name):
    arrays = [cuda.array(values) for values in operands(1)]
    CALLS[name](*arrays, check=False)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = CALLS[name](*arrays, check=False)
    for seed in (2, 3):
        for array, values in zip(arrays, operands(seed), strict=True):
            array.copy_(cuda.array(values))
        graph.replay()
        assert_as_on_the_cpu(name, results, operands(seed))


def test_what_must_wait_refuses_capture_and_leaves_it_intact(cuda):
    x, indices, p = map(cuda.array, operands(1))
    transpose(x * 2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled = x * 2
        for name in CHECKING:
            with pytest.raises(RuntimeError, match=f"^{name}: .*cannot be captured.*check=False"):
                CALLS[name](x, indices, p, check=True)
        with pytest.raises(RuntimeError, match=r"^take: indices is a list .*pass a tensor"):
            take(x, [0, 1], check=False)
        result = transpose(doubled)
    graph.replay()
    assert torch.equal(result, x.T * 2)


@every_operator
def test_scratch_is_small_and_given_back(cuda, name):
    rows = 1_000_000 if name != "concat" else 20_000
    generator = torch.Generator("cuda").manual_seed(1)
    x = cuda.adopt(torch.ones(rows, 16, device="cuda")[:, ::2])
    p = cuda.adopt(torch.randperm(rows, device="cuda", generator=generator))
    indices = p // 1000
    inputs = {"invert_permutation": [p], "take": [x, indices], "take_backward": [x, indices]}
    limit = sum(tensor.numel() * tensor.element_size() for tensor in inputs.get(name, [x]))
    limit += 4_000_000 + (32 * len(indices) + 8 * rows if name == "take_backward" else 0)
    assert scratch_bytes(lambda: CALLS[name](x, indices, p, check=True)) <= limit


@every_operator
def test_a_new_shape_compiles_nothing(name, monkeypatch, tmp_path):
    def run(rows, columns):
        values = operands(1, rows, columns)
        arrays = [torch.from_numpy(each).cuda() for each in values]
        assert_as_on_the_cpu(name, CALLS[name](*arrays, check=True), values)

    run(320, 64)
    run(768, 256)
    # A kernel that is not loaded yet would miss this cache, and be written to it.
    monkeypatch.setenv("RIFFLEBOX_CACHE_DIR", str(tmp_path))
    for shape in [(384, 64), (448, 128), (704, 192)]:
        run(*shape)
    assert list(tmp_path.iterdir()) == []


def test_mixed_devices_are_refused(cuda):
    x, indices, _ = operands(1)
    on_gpu = cuda.array(x)
    for call, message in [
        (lambda: take(on_gpu, indices), "take: indices is on cpu, but x is on cuda:0"),
        (lambda: take(x, cuda.array(indices)), "take: indices is on cuda:0, but x is on cpu"),
        (lambda: concat([on_gpu, on_gpu.cpu()]), r"concat: arrays\[1\] is on cpu, but arrays\[0\]"),
        (lambda: transpose(on_gpu, out=on_gpu.cpu().T), "transpose: out is on cpu, but x is on"),
    ]:
        with pytest.raises(ValueError, match=f"^{message}"):
            call()
