"""From an experiment's statistics and verdicts to all that is published."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from measurement.checks.gate import gate
from measurement.clock import day_from_number
from measurement.results.rows import Row
from measurement.stats.intervals import equal_means_test
from measurement.stats.multiplicity import corrected
from measurement.studies.common.details import Detail, Findings
from measurement.studies.common.findings import ALL, Verdict
from measurement.studies.experiment import methods
from measurement.studies.experiment.decisions import decide
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.methods import OVERALL, Effect

# By metric and arm.
type Headlines = dict[tuple[str, str], Effect]


def conclude(inputs: Inputs, verdicts: list[Verdict]) -> Findings:
    rows = _with_corrections(inputs, gate(methods.estimate(inputs), verdicts))
    headlines = {
        (row.metric, row.treatment): row
        for row in rows
        if row.is_headline and (row.segment, row.estimand) == (ALL, OVERALL)
    }
    decisions, findings = decide(inputs, list(headlines.values()))
    tables = {
        "experiment_decisions": decisions,
        "experiment_findings": findings,
        "experiment_heterogeneity": _heterogeneity(inputs, rows, headlines),
        "series": list(_series(inputs, headlines)),
    }
    details = [Detail(name, pa.Table.from_pylist(own)) for name, own in tables.items()]
    return Findings([row.doubted(inputs.doubts) for row in rows], [*details, *inputs.details])


def _with_corrections(inputs: Inputs, rows: list[Effect]) -> list[Effect]:
    """A family's size is fixed by the settings, so a withheld row still counts."""
    families = defaultdict(list)
    for place, row in enumerate(rows):
        if row.is_headline:
            role = inputs.rules.role(row.metric) if row.segment == ALL else "segment"
            families[role, row.estimand].append(place)
    rows, method = list(rows), inputs.rules.correction
    for (role, estimand), places in families.items():
        tested = [n for n in places if rows[n].numbers.p_value is not None]
        p_values = [rows[n].numbers.p_value or 0.0 for n in tested]
        family = f"{role} {estimand} comparison{'s' * (len(places) > 1)}"
        stated = "none" if method == "none" else f"{method} over {len(places):,} {family}"
        adjusted = corrected(p_values, method, inputs.alpha, len(places))
        for place, p_value, alpha in zip(tested, *adjusted, strict=True):
            own = rows[place].at_level(alpha)
            numbers = replace(
                rows[place].numbers,
                adjusted_p_value=float(p_value),
                adjusted_ci_lower=own.ci_lower,
                adjusted_ci_upper=own.ci_upper,
                adjusted_relative_ci_lower=own.relative_ci_lower,
                adjusted_relative_ci_upper=own.relative_ci_upper,
            )
            rows[place] = replace(rows[place], numbers=numbers, correction=stated)
    return rows


def _heterogeneity(inputs: Inputs, rows: Sequence[Effect], headlines: Headlines) -> list[Row]:
    """Segments whose own interval is only approximate are left out."""
    groups: dict[tuple[str, str, str], list[Effect]] = defaultdict(list)
    for row in rows:
        if row.is_headline and row.segment != ALL and row.estimand == OVERALL:
            own = groups[row.metric, row.treatment, inputs.attributes[row.segment]]
            own += [row] if row.status == "ok" and row.noise else []
    found: list[Row] = []
    for (metric, treatment, attribute), own in groups.items():
        whole, noises = headlines[metric, treatment].noise, [r.noise for r in own if r.noise]
        if len(own) > 1 and whole:
            statistic, p_value = equal_means_test(
                np.array([row.numbers.estimate for row in own]),
                np.array([each.variance for each in noises]),
                np.array([each.freedom for each in noises]),
                whole.looks,
            )
            keys = {"metric": metric, "treatment": treatment, "attribute": attribute}
            found.append(keys | {"segments": len(own), "statistic": statistic, "p_value": p_value})
    p_values = [row["p_value"] for row in found]
    adjusted, _ = corrected(p_values, inputs.rules.correction, inputs.alpha, len(groups))
    return [
        row | {"adjusted_p_value": float(p_value), "effects_differ": bool(p_value <= inputs.alpha)}
        for row, p_value in zip(found, adjusted, strict=True)
    ]


def _series(inputs: Inputs, headlines: Headlines) -> Iterator[Row]:
    for daily in inputs.daily:
        for arm in inputs.treatments:
            headline = headlines[daily.summary.design.metric, arm]
            for step in daily.summary.segments if headline.published else ():
                comparison = daily.summary.comparison(inputs.control, arm, step)
                numbers = methods.one_estimate(comparison, inputs, headline.method).numbers
                if numbers.ci_lower is not None:
                    yield {
                        "metric": headline.metric,
                        "treatment": arm,
                        "segment": ALL,
                        "method": headline.method,
                        "quantity": daily.quantity,
                        "date": None if daily.origin is None else day_from_number(int(step)),
                        "day": int(step) - (daily.origin or 0),
                        "value": numbers.estimate,
                        "ci_lower": numbers.ci_lower,
                        "ci_upper": numbers.ci_upper,
                    }
