"""The command line."""

import argparse
import re
import sys
from pathlib import Path

import rifflebox

from . import environment, report
from .devices import Cpu, Cuda, Device
from .measure import measure
from .suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Time rifflebox beside the installed peers and print a Markdown table.",
        epilog="The exit status is 1 if a result is wrong. A missed target doesn't change it.",
    )
    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="run the cases whose name matches any of these regular expressions, as in "
        "'rotated' or 'nms dense 1000$'; thousands separators may be left out",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--no-peers", action="store_true", help="time rifflebox alone")
    parser.add_argument(
        "--threads",
        type=int,
        default=rifflebox.get_num_threads(),
        metavar="N",
        help="CPU threads for rifflebox and every peer (default: %(default)s)",
    )
    parser.add_argument(
        "--budget",
        type=float,
        metavar="SECONDS",
        help="time to spend on timing each case, which slow calls exceed "
        f"(default: {Cpu.default_budget} on the CPU, {Cuda.default_budget} on CUDA)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--list", action="store_true", help="name the cases without running them")
    arguments = parser.parse_args()
    if arguments.threads < 1:
        parser.error(f"--threads is {arguments.threads}, but must be at least 1")
    if arguments.budget is not None and not 0 < arguments.budget < float("inf"):
        parser.error(f"--budget is {arguments.budget}, but must be a positive number of seconds")
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json is {arguments.json}, which is not a file in an existing folder")
    for pattern in arguments.patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            parser.error(f"{pattern!r} is not a regular expression: {error}")
    return arguments


def is_selected(name: str, patterns: list[str]) -> bool:
    spellings = (name, re.sub(r"(?<=\d),(?=\d)", "", name))
    return not patterns or any(re.search(p, text) for p in patterns for text in spellings)


def main() -> int:
    arguments = parse_arguments()
    device: Device = Cuda() if arguments.device == "cuda" else Cpu()
    cases = [
        case
        for suite in SUITES
        for case in suite(device)
        if is_selected(case.name, arguments.patterns)
    ]
    if not cases:
        sys.exit(f"No case matches {arguments.patterns}; --list names them all.")
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return 0

    with_peers = not arguments.no_peers
    peer_packages = device.peer_packages if with_peers else ()
    budget = arguments.budget or device.default_budget
    environment.set_threads(arguments.threads, peer_packages)
    facts = environment.describe(device, peer_packages, budget)

    table = report.Table(with_peers=with_peers, with_scratch=isinstance(device, Cuda))
    print(report.preamble(facts), table.head(), sep="\n\n", flush=True)
    results = []
    for case in cases:
        results.append(measure(case, device, budget, with_peers))
        print(table.row(results[-1]), flush=True)
        # Rewritten after each case, so that a run cut short keeps what it measured.
        if arguments.json:
            report.write_json(arguments.json, facts, results)
    print("\n" + report.summary(results))
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    sys.exit(main())
