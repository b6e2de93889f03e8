"""Results as Markdown and as JSON."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from .devices import Cuda, Device
from .groups import GroupResult, judge_groups
from .measure import Outcome, Result
from .targets import Both

VERDICTS = {True: "yes", False: "**no**", None: ""}


def preamble(facts: dict[str, str]) -> str:
    return "\n".join(f"- **{name}:** {value}" for name, value in facts.items())


class Table:
    """A Markdown table whose rows can be printed as they come."""

    def __init__(self, for_tensors: bool, with_peers: bool, device: Device) -> None:
        on_gpu = isinstance(device, Cuda)
        columns: list[tuple[str, Callable[[Result], str], bool]] = [
            ("Case", lambda result: result.name, True),
            ("Result size", _size, not for_tensors),
            ("rifflebox", lambda result: _time(result.ours), True),
            (device.other_form.capitalize(), lambda result: _time(result.other_form), for_tensors),
            ("Copy", lambda result: _time(result.copy), for_tensors),
            ("Share of copy", _share_of_copy, for_tensors),
            ("Ratio", _ratio, True),
            ("Target", lambda result: str(result.target or ""), True),
            ("Met", _met, True),
            ("Scratch, bytes a box", _scratch_per_box, on_gpu and not for_tensors),
            ("Scratch, MB", _scratch_megabytes, for_tensors),
            ("Peers, fastest first", _peer_times, with_peers),
            ("Agreement", _agreement, True),
        ]
        self._columns = {title: cell for title, cell, shown in columns if shown}

    def head(self) -> str:
        return table_line(self._columns) + "\n" + table_line("---" for _ in self._columns)

    def row(self, result: Result) -> str:
        return table_line(cell(result) for cell in self._columns.values())


def summary(results: list[Result]) -> str:
    groups = judge_groups(results)
    verdicts = [result.met for result in results if result.target or result.scratch_over_limit]
    verdicts += [judged.met for judged in groups if judged.group.target]
    met, missed, not_judged = (verdicts.count(verdict) for verdict in (True, False, None))
    lines = [
        "Ratio is the fastest peer's time over ours; '2x of T' is ours over our baseline's T.",
        *map(_group_line, groups),
        f"Targets: {met} met, {missed} missed, {not_judged} not judged.",
    ]
    reasons = dict.fromkeys(result.unavailable for result in results if result.unavailable)
    lines += [f"Not run: {reason}." for reason in reasons]
    if erring := {c.name: None for result in results for c in result.contenders if c.error}:
        lines.append(f"The table shows errors from: {', '.join(erring)}.")
    if failed := [result.name for result in results if result.failed]:
        lines.append(f"**FAILED:** {'; '.join(failed)}.")
    return "\n".join(f"- {line}" for line in lines)


def write_json(path: Path, facts: dict[str, str], results: list[Result]) -> None:
    cases = [
        asdict(result)
        | {
            "target": result.target and str(result.target),
            "baseline_name": getattr(result.target, "baseline_name", None),
            "group": result.group and result.group.name,
            "speedup": result.times.speedup if result.times else None,
            "growth": result.times.growth if result.times else None,
            "share_of_copy": result.times.share_of_copy if result.times else None,
            "met": result.met,
            "failed": result.failed,
        }
        for result in results
    ]
    groups = [
        asdict(judged)
        | {"group": judged.group.name, "target": judged.group.target and str(judged.group.target)}
        for judged in judge_groups(results)
    ]
    document = {"environment": facts, "cases": cases, "groups": groups}
    path.write_text(json.dumps(document, indent=2) + "\n")


def _group_line(judged: GroupResult) -> str:
    group = judged.group
    shares = [f"{name} {spread}" for name, spread in judged.shares_of_copy.items()]
    line = (
        f"Geometric mean (5th percentile, worst) over {judged.count} of the {group.size} "
        f"{group.name}. Share of copy: {', '.join(shares) or 'none'}."
    )
    if judged.speedup:
        line += f" Ratio: {judged.speedup}."
    if group.target:
        line += f" Target {group.target}, met: {VERDICTS[judged.met] or 'not judged'}."
    return line


def table_line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def duration(seconds: float) -> str:
    if seconds < 100e-6:
        return f"{seconds * 1e6:.1f} µs"
    if seconds < 10e-3:
        return f"{seconds * 1e6:,.0f} µs"
    return f"{seconds * 1e3:,.1f} ms"


def _size(result: Result) -> str:
    return " x ".join(f"{n:,}" for n in result.shape or ())


def _time(outcome: Outcome | None) -> str:
    if outcome is None:
        return ""
    if outcome.seconds is None:
        return "error" if outcome.error else "not run"
    return duration(outcome.seconds)


def _ratio(result: Result) -> str:
    times = result.times
    parts = []
    if times and times.speedup:
        parts.append(f"{times.speedup:,.2f}x")
    if times and times.baseline:
        parts.append(f"{times.growth:.2f}x of {duration(times.baseline)}")
    return "; ".join(parts)


def _share_of_copy(result: Result) -> str:
    return f"{result.times.share_of_copy:.2f}" if result.times and result.times.copy else ""


def _met(result: Result) -> str:
    target, times = result.target, result.times
    if result.met is None and isinstance(target, Both) and times and target.first.met(times):
        return f"yes for {target.first}"
    return VERDICTS[result.met]


def _scratch_megabytes(result: Result) -> str:
    if result.scratch_bytes is None:
        return ""
    return f"{result.scratch_bytes / 1e6:,.1f}" + " **over the limit**" * result.scratch_over_limit


def _scratch_per_box(result: Result) -> str:
    if result.scratch_per_item is None:
        return ""
    return f"{result.scratch_per_item:,.0f}" + " **over the limit**" * result.scratch_over_limit


def _peer_times(result: Result) -> str:
    entered = [peer for peer in result.peers if not peer.too_large]
    entered.sort(key=lambda peer: peer.seconds or float("inf"))
    parts = [f"{peer.name} {_time(peer)}" for peer in entered]
    if left_out := [peer.name for peer in result.peers if peer.too_large]:
        parts.append(f"left out at this size: {', '.join(left_out)}")
    return "; ".join(parts)


def _agreement(result: Result) -> str:
    verdicts = {c.name: c.agreement for c in result.contenders if c.agreement}
    differences = [
        f"{'' if verdict.acceptable else '**FAILED** '}{name}: {verdict.difference}"
        for name, verdict in verdicts.items()
        if verdict.difference
    ]
    errors = [f"{c.name}: {c.error}".replace("|", "/") for c in result.contenders if c.error]
    if result.unavailable:
        return ""
    return "; ".join(differences + errors) or ("ok" if verdicts else "unchecked")
