"""Ways to watch a call on a GPU."""

import gc

import torch


def arriving_late(cuda, *values):
    """Return zeros that become `values` once the current stream has been busy for a while."""
    sources = [cuda.array(each) for each in values]
    targets = [cuda.adopt(torch.zeros_like(source)) for source in sources]
    torch.cuda.synchronize()
    torch.cuda._sleep(100_000_000)
    return [target.copy_(source) for target, source in zip(targets, sources, strict=True)]


def scratch_bytes(call):
    """The most that `call` holds beside the tensors that it returns. It must keep nothing else."""

    def requested(statistic):
        return torch.cuda.memory_stats()[f"requested_bytes.all.{statistic}"]

    # A collection could free the tensors of earlier tests.
    gc.disable()
    try:
        torch.cuda.reset_peak_memory_stats()
        before = requested("current")
        results = call()
        result_bytes = sum(result.untyped_storage().nbytes() for result in results)
        assert requested("current") - before == result_bytes
        return requested("peak") - before - result_bytes
    finally:
        gc.enable()
