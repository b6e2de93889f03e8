"""Results as Markdown and as JSON."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from .measure import Outcome, Result


def preamble(facts: dict[str, str]) -> str:
    return "\n".join(f"- **{name}:** {value}" for name, value in facts.items())


class Table:
    """A Markdown table whose rows can be printed as they come."""

    def __init__(self, with_peers: bool, with_scratch: bool) -> None:
        self._columns: dict[str, Callable[[Result], str]] = {
            "Case": lambda result: result.name,
            "Result size": lambda result: " x ".join(f"{n:,}" for n in result.shape or ()),
            "rifflebox": lambda result: _time(result.ours),
            "Ratio": _ratio,
            "Target": lambda result: str(result.target),
            "Met": lambda result: {True: "yes", False: "**no**", None: ""}[result.met],
        }
        if with_scratch:
            self._columns["Scratch, bytes a box"] = _scratch
        if with_peers:
            self._columns["Peers, fastest first"] = _peer_times
        self._columns["Agreement"] = _agreement

    def head(self) -> str:
        return _line(self._columns) + "\n" + _line("---" for _ in self._columns)

    def row(self, result: Result) -> str:
        return _line(cell(result) for cell in self._columns.values())


def summary(results: list[Result]) -> str:
    verdicts = [result.met for result in results]
    met, missed, not_judged = (verdicts.count(verdict) for verdict in (True, False, None))
    lines = [
        "Ratio is the fastest peer's time over ours; in growth cases, ours over our baseline's.",
        f"Targets: {met} met, {missed} missed, {not_judged} not judged.",
    ]
    reasons = dict.fromkeys(result.unavailable for result in results if result.unavailable)
    lines += [f"Not run: {reason}." for reason in reasons]
    lines += [
        f"Error from {contender.name} on {result.name}: {contender.error}"
        for result in results
        for contender in result.contenders
        if contender.error
    ]
    if failed := [result.name for result in results if result.failed]:
        lines.append(f"**FAILED:** {'; '.join(failed)}.")
    return "\n".join(f"- {line}" for line in lines)


def write_json(path: Path, facts: dict[str, str], results: list[Result]) -> None:
    cases = [
        asdict(result)
        | {
            "target": str(result.target),
            "speedup": result.times.speedup if result.times else None,
            "growth": result.times.growth if result.times else None,
            "met": result.met,
            "failed": result.failed,
        }
        for result in results
    ]
    path.write_text(json.dumps({"environment": facts, "cases": cases}, indent=2) + "\n")


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def _duration(seconds: float) -> str:
    if seconds < 100e-6:
        return f"{seconds * 1e6:.1f} µs"
    if seconds < 10e-3:
        return f"{seconds * 1e6:,.0f} µs"
    return f"{seconds * 1e3:,.1f} ms"


def _time(outcome: Outcome) -> str:
    if outcome.seconds is None:
        return "error" if outcome.error else "not run"
    return _duration(outcome.seconds)


def _ratio(result: Result) -> str:
    times = result.times
    if times and times.baseline:
        return f"{times.growth:.2f}x of {_duration(times.baseline)}"
    return f"{times.speedup:,.2f}x" if times and times.speedup else ""


def _scratch(result: Result) -> str:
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
    if result.shape is None:
        return ""
    return "; ".join(differences) or ("ok" if verdicts else "unchecked")
