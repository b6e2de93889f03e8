"""The manual: its examples run, its links lead somewhere, and its pictures are true.

Pages are found, not listed, and an example of a kind that nothing runs is a failure.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import rifflebox

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / name for name in ("README.md", "CHANGELOG.md", "examples/README.md")]
PAGES += sorted(ROOT.glob("docs/**/*.md"))
FENCE = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)
SVG = "{http://www.w3.org/2000/svg}"

RUN_KINDS = {"pycon", "python", "sh", "rust", "rust,no_run"}
DATA_KINDS = {"csv", "json", "text", "toml"}
OPTIONAL_IMPORT = re.compile(r"^>>> import (cv2|jax|onnxscript)\b", re.MULTILINE)

# What the shell examples may start with, beside the commands that are run here.
CHECKED_ELSEWHERE = (
    *("pip install ", "maturin ", "cargo install ", "cargo add "),  # By test-packages.sh.
    *("scripts/", "cargo test", "cargo doc", "cargo run --example "),  # By test.sh.
    *("python -m bench.chart ", "python -m bench.tables"),  # Below.
)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


def blocks_of(page, *kinds):
    return [code for _, kind, code in FENCE.findall(text_of(page)) if kind in kinds]


def each_page(*kinds):
    """Runs a test on every page, or on those with examples of these kinds."""
    pages = [page for page in PAGES if not kinds or blocks_of(page, *kinds)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=name_of)


@each_page()
def test_every_example_is_of_a_known_kind(page):
    assert {kind for _, kind, _ in FENCE.findall(text_of(page))} <= RUN_KINDS | DATA_KINDS
    assert not re.search(r"```|~~~|^ *>>>", prose_of(page), re.MULTILINE)
    assert all(code.lstrip().startswith(">>> ") for code in blocks_of(page, "pycon"))


@each_page("pycon")
def test_python_sessions(page, run_python, tmp_path):
    """A page is one session in a new interpreter, as far as its imports are installed."""
    text = text_of(page)
    imports = OPTIONAL_IMPORT.finditer(text)
    missing = next((found for found in imports if not importlib.util.find_spec(found[1])), None)
    runnable = tmp_path / page.name
    runnable.write_text(text[: missing.start()] if missing else text, encoding="utf-8")
    report = run_python(f"""
        import doctest
        options = {{"encoding": "utf-8", "optionflags": doctest.ELLIPSIS}}
        doctest.testfile({str(runnable)!r}, module_relative=False, **options)
    """)
    assert not report, report
    if missing:
        pytest.skip(f"the rest of {name_of(page)} needs {missing[1]}")


@each_page("python")
def test_python_programs(page, run_python):
    for code in blocks_of(page, "python"):
        assert run_python(f"{code}\nprint('done')").endswith("done")


@each_page("rust", "rust,no_run")
def test_rust_examples_are_doctests(page):
    library = text_of(ROOT / "crates/rifflebox/src/lib.rs")
    assert f'#[doc = include_str!("../{name_of(page)}")]' in library


@pytest.fixture
def shell(tmp_path, program):
    """Runs a line among the files that examples name."""
    for folder in ("examples", "bench", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "README.md", tmp_path)
    result = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10], "score": 0.9}
    (tmp_path / "results.json").write_text(json.dumps([result, result]))
    (tmp_path / "det.txt").write_text("1,-1,300.5,120,60,170,0.98,-1,-1,-1\n")
    (tmp_path / "tiles").mkdir()
    (tmp_path / "tiles/Task1_plane.txt").write_text("P0001__1__0___824 0.9 0 0 9 0 9 9 0 9\n")
    np.save(tmp_path / "head.npy", np.ones((1, 6, 20), np.float32))

    def run(line):
        functions = 'rifflebox() { "$PROGRAM" "$@"; }; python() { "$PYTHON" "$@"; }'
        command = ["bash", "-e", "-o", "pipefail", "-c", f"{functions}; {line}"]
        variables = os.environ | {"PROGRAM": str(program), "PYTHON": sys.executable}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


@each_page("sh")
def test_shell_examples(page, shell):
    """The benchmark times nothing here, and the CPU stands in for a GPU."""
    script = "".join(blocks_of(page, "sh")).replace("\\\n", " ")
    for line in map(str.strip, script.splitlines()):
        if not line or line.startswith(("#", *CHECKED_ELSEWHERE)):
            continue
        line = re.sub(r"^cargo run (--release )?-- ", "rifflebox ", line)
        line = re.sub(r"^python -m bench(?!\S)", r"\g<0> --list", line)
        line = re.sub(r"^python -m bench\.first_calls", r"\g<0> --help", line)
        line = re.sub(r"--device cuda\S*", "--device cpu", line)
        assert line.startswith(("rifflebox ", "python ")), f"nothing checks `{line}`"
        done = shell(line)
        assert done.returncode == 0, f"{line}\n{done.stderr}"


def links_of(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@each_page()
def test_links(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert target.is_relative_to(ROOT)
        assert not anchor or anchor in anchors_of(target)


def test_every_page_and_picture_is_linked():
    assert set(ROOT.glob("docs/**/*.md")) <= {target for target, _ in links_of(PAGES[0])}
    linked = {target for page in PAGES for target, _ in links_of(page)}
    assert set(ROOT.glob("docs/**/*.svg")) <= linked


def test_the_architecture_names_sources_that_exist():
    folders = [ROOT / name for name in ("bench", "crates", "docs", "python", "scripts")]
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    prose = prose_of(ROOT / "docs/architecture.md")
    names = re.findall(r"`([\w/-]+(?:/|\.(?:rs|cuh?|pyi?|sh|txt)))`", prose)
    assert names
    patterns = [name.replace("NAME", "topk") for name in names]
    assert [each for each in patterns if not any(path.match(each) for path in paths)] == []


@pytest.mark.parametrize("angle", ["ccw_degrees", "cw_degrees", "cw_radians", "ccw_radians"])
def test_the_picture_of_angles(angle):
    panel = ElementTree.parse(ROOT / "docs/angles.svg").find(f"{SVG}g[@id='{angle}']")
    title, _, stated_angle, stated_corner = (text.text for text in panel.iter(f"{SVG}text"))
    points = panel.find(f".//{SVG}polygon").get("points").split()
    assert title == angle
    assert stated_corner.strip("()").replace(" ", "") in points

    box = [[100, 50, 40, 10, float(stated_angle.removeprefix("angle = "))]]
    corners = np.array([point.split(",") for point in points], float)
    for scale, covered in [(0.99, 1), (1.01, 0)]:
        spots = [[*((corner - (100, 50)) * scale + (100, 50)), 0.01, 0.01, 0] for corner in corners]
        overlaps = rifflebox.box_iou(box, spots, angle=angle, overlap="ios")
        np.testing.assert_allclose(overlaps, [[covered] * 4], atol=1e-6)


def run_module(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def test_the_tables_show_the_committed_results():
    done = run_module("bench.tables", "--check")
    assert done.returncode == 0, done.stderr
    results = [json.loads(path.read_bytes()) for path in ROOT.glob("bench/results/*.json")]
    assert len({each["environment"]["Commit"] for each in results}) == 1


def test_the_chart_draws_cases_that_the_benchmark_has(run_python):
    pytest.importorskip("matplotlib")
    code = "from bench.chart import HEADLINES; print(*HEADLINES, sep='\\n')"
    names = run_python(f"import sys; sys.path.append({str(ROOT)!r}); {code}").splitlines()
    assert names
    assert set(names) <= set(run_module("bench", "--list").stdout.splitlines())


def test_the_chart_shows_what_the_benchmark_wrote(tmp_path):
    pytest.importorskip("matplotlib")
    results, chart = tmp_path / "cpu.json", tmp_path / "chart.svg"
    ran = run_module("bench", "nms dense 1000$", "--no-peers", "--budget=0.01", "--json", results)
    assert ran.returncode == 0, ran.stderr
    document = json.loads(results.read_text())
    document["environment"]["GPU"] = "<b>$1 & $2</b>"
    (case,) = document["cases"]
    case["ours"]["seconds"] = 999.9e-6
    peers = {"slow": 9.0, "torch": 0.0123, "fast": 2.5e-3, "left out": None}
    case["peers"] = [{"name": name, "seconds": seconds} for name, seconds in peers.items()]
    results.write_text(json.dumps(document))

    assert "no time for 'nms faces_11137'" in run_module("bench.chart", results, chart).stderr
    drawn = chart.read_bytes()
    texts = [text.text for text in ElementTree.fromstring(drawn).iter(f"{SVG}text")]
    assert "<b>$1 & $2</b>" in texts
    times = [text for text in texts if text[0].isdigit()]
    assert times == ["1 ms: rifflebox", "2.5 ms: fast", "12.3 ms: torch"]

    case["failed"] = True
    results.write_text(json.dumps(document))
    for source, target, message in [
        (results, chart, "failed its check"),
        (chart, chart, "is not what `python -m bench --json` writes"),
        (chart, results, "is not the name of an .svg file"),
    ]:
        assert message in run_module("bench.chart", source, target).stderr
    assert chart.read_bytes() == drawn
