"""Withholds the estimates that rest on a failed check, and picks each headline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import TypeVar

from measurement.config.base import Waiver
from measurement.studies.findings import ALL, DESIGN, Estimate, Numbers, Verdict

Row = TypeVar("Row", bound=Estimate)


def gate(estimates: Iterable[Row], verdicts: Iterable[Verdict]) -> list[Row]:
    failures = [verdict for verdict in verdicts if not verdict.passed]
    groups = defaultdict(list)
    for row in estimates:
        groups[row.metric, row.treatment, row.segment, row.estimand].append(
            _withhold(row, failures)
        )
    return [row for methods in groups.values() for row in _with_headline(methods)]


def waived(verdict: Verdict, waivers: Iterable[Waiver], as_of: date) -> Verdict:
    """A check's waiver covers its daily form, which fails for the same causes."""
    name = verdict.diagnostic.check
    for waiver in () if verdict.passed else waivers:
        if waiver.check in (name, name.removeprefix("daily_")) and as_of <= waiver.until:
            return replace(verdict, waiver=f"until {waiver.until}: {waiver.reason.rstrip('.')}.")
    return verdict


def _concerns(verdict: Verdict, row: Estimate) -> bool:
    found = verdict.diagnostic
    return found.treatment in (ALL, row.treatment) and row.metric in (found.metrics or [row.metric])


def withholds(verdict: Verdict, row: Estimate) -> bool:
    return _concerns(verdict, row) and verdict.diagnostic.assumption in (DESIGN, *row.rests_on)


def _reasons(verdicts: Iterable[Verdict]) -> tuple[str, ...]:
    texts = (
        f"{each.diagnostic.check} failed, and is waived {each.waiver}"
        if each.waiver
        else f"{each.diagnostic.check} failed: {each.diagnostic.detail}"
        for each in verdicts
    )
    return tuple(dict.fromkeys(texts))


def _withhold(row: Row, failures: Sequence[Verdict]) -> Row:
    if fatal := _reasons(each for each in failures if withholds(each, row) and not each.waiver):
        return replace(row, status="blocked", numbers=Numbers(), reasons=fatal)
    doubts = _reasons(
        each
        for each in failures
        if withholds(each, row) or (each.warns_the_rest and _concerns(each, row))
    )
    return row.doubted(doubts)


def _with_headline(methods: list[Row]) -> list[Row]:
    """The order is fixed beforehand: a result never earns the headline by looking good."""
    ranked = sorted(
        (row for row in methods if row.preference is not None), key=lambda row: row.preference or 0
    )
    chosen = next((row for row in reversed(ranked) if row.published), ranked[0])
    reasons = chosen.reasons
    if chosen.published and (best := ranked[-1]) is not chosen:
        causes = (reason for reason in best.reasons if reason not in reasons)
        reasons = (*reasons, f"This is the headline because {best.method} is withheld.", *causes)
    headline = replace(chosen, is_headline=True, reasons=reasons)
    return [headline if row is chosen else row for row in methods]
