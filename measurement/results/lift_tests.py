"""A finished campaign's lift, in the forms that calibrate a marketing-mix model."""

from collections.abc import Sequence
from math import log, log1p, sqrt

import pyarrow as pa

from measurement.config.project import Config
from measurement.results.rows import Row
from measurement.studies import load_kind
from measurement.studies.common.details import Detail
from measurement.studies.common.findings import ALL, Estimate, Verdict
from measurement.studies.common.numbers import SPEND
from measurement.studies.common.spec import Campaign, MetricsSpec


def lift_tests(
    config: Config, study: str, estimates: Sequence[Estimate], verdicts: Sequence[Verdict]
) -> Detail:
    spec = config.studies[study]
    headlines = [row for row in estimates if row.is_headline and row.segment == ALL]
    spends = {row.metric: row for row in headlines if row.spend}
    doubted = any(v.status == "failed" and v.diagnostic.assumption == SPEND for v in verdicts)
    rows = [
        {
            "channel": spec.channel or study,
            "metric": row.metric,
            "unit": _unit(config, study, row.metric),
            "evidence": load_kind(spec.kind).evidence,
            **_amounts(spec, spends[row.metric], row.numbers.estimate or 0, row.numbers.std_error),
        }
        for row in headlines
        if isinstance(spec, Campaign) and row.estimand in ("incremental_total", "cumulative")
        if row.metric in spends and row.numbers.std_error and not doubted
    ]
    return Detail("lift_tests", pa.Table.from_pylist(rows))


def _unit(config: Config, study: str, name: str) -> str:
    if not isinstance(config.studies[study], MetricsSpec):
        return f"values of the series {name}"
    metric = config.metrics[name]
    forms = {"sum": "values of {} events", "count": "{} events", "any": "units with a {} event"}
    return forms[str(metric.aggregate)].format(metric.event)


def _amounts(spec: Campaign, cost: Estimate, lift: float, error: float) -> Row:
    assert spec.end is not None
    spend = cost.spend or 0
    days = (spec.end - spec.start).days + 1
    share = spec.mix_period_days / days
    spread = log1p((error / lift) ** 2) if lift * spend > 0 else None
    return {
        "first_day": spec.start,
        "last_day": spec.end,
        "days": days,
        "spend": spend,
        "lift": lift,
        "lift_std_error": error,
        "period_days": spec.mix_period_days,
        "x": float((spec.usual_daily_spend or cost.usual_daily_spend) * spec.mix_period_days),
        "delta_x": spend * share,
        "delta_y": lift * share,
        "sigma": error * share,
        "roi_mean": lift / spend,
        "roi_std_error": error / abs(spend),
        "roi_log_mean": spread and log(lift / spend) - spread / 2,
        "roi_log_sd": spread and sqrt(spread),
    }
