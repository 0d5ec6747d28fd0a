"""The rows of an incrementality study's detail tables, but for those of single impressions."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from measurement.stats.moments import Floats
from measurement.studies.common.details import Detail
from measurement.studies.common.findings import ALL, Diagnostic, Estimate
from measurement.studies.incrementality import credit, methods, wide
from measurement.studies.incrementality.credit import Rule
from measurement.studies.incrementality.model import HOLDOUT, Model
from measurement.studies.incrementality.streams import Streams

CREDIT = "credit"
_RECONCILED = 0.05


def share_out(models: list[Model], streams: Streams) -> tuple[list[Rule], Floats]:
    """Each model's calibrated rule, and by segment and day its realised and last-touch credit."""
    design, rules = models[0].design, [Rule.of(model) for model in models]
    select, each_unit = streams.of_converters(), streams.warehouse.map_units
    if rates := each_unit(select, partial(credit.rates, design, rules)):
        rules = [
            credit.calibrated(rule, model, np.hstack([batch[n] for batch in rates.batches]))
            for n, (rule, model) in enumerate(zip(rules, models, strict=True))
        ]
    totals = each_unit(select, partial(credit.totals, design, rules))
    none = np.zeros((len(rules), len(models[0].moments.impressions), 2))
    return rules, totals.credits if totals else none


def reconciliation(model: Model, rule: Rule, credits: Floats) -> Diagnostic:
    whole, to_come = (each[0] for each in rule.expected(model))
    error = np.sqrt(model.solution.contrasts[model.method].variance[0]) * model.impressions[1][0, 0]
    return methods.diagnostic(
        check="credit_reconciles",
        subject=model.metric,
        observed=float(abs(credits[0, 0] + to_come - whole)),
        # A total that is mostly noise cannot be matched to a share of itself.
        limit=float(max(_RECONCILED * abs(whole), error, 1e-9)),
        metrics=(model.metric,),
        assumption=CREDIT,
        detail=f"The conversions' shares and what is still to come add up to "
        f"{credits[0, 0] + to_come:,.4g}, and the model's total is {whole:,.4g}. Too few "
        "conversions follow the impressions to bear it out, so attribution is withheld.",
    )


def _table(metric: str, **columns: Any) -> pa.Table:
    rows = pa.table(columns)
    return rows.append_column("metric", pa.repeat(metric, len(rows)))


def credit_details(model: Model, rule: Rule, credits: Floats, start: date) -> Iterator[Detail]:
    design, (cost, features, _) = model.design, model.impressions
    whole, to_come = rule.expected(model)
    days = [start + timedelta(offset) for offset in range(len(design.day_starts))]
    totals = _table(
        model.metric,
        segment=design.segments + [ALL] * len(days),
        date=[None] * len(design.segments) + days,
        impressions=features[:, 0].round(),
        spend=cost,
        expected=whole,
        realised=credits[:, 0],
        residual=to_come,
        last_touch=credits[:, 1],
    )
    yield Detail(
        "attribution_totals", totals, holds_effects=True, keys=("metric",), rests_on=CREDIT
    )
    kernels = _table(
        model.metric,
        kernel_hours=design.kernel_hours,
        per_impression=model.fit.coefficients.reshape(len(rule.mix), -1)
        @ model.contrasts[0, : len(design.features)],
        credit_share=rule.mix,
    )
    yield Detail("attribution_kernels", kernels, holds_effects=True)


def test_rows(model: Model) -> Detail:
    lift, variance, gap, spread = model.spare_moment(HOLDOUT)
    found = methods.tests(model.solution, model.design.segments)
    found += [
        {"test": name, "subject": ALL, "statistic": value, "std_error": float(np.sqrt(noise))}
        for name, value, noise in (("holdout_lift", lift, variance), ("holdout_gap", gap, spread))
    ]
    names = ("test", "subject", "statistic", "std_error", "freedom", "p_value")
    rows = _table(model.metric, **{name: [each.get(name) for each in found] for name in names})
    return Detail("attribution_tests", rows, holds_effects=True)


def bid_details(model: Model, effects: list[Estimate], seed: int) -> Iterator[Detail]:
    """`effects` are the estimates for an impression."""
    design, (cost, features, _) = model.design, model.impressions
    own = [row for row in effects if row.method == model.method and row.published]
    places = [design.segments.index(row.segment) for row in own]
    numbers = {
        name: pa.array([getattr(row.numbers, name) for row in own], pa.float64())
        for name in ("estimate", "ci_lower", "ci_upper")
    }
    segments = pa.array([row.segment for row in own], pa.string())
    value = np.asarray(numbers.pop("estimate"))
    values = _bid_values(model, model.method, segments, features[places, 0], cost[places], value)
    for name, cells in numbers.items():
        values = values.append_column(name, cells)
    yield Detail("bid_values", values, holds_effects=True)
    draws = model.draws(seed)[:, places]
    rows = _table(
        model.metric,
        segment=segments.take(np.tile(np.arange(len(own)), len(draws))),
        draw=np.repeat(np.arange(len(draws)), len(own)),
        value=draws.ravel(),
    )
    yield Detail("bid_value_draws", rows, holds_effects=True)


def wide_details(model: Model, rule: Rule, streams: Streams) -> Iterator[Detail]:
    summarise = partial(
        wide.summarise, model.design, streams.wide_labels, rule, wide.residual_of(model)
    )
    if streams.wide and (found := streams.warehouse.map_units(streams.with_wide, summarise)):
        names = [f"{name}={each}" for name, (_, labels) in streams.wide.items() for each in labels]
        rows = _bid_values(model, "hausman", pa.array(names), *wide.values(found))
        seen = found.impressions[:, 0] > 0
        yield Detail("bid_values", rows.filter(seen), holds_effects=True, keys=("metric",))


def _bid_values(
    model: Model, method: str, segments: pa.Array, impressions: Floats, cost: Floats, value: Floats
) -> pa.Table:
    return _table(
        model.metric,
        segment=segments,
        method=pa.repeat(method, len(segments)),
        impressions=impressions.round(),
        value=value,
        rpm=1000 * value,
        cpm=1000 * cost / np.maximum(impressions, 1),
    )
