"""Withholds the estimates that rest on a failed check, and picks each headline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from measurement.checks.suites import load_suite
from measurement.config.base import Waiver
from measurement.studies.common.findings import ALL, DESIGN, Estimate, Numbers, Verdict


def gate[AnyEstimate: Estimate](
    estimates: Iterable[AnyEstimate], verdicts: Iterable[Verdict]
) -> list[AnyEstimate]:
    failures = [verdict for verdict in verdicts if not verdict.passed]
    groups = defaultdict(list)
    for row in estimates:
        groups[row.metric, row.treatment, row.segment, row.estimand].append(
            _withhold(row, failures)
        )
    return [row for methods in groups.values() for row in _with_headline(methods)]


def waived(verdict: Verdict, waivers: Iterable[Waiver], as_of: date) -> Verdict:
    found = verdict.diagnostic
    for waiver in () if verdict.passed else waivers:
        names = found.check, load_suite(found.suite)[found.check].waived_with
        if waiver.check in names and as_of <= waiver.until:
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


def _withhold[AnyEstimate: Estimate](row: AnyEstimate, failures: Sequence[Verdict]) -> AnyEstimate:
    if fatal := _reasons(each for each in failures if withholds(each, row) and not each.waiver):
        return replace(row, status="blocked", numbers=Numbers(), reasons=fatal)
    doubts = _reasons(
        each
        for each in failures
        if withholds(each, row) or (each.warns_the_rest and _concerns(each, row))
    )
    return row.doubted(doubts)


def _with_headline[AnyEstimate: Estimate](methods: list[AnyEstimate]) -> list[AnyEstimate]:
    """The order is fixed beforehand: a result never earns the headline by looking good."""
    ranked = sorted(
        (row for row in methods if row.preference is not None), key=lambda row: row.preference or 0
    )
    chosen = next((row for row in reversed(ranked) if row.published), ranked[0])
    reasons, best = chosen.reasons, ranked[-1]
    causes = [reason for reason in best.reasons if reason not in reasons]
    if chosen.published and best is not chosen:
        reasons = (*reasons, f"This is the headline because {best.method} is withheld.", *causes)
    elif chosen.status == "immature":
        # That a fallback is waiting does not say why the best method has no number.
        reasons = (*causes, *reasons)
    headline = replace(chosen, is_headline=True, reasons=reasons)
    return [headline if row is chosen else row for row in methods]
