"""PyTorch's worker processes and its distributed training.

Each runs in a new interpreter, as other libraries in this one may not survive a fork.
"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from workload import Model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, /proc and lo")

LOADER = """
    import contextlib, time
    from pathlib import Path
    import torch
    import rifflebox
    from workload import every_operator, operands

    def has_pool():
        # A thread names itself once it runs, which no call waits for. Others may end meanwhile.
        for _ in range(1000):
            for task in Path("/proc/self/task").iterdir():
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    if (task / "comm").read_text().startswith("rifflebox-"):
                        return True
            # On a crowded machine, calls keep to one thread until they have done enough work.
            rifflebox.transpose(torch.ones(2048, 2048))
            time.sleep(0.01)
        return False

    class Results(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, seed):
            results = every_operator(*map(torch.from_numpy, operands(seed, rows=2048)))
            return [hash(result.numpy().tobytes()) for result in results], results[-2], has_pool()

    rifflebox.set_num_threads(3)
    torch.set_num_threads(1)
    expected = [Results()[seed] for seed in range(4)]
    assert has_pool()
    loader = torch.utils.data.DataLoader(
        Results(), batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    # Each epoch forks anew, from a parent that has used its pool meanwhile.
    for epoch in range(2):
        for (hashes, kept, had_pool), wanted in zip(loader, expected, strict=True):
            assert hashes == wanted[0]
            assert torch.equal(kept, wanted[1])
            assert had_pool
        assert Results()[0][0] == expected[0][0]
    print("same")
"""

RANK = """
    import datetime, gc, os, weakref
    from pathlib import Path
    import torch
    # If imported once there is a group, it would keep that as a default argument for good.
    import torch.distributed.nn
    from torch import distributed
    from workload import Model

    rank, folder = int(os.environ["RANK"]), Path(os.environ["FOLDER"])
    store = distributed.FileStore(str(folder / "store"), 2)
    timeout = datetime.timedelta(seconds=120)
    distributed.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timeout)
    model = torch.nn.parallel.DistributedDataParallel(Model())
    steps = []
    for batch in torch.load(folder / "batches.pt"):
        model.zero_grad()
        model(batch.chunk(2)[rank]).backward()
        steps.append([parameter.grad.clone() for parameter in model.parameters()])
    torch.save(steps, folder / f"gradients{rank}.pt")
    distributed.barrier()

    # Gloo's threads last as long as the group, and abort if they need the GIL while Python exits.
    group = weakref.ref(distributed.group.WORLD)
    del model
    gc.collect()
    distributed.destroy_process_group()
    assert group() is None
"""


def test_forked_data_loader_workers_start_their_own_pool(run_python):
    assert run_python(LOADER) == "same"


def test_distributed_gradients_match_one_process(run_python, tmp_path):
    # DistributedDataParallel rebuilds its buckets after the first step.
    batches = torch.randint(20, (3, 16, 12), generator=torch.Generator().manual_seed(0))
    torch.save(batches, tmp_path / "batches.pt")
    variables = {"FOLDER": tmp_path, "GLOO_SOCKET_IFNAME": "lo"}
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rank: run_python(RANK, RANK=rank, **variables), range(2)))
    first, second = (torch.load(tmp_path / f"gradients{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)

    model = Model()
    for batch, found in zip(batches, first, strict=True):
        whole, half = (
            torch.autograd.grad(model(x), model.parameters()) for x in (batch, batch[:8])
        )
        torch.testing.assert_close(found, whole, rtol=0, atol=1e-14)
        # Without the other process, each would be wrong.
        assert not any(map(torch.allclose, found, half))


TEAM = """
    import os, signal
    import numpy as np, torch

    torch.set_num_threads(3)
    x = np.random.default_rng(0).random((2048, 2048), np.float32)
    torch.from_numpy(x).exp()

    def new_threads(count=3):
        import rifflebox

        rifflebox.set_num_threads(count)
        before = set(os.listdir("/proc/self/task"))
        assert (rifflebox.transpose(x) == x.T).all()
        return len(set(os.listdir("/proc/self/task")) - before)

    def in_a_child():
        if os.fork() == 0:
            signal.alarm(120)  # Ends a child that hangs.
            os._exit(new_threads())
        return os.waitstatus_to_exitcode(os.wait()[1])
"""


needs_openmp = pytest.mark.skipif(
    sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "omp_pause_resource_all"),
    reason="needs a PyTorch with OpenMP 5",
)


@needs_openmp
@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ("in_a_child(), new_threads(), new_threads(2), in_a_child()", "2 0 0 2"),
        ("new_threads(7)", "6"),
    ],
    ids=["in the parent alone", "unless it is too small"],
)
def test_pytorchs_team_is_borrowed(run_python, calls, expected):
    """The first child imports rifflebox only after the fork."""
    assert run_python(f"{TEAM}\n    print({calls})") == expected


@needs_openmp
def test_pytorch_works_in_a_child_after_we_have_started_its_team(run_python):
    code = """
        import os, signal
        import numpy as np, torch, rifflebox

        x = np.zeros(1 << 22, np.float32)
        rifflebox.maximum(x, x)
        if os.fork() == 0:
            signal.alarm(120)  # Ends a child that hangs.
            os._exit(int(torch.from_numpy(x).exp().min()))
        print(os.waitstatus_to_exitcode(os.wait()[1]), rifflebox.maximum(x, 2).min())
    """
    assert run_python(code, OMP_NUM_THREADS=2, RIFFLEBOX_NUM_THREADS=2) == "1 2.0"


@needs_openmp
@pytest.mark.parametrize(("theirs", "convert"), [(3, "np.asarray"), (1, "torch.from_numpy")])
def test_a_servers_threads_start_no_team_each(run_python, theirs, convert):
    code = f"""
        import os, threading
        import numpy as np, torch, rifflebox

        torch.set_num_threads({theirs})
        x, turn = {convert}(np.zeros(1 << 22, np.float32)), threading.Barrier(5)

        def serve():
            turn.wait(), turn.wait(), rifflebox.maximum(x, x), turn.wait(), turn.wait()

        for _ in range(4):
            threading.Thread(target=serve).start()
        turn.wait()
        before = len(os.listdir("/proc/self/task"))
        turn.wait(), turn.wait()
        print(len(os.listdir("/proc/self/task")) - before)
        turn.wait()
    """
    assert run_python(code, OMP_NUM_THREADS=3, RIFFLEBOX_NUM_THREADS=3) == "2"
