"""An experiment in the report."""

import re
from collections.abc import Iterator
from math import inf

from measurement.report.charts import Chart, amount, bars, day, effect_row, intervals, lines, rule
from measurement.report.published import Published, interval, is_clear
from measurement.results.rows import Row
from measurement.studies.common.findings import ALL

_DAILY = {
    "effect_by_day": ("by day since assignment", "A fading effect is a sign of novelty."),
    "effect_by_date": ("by date", "An outage or a promotion shows here."),
}


def finding(results: Published) -> str:
    decided = {
        row["treatment"]: row["decision"]
        for row in results.rows("experiment_decisions", "treatment")
    }
    primary = results.settings.get("primary")
    rows = [row for row in results.standing() if not primary or row["metric"] in primary]
    row = min(
        rows or results.standing(),
        key=lambda each: (decided.get(each["treatment"]) != "ship", not is_clear(each)),
    )
    size, arm = interval(row, signed=True, relative=True), row["treatment"]
    found = (
        f"changed {row['metric']} by"
        if is_clear(row)
        else f"has no clear effect on {row['metric']}:"
    )
    decision = f"; the decision is to {decided[arm]}" if decided.get(arm) else ""
    return f"The arm “{arm}” {found} {size}{decision}."


def _natural_order(row: Row) -> tuple[str, float]:
    """Bands of a number go from low to high, which their names do not."""
    attribute, _, label = row["segment"].rpartition("=")
    lowest = re.match(r"-?[\d.]*\d(e[-+]\d+)?(?= to | or more|$)", label)
    if lowest and lowest[0].count(".") < 2:
        return attribute, float(lowest[0])
    return attribute, -inf if label.startswith("under ") else inf


def charts(results: Published) -> Iterator[Chart]:
    standing = results.standing()
    has_arms = len({row["treatment"] for row in standing}) > 1

    def label(row: Row, name: str) -> str:
        return f"{row[name]}, {row['treatment']}" if has_arms else str(row[name])

    lifts = [
        effect_row(label(r, "metric"), r, relative=True)
        for r in standing
        if r["relative_lift"] is not None
    ]
    yield intervals(
        "Effects", "Each metric's lift over control, with its interval.", lifts, "Lift", "+~%"
    )
    whole = [
        r
        for r in results.estimates
        if r["estimand"] == results.estimand and r["estimate"] is not None
    ]
    reductions = [
        {"label": label(row, "metric"), "group": row["method"], "value": row["variance_reduction"]}
        for row in whole
        if row["segment"] == ALL and row["variance_reduction"] and row["metric"] in results.drawn
    ]
    caption = "The share of the unadjusted variance that each method removes."
    yield bars("Variance reduction", caption, reductions, "Variance removed", "%")
    history = results.rows("estimate_history", "as_of desc", segment=ALL, estimand=results.estimand)
    runs = results.rows("runs", "as_of, finished_at")
    computed = {run["as_of"]: run["run_id"] for run in runs if run["computed_by"] == run["run_id"]}
    series = results.rows("series", "day")
    for metric in results.drawn:
        for quantity, (title, caption) in _DAILY.items():
            own = [
                r | {"group": r["treatment"]}
                for r in series
                if (r["metric"], r["quantity"]) == (metric, quantity)
            ]
            x = (
                day("date")
                if quantity == "effect_by_date"
                else amount("day", "Days since assignment", "d")
            )
            yield lines(
                f"{metric}: effect {title}",
                caption,
                own,
                x,
                amount("value", "Effect"),
                rule("y", 0),
            )
        days = [
            effect_row("", row) | {"group": row["treatment"], "date": row["as_of"]}
            for row in history
            if row["metric"] == metric and row["is_headline"] and row["run_id"] in computed.values()
        ]
        if len({row["date"] for row in days if row["value"] is not None}) > 1:
            caption = "The headline and its interval, as each day's run gave them."
            yield lines(
                f"{metric}: over time",
                caption,
                days,
                day("date"),
                amount("value", "Effect"),
                rule("y", 0),
            )
        segments = [
            effect_row(label(row, "segment"), row)
            for row in sorted(whole, key=_natural_order)
            if row["metric"] == metric and row["is_headline"] and row["segment"] != ALL
        ]
        yield intervals(
            f"{metric}: by segment",
            "Each interval holds for its segment alone.",
            segments,
            "Effect",
        )
