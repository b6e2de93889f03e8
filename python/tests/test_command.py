"""The command line as the package holds it. What it does with files is tested in its own crate."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

COMMAND = [sys.executable, "-m", "rifflebox"]
FACES = Path(__file__).resolve().parents[2] / "examples/faces.csv"

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.mark.parametrize(
    ("words", "status"),
    [(["nms", FACES], 0), (["nms", "--help"], 0), (["nms", "é\udcff.csv"], 1), (["--iou"], 2)],
)
def test_it_is_the_same_program(program, words, status):
    ours, binary = (
        subprocess.run([*start, *words], capture_output=True) for start in (COMMAND, [program])
    )
    assert (ours.returncode, ours.stdout, ours.stderr) == (status, binary.stdout, binary.stderr)


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        done = subprocess.run([*COMMAND, "nms", FACES], stdout=closed, stderr=PIPE, text=True)
    assert done.returncode == 0
    assert done.stderr.startswith("kept 2494 of 11137")


@needs_linux
@pytest.mark.parametrize("step", ["reading", "writing"])
def test_ctrl_c_ends_it_at_once_and_leaves_nothing(tmp_path, step):
    def allow_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [*COMMAND, "nms", "-", "--plot", tmp_path / "plot.svg"]
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    with subprocess.Popen(command, **pipes, preexec_fn=allow_ctrl_c) as child:
        # More than a pipe holds, so it has started to read, and will not finish writing.
        child.stdin.write(b"x1,y1,x2,y2,score,note\n0,0,9,9,1," + b"long" * 2**19)
        if step == "writing":
            child.stdin.close()
            child.stdout.read(1)
            assert list(tmp_path.iterdir())
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == -signal.SIGINT
        assert child.stderr.read() == b""
    assert not list(tmp_path.iterdir())


@needs_linux
def test_a_memory_cap_is_an_error(tmp_path):
    (tmp_path / "many.csv").write_text("x1,y1,x2,y2,score\n" + "0,0,9,9,1\n" * 2_000_000)
    code = """if True:
        import resource, sys
        from rifflebox.__main__ import main

        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 50_000_000,) * 2)
        sys.exit(main())
    """
    command = [sys.executable, "-c", code, "nms", tmp_path / "many.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: out of memory")


def test_it_runs_without_numpy_and_an_operator_says_that_it_needs_it(run_python):
    """NumPy's import hangs under a tight memory cap."""
    code = f"""if True:
        import os, sys
        sys.modules["numpy"] = None
        import rifflebox.__main__

        sys.argv[1:] = ["nms", {str(FACES)!r}, "-o", os.devnull]
        print(rifflebox.__main__.main())
        try:
            rifflebox.nms([[0, 0, 1, 1]], [1])
        except ImportError as error:
            print(error.name)
    """
    assert run_python(code).split() == ["0", "numpy"]


def test_nvrtc_is_found_where_pip_puts_it():
    libraries = [Path(folder, "nvidia/cu13/lib/libnvrtc.so.13") for folder in sys.path]
    if not any(library.is_file() for library in libraries):
        pytest.skip("needs the cuda extra")
    variables = {name: value for name, value in os.environ.items() if name != "RIFFLEBOX_NVRTC"}
    printed = subprocess.check_output([*COMMAND, "info"], env=variables, text=True)
    assert any(str(library) in printed for library in libraries)
