"""Step three: estimate, and keep only the numbers whose assumptions hold."""

from dataclasses import replace
from datetime import date
from math import isfinite

from measurement.config.project import Project
from measurement.errors import MeasurementError
from measurement.faults import describe
from measurement.pipeline.outcome import Outcome
from measurement.results.lift_tests import lift_tests
from measurement.studies import load_kind
from measurement.studies.common.findings import ALL, Estimate

_REASONS_KEPT = 20


def estimate(project: Project, as_of: date, outcome: Outcome) -> Outcome:
    if outcome.status not in ("checked", "error"):
        return outcome
    spec = project.config.studies[outcome.study]
    kind = load_kind(spec.kind)
    estimand, method = kind.placeholder
    if outcome.status == "checked":
        try:
            findings = kind.estimate(outcome.inputs, outcome.verdicts)
            _require_finite(rows := [row.doubted(outcome.doubts) for row in findings.estimates])
        except Exception as error:
            outcome = outcome.ended("error", describe(error, project))
        else:
            details = findings.details
            if spec.is_over(outcome.read_until or as_of):
                lifts = lift_tests(project.config, outcome.study, rows, outcome.verdicts)
                details = [*details, lifts]
            outcome = replace(outcome, exports=findings.exports)
            own = [row for row in rows if row.is_headline and row.estimand == estimand]
            outcome = replace(outcome, estimates=rows, details=details, inputs=None)
            return _concluded(outcome, [row for row in own if row.segment == ALL])
    blank = Estimate(metric="", treatment=ALL, estimand=estimand, method=method, is_headline=True)
    blank = replace(blank, status="error", reasons=(str(outcome.reason),))
    return replace(outcome, estimates=[replace(blank, metric=name) for name in spec.outcomes])


def _require_finite(rows: list[Estimate]) -> None:
    for row in rows:
        if not all(isfinite(number or 0) for number in vars(row.numbers).values()):
            raise MeasurementError(f"The metric {row.metric} overflows. Look for absurd values.")


def _concluded(outcome: Outcome, headlines: list[Estimate]) -> Outcome:
    """A study is blocked if a failed check leaves any metric with no headline."""
    blocked = [row for row in headlines if row.status == "blocked"]
    has_failure = any(verdict.status == "failed" for verdict in outcome.verdicts)
    if blocked and (has_failure or len(blocked) == len(headlines)):
        reasons = dict.fromkeys(reason for row in blocked for reason in row.reasons)
        return outcome.ended("blocked", " ".join(list(reasons)[:_REASONS_KEPT]))
    if not any(row.published for row in headlines):
        return outcome.ended("immature", " ".join(headlines[0].reasons))
    return replace(outcome, status="published")
