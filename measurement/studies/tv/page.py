"""A TV study in the report."""

from collections.abc import Iterator

from measurement.report.charts import (
    Chart,
    amount,
    effect_row,
    intervals,
    layer,
    lines,
    names,
    rule,
)
from measurement.report.published import Published, campaign_finding
from measurement.results.rows import Row
from measurement.studies.common.findings import ALL
from measurement.studies.common.numbers import SPEND

_WEIGHTING = {"naive": "before weighting", "ipw": "ipw", "calibrated": "calibrated"}


def finding(results: Published) -> str:
    scope = "in all" if results.settings.get("universe") else "among the panel's households alone"
    return campaign_finding(results, "incremental_total", scope)


def _returns(results: Published, metric: str) -> list[Row]:
    """Each segment's total for a unit of its spend, the best first."""
    if any(row["assumption"] == SPEND for row in results.rows("checks", "suite", status="failed")):
        return []
    spends = {row["segment"]: row["spend"] for row in results.rows("tv_reach", "segment")}
    names = ("estimate", "ci_lower", "ci_upper")
    rows = [
        effect_row(row["segment"], {n: row[n] and row[n] / spends[row["segment"]] for n in names})
        for row in results.estimates
        if (row["metric"], row["estimand"], row["is_headline"])
        == (metric, "incremental_total", True)
        if row["segment"] != ALL and row["estimate"] is not None
        if (spends.get(row["segment"]) or 0) > 0
    ]
    return sorted(rows, key=lambda row: -row["value"])


def charts(results: Published) -> Iterator[Chart]:
    ratios = [
        row | {"group": _WEIGHTING[row["method"]], "value": row["ratio"]}
        for row in results.rows("tv_percentiles", "method, percentile")
    ]
    caption = "Hours viewed by the exposed over those of the controls. Good weights keep it at 1."
    axes = amount("percentile", "Percentile of viewing"), amount("value", "Ratio", zero=False)
    yield lines("Viewing percentile ratio", caption, ratios, *axes, rule("y", 1))
    balance: list[Row] = [
        row | {"group": _WEIGHTING[row["method"]]}
        for row in results.rows("tv_balance", "method, covariate")
    ]
    worst = sorted(balance, key=lambda row: -abs(row["standardised_difference"]))
    shown = list(dict.fromkeys(row["covariate"] for row in worst))[:14]
    x = amount("standardised_difference", "Exposed less controls, in standard deviations")
    points = layer(
        {"type": "point", "filled": True, "size": 60},
        x=x,
        y=names("covariate"),
        color=names("group"),
    )
    caption = "The covariates that differed most, before and after weighting."
    rows = [row for row in balance if row["covariate"] in shown]
    yield Chart("Balance", caption, rows, [points, rule("x", 0)], 20 * len(shown))
    for metric in results.drawn:
        own = [
            r
            for r in results.estimates
            if (r["metric"], r["estimand"]) == (metric, results.estimand)
            and r["estimate"] is not None
        ]
        rows = [effect_row(row["method"], row) for row in own if row["segment"] == ALL]
        yield intervals(
            f"{metric}: by method",
            "Only calibrated is ever the headline.",
            rows,
            "Effect on an exposed household",
        )
        whose = "" if results.settings.get("universe") else ", in the panel alone"
        yield intervals(
            f"{metric}: return by segment",
            "The best return comes first. Segments that share an audience look alike.",
            _returns(results, metric),
            f"Gain for each unit spent{whose}",
        )
