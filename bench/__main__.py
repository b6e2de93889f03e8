"""The command line."""

import argparse
import itertools
import re
import sys
from functools import partial
from pathlib import Path

import rifflebox

from . import environment, report, tables
from .case import Case
from .devices import Cpu, Cuda, Device
from .measure import measure
from .suites import SUITES, survey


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
        "'rotated', 'nms dense 1000$' or 'transpose (common|published)'; "
        "thousands separators may be left out",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument(
        "--peers",
        type=parse_libraries,
        default=list(environment.PEER_PACKAGES),
        metavar="NAME,...",
        help=f"time only these peers, out of {', '.join(environment.PEER_PACKAGES)}; "
        "torch.compile and JAX compile anew for each case, which takes seconds",
    )
    peers.add_argument(
        "--no-peers",
        action="store_const",
        const=[],
        dest="peers",
        help="time rifflebox alone, with the plain copy where a case has one",
    )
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
    parser.add_argument(
        "--random",
        type=int,
        metavar="N",
        help="instead of the listed cases, time N seeded random ones of each tensor operator",
    )
    parser.add_argument(
        "--manual",
        choices=tables.MACHINES,
        help="run the cases that the manual shows for this machine, on its device, into its file "
        "in bench/results unless --json names another",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument(
        "--commit", help="what the package was built from, for the record (default: the checkout's)"
    )
    parser.add_argument("--list", action="store_true", help="name the cases without running them")
    arguments = parser.parse_args()
    if arguments.manual:
        arguments.patterns = tables.patterns_for(arguments.manual)
        arguments.device = "cuda" if arguments.manual == "gpu" else "cpu"
        arguments.json = arguments.json or tables.RESULTS / f"{arguments.manual}.json"
    if arguments.threads < 1:
        parser.error(f"--threads is {arguments.threads}, but must be at least 1")
    if arguments.random is not None and arguments.random < 1:
        parser.error(f"--random is {arguments.random}, but must be at least 1")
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


def parse_libraries(names: str) -> list[str]:
    known = {name.lower(): name for name in environment.PEER_PACKAGES}
    try:
        return [known[name.strip().lower()] for name in names.split(",")]
    except KeyError as error:
        raise argparse.ArgumentTypeError(
            f"{error} is not one of {', '.join(known.values())}"
        ) from None


def is_selected(name: str, patterns: list[str]) -> bool:
    spellings = (name, re.sub(r"(?<=\d),(?=\d)", "", name))
    return not patterns or any(re.search(p, text) for p in patterns for text in spellings)


def set_up(
    arguments: argparse.Namespace, device: Device, cases: list[Case], budget: float
) -> dict[str, str]:
    """Imports the packages that the cases need, and returns the facts of the run."""
    batches = [case.batch for case in cases if case.is_batched]
    wanted = {package for name in arguments.peers for package in environment.PEER_PACKAGES[name]}
    if batches:
        wanted.add("torch")  # For the copy.
    else:
        wanted.discard("jax")
    packages = [package for package in device.peer_packages if package in wanted]
    environment.set_threads(arguments.threads, packages)
    facts = environment.describe(device, packages, budget)
    facts["Commit"] = arguments.commit or environment.commit()
    if arguments.peers and set(arguments.peers) != set(environment.PEER_PACKAGES):
        facts["Peers chosen"] = ", ".join(arguments.peers)
    if batches:
        facts["Tensor operators"] = environment.describe_batches(device, batches)
    return facts


def main() -> int:
    arguments = parse_arguments()
    device: Device = Cuda() if arguments.device == "cuda" else Cpu()
    suites = [partial(survey.cases, count=arguments.random)] if arguments.random else SUITES
    every_case = (case for suite in suites for case in suite(device))
    cases = [case for case in every_case if is_selected(case.name, arguments.patterns)]
    if not cases:
        sys.exit(f"No case matches {arguments.patterns}; --list names them all.")
    if arguments.list:
        print("\n".join(case.name for case in cases))
        return 0

    budget = arguments.budget or device.default_budget
    facts = set_up(arguments, device, cases, budget)
    print(report.preamble(facts))
    results = []
    try:
        for batched, rows in itertools.groupby(cases, lambda case: case.is_batched):
            table = report.Table(batched, bool(arguments.peers), device)
            print("\n" + table.head(), flush=True)
            for case in rows:
                results.append(measure(case, device, budget, arguments.peers))
                print(table.row(results[-1]), flush=True)
    finally:
        # An interrupted run keeps what it measured.
        if arguments.json:
            report.write_json(arguments.json, facts, results)
    print("\n" + report.summary(results))
    return int(any(result.failed for result in results))


if __name__ == "__main__":
    sys.exit(main())
