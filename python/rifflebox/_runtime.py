"""Settings of the process, and what the machine offers."""

from typing import Any

from rifflebox import _native


def get_num_threads() -> int:
    """Return the number of threads that a CPU operator may use.

    Until `set_num_threads` is called, it is the environment variable ``RIFFLEBOX_NUM_THREADS``,
    or else the number of cores available.
    """
    return _native.get_num_threads()


def set_num_threads(count: int) -> None:
    """Let CPU operators use `count` threads, from 1 to 1,024, in the whole process.

    Results do not depend on it. If PyTorch has at least half as many, its own threads do the work.
    """
    _native.set_num_threads(count)


def info() -> dict[str, Any]:
    """Describe what operators run on here.

    This starts the CUDA driver if there is one, after which a forked child cannot use a GPU.

    Returns:
        A dict with these keys:

        - ``simd``: the instruction set in use, such as ``"avx2"`` or ``"neon"``.
        - ``threads``: as `get_num_threads`.
        - ``gpus``: the ``name``, ``compute_capability`` and ``memory_bytes`` of each GPU.
        - ``nvrtc``: the ``version`` and ``path`` of the compiler of the GPU kernels, or None.
        - ``cuda_problems``: what GPU calls lack and how to get it, as a list of messages.
    """
    return _native.info()
