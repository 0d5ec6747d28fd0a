"""An experiment in the report."""

import re
from collections.abc import Iterator
from math import inf

from measurement.report.charts import Chart, amount, bars, day, effect_row, intervals, lines, rule
from measurement.report.published import Published, interval, is_clear
from measurement.results.cells import corrected
from measurement.results.rows import Row
from measurement.studies.common.findings import ALL

_DAILY = {
    "effect_by_day": ("by day since assignment", "A fading effect is a sign of novelty."),
    "effect_by_date": ("by date", "An outage or a promotion shows here."),
}


def finding(results: Published) -> str:
    """A sentence for each arm."""
    primary, guardrails = (results.settings.get(key) for key in ("primary", "guardrails"))
    deciding = [
        row
        for row in results.headlines
        if row["estimand"] == results.estimand
        and (row["metric"] in primary if primary else row["metric"] not in (guardrails or ()))
    ]
    return " ".join(
        _about_arm(decided, [row for row in deciding if row["treatment"] == decided["treatment"]])
        for decided in results.rows("experiment_decisions", "treatment")
    ) or _about_arm({"treatment": results.standing()[0]["treatment"]}, results.standing()[:1])


def _about_arm(decided: Row, rows: list[Row]) -> str:
    arm, reason = f"arm “{decided['treatment']}”", decided.get("reason") or ""
    if reason and not decided["decision"]:
        return f"For the {arm}: {reason}"
    decision = f"the decision is to {decided['decision']}. {reason}" if reason else ""
    if not (rows := [row for row in rows if row["estimate"] is not None]):
        return f"For the {arm} {decision}"
    row = min(rows, key=lambda each: not is_clear(each))
    found = "changed {} by" if is_clear(row) else "has no clear effect on {}:"
    sentence = (
        f"The {arm} {found.format(row['metric'])} {interval(row, signed=True, relative=True)}"
    )
    return f"{sentence}; {decision}" if decision else f"{sentence}."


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
        "Effects",
        "Each metric's lift over control, with the interval that decides.",
        lifts,
        "Lift",
        "+~%",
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
    runs = results.rows("runs", "as_of, run_number nulls first, finished_at")
    runs = [run for run in runs if not run["withdrawn_because"]]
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
            effect_row("", corrected(row)) | {"group": row["treatment"], "date": row["as_of"]}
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
