"""Rewrites the manual's tables from the results in `bench/results`: `python -m bench.tables`.

A table stands between two comments. The first names the results, and has a pattern on each line for
the cases to show.
"""

import argparse
import json
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from .report import duration, table_line

RESULTS = Path(__file__).with_name("results")
PAGES = [Path(__file__).parents[1] / name for name in ("README.md", "docs/performance.md")]
TABLE = re.compile(r"(<!-- results: (.*)\n((?:.*\n)*?)-->\n)(?:.*\n)*?(<!-- end -->)")

# The results' files, and their columns' titles.
MACHINES = {"gpu": "H100", "small-cpu": "2 cores", "large-cpu": "16 cores"}
FACTS = ("GPU", "CPU", "rifflebox", "Commit", "Python", "Peers")


def patterns_for(machine: str) -> list[str]:
    """Those of all the cases that the manual shows for a machine."""
    tables = [table for page in PAGES for table in TABLE.finditer(page.read_text("utf-8"))]
    return [
        line for table in tables if machine in table[2].split() for line in table[3].splitlines()
    ]


@cache
def _read(machine: str) -> Any:
    return json.loads((RESULTS / f"{machine}.json").read_bytes())


def _cells(case: Any) -> list[str]:
    """Our time, and what it is to be compared with."""
    if case is None or not case["ours"]["seconds"]:
        return ["", ""]
    if case["failed"]:
        sys.exit(f"{case['name']!r} failed its check")
    timed = [(peer["seconds"], peer["name"]) for peer in case["peers"] if peer["seconds"]]
    others = sorted(timed)[:1]
    for key, name in [("baseline", case["baseline_name"]), ("copy", "copy")]:
        if name and case[key] and case[key]["seconds"]:
            others.append((case[key]["seconds"], name))
    beside = "; ".join(f"{name} {duration(seconds)}" for seconds, name in others)
    return [f"**{duration(case['ours']['seconds'])}**", beside]


def _cases(machines: list[str], patterns: list[str]) -> list[list[str]]:
    by_machine = [{case["name"]: case for case in _read(each)["cases"]} for each in machines]
    names = list(dict.fromkeys(name for cases in by_machine for name in cases))
    rows = [["Case", *(title for each in machines for title in (MACHINES[each], "Beside"))]]
    for pattern in patterns:
        if not (matching := [name for name in names if re.search(pattern, name)]):
            sys.exit(f"No result of {machines} matches {pattern!r}")
        for name in matching:
            title = name.removeprefix("job: ").replace(" common:", "")
            rows.append(
                [title, *(cell for cases in by_machine for cell in _cells(cases.get(name)))]
            )
    return rows


def _machines(machines: list[str]) -> list[list[str]]:
    facts = [_read(each)["environment"] for each in machines]
    rows = [[name, *(each.get(name, "") for each in facts)] for name in FACTS]
    return [["", *(MACHINES[each] for each in machines)], *rows]


def rewritten(text: str) -> str:
    """A table without patterns describes the machines."""

    def table(found: re.Match[str]) -> str:
        machines, patterns = found[2].split(), found[3].splitlines()
        head, *rows = _cases(machines, patterns) if patterns else _machines(machines)
        lines = map(table_line, [head, ["---"] * len(head), *rows])
        return "\n".join([found[1], *lines, "", found[4]])

    return TABLE.sub(table, text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.tables", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a table is out of date")
    check = parser.parse_args().check
    for page in PAGES:
        text = page.read_text("utf-8")
        if (current := rewritten(text)) != text:
            if check:
                sys.exit(f"{page.name} is out of date: run `python -m bench.tables`")
            page.write_text(current, "utf-8")


if __name__ == "__main__":
    main()
