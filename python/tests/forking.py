"""Processes that have imported PyTorch and its compiler, but not rifflebox.

Those imports take a new interpreter five seconds, so one makes them and the others are its forks.
"""

import multiprocessing
import os
import runpy
import sys

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch", "torch._dynamo", "torch._export.serde.serialize"])


def run_script(script):
    """Return the exit code. Its output goes to files beside it, named `.out` and `.err`."""
    process = CONTEXT.Process(target=_run, args=[script], daemon=True)
    process.start()
    process.join(timeout=300)
    return process.exitcode


def _run(script):
    for descriptor, suffix in [(1, ".out"), (2, ".err")]:
        with script.with_suffix(suffix).open("w") as file:
            os.dup2(file.fileno(), descriptor)
    assert "rifflebox" not in sys.modules
    runpy.run_path(str(script), run_name="__main__")
