"""An incrementality study in the report."""

from collections.abc import Iterator
from math import exp

from measurement.report.charts import Chart, amount, bars, effect_row, intervals, lines
from measurement.report.published import Published, campaign_finding
from measurement.studies.common.findings import ALL


def finding(results: Published) -> str:
    return campaign_finding(results, "incremental_total")


def charts(results: Published) -> Iterator[Chart]:
    kernels = results.rows("attribution_kernels", "kernel_hours")
    shape = results.settings.get("kernel_shape", 1)
    longest = max((row["kernel_hours"] for row in kernels), default=0)
    decay = [
        {
            "group": metric,
            "hours": hours,
            "value": sum(
                row["credit_share"] * exp(-((hours / row["kernel_hours"]) ** shape)) for row in own
            ),
        }
        for metric in results.drawn
        if (own := [row for row in kernels if row["metric"] == metric])
        for hours in (3 * longest * (step / 60) ** 2 for step in range(61))
    ]
    axes = (
        amount("hours", "Hours since the impression"),
        amount("value", "Effect still to come", "%"),
    )
    yield lines(
        "Ad-stock decay",
        "How an impression's effect runs out. Only its total is precise.",
        decay,
        *axes,
    )
    totals = [row for row in results.rows("attribution_totals", "segment") if row["date"] is None]
    for metric in results.drawn:
        credits = [
            {"label": row["segment"], "group": name, "value": row[column]}
            for row in totals
            if row["metric"] == metric
            for name, column in (("causal", "realised"), ("last touch", "last_touch"))
        ]
        caption = "Last touch also claims the conversions that would have come anyway."
        yield bars(f"{metric}: causal and last-touch credit", caption, credits, "Credit so far")
        methods = [
            effect_row(row["method"], row)
            for row in results.estimates
            if (row["metric"], row["estimand"], row["segment"]) == (metric, results.estimand, ALL)
            if row["estimate"] is not None
        ]
        yield intervals(
            f"{metric}: by method",
            "ols is for contrast: it ignores who was targeted.",
            methods,
            "Effect of an impression",
        )
