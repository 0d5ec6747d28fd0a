"""An impact study in the report."""

from collections.abc import Iterator
from datetime import date

from measurement.report.charts import Chart, amount, day, effect_row, intervals, lines, rule
from measurement.report.published import Published, campaign_finding, is_clear

_PANELS = {
    ("observed", "counterfactual"): (
        "observed and counterfactual",
        "What happened, and what the controls foretold.",
    ),
    ("effect",): ("effect at each step", "Before the start it should hover about zero."),
    ("cumulative_effect",): ("cumulative effect", "The effects since the start, added up."),
}


def finding(results: Published) -> str:
    if len(rows := results.standing()) == 1:
        return campaign_finding(results, "cumulative", cause="The intervention")
    up, down = (
        sum(is_clear(row) and sign * row["estimate"] > 0 for row in rows) for sign in (1, -1)
    )
    return f"Of {len(rows):,} targets with a result, {up:,} clearly rose and {down:,} clearly fell."


def charts(results: Published) -> Iterator[Chart]:
    ranked = sorted(results.standing(), key=lambda row: (row["p_value"] is None, row["p_value"]))
    if len(ranked) > 1:
        rows = [effect_row(row["metric"], row, relative=True) for row in ranked]
        yield intervals("Targets", "The clearest effects come first.", rows, "Lift", "+~%")
    start = date.fromisoformat(results.settings["start"])
    begins = rule("x", {"year": start.year, "month": start.month, "date": start.day, "utc": True})
    for row in ranked[:2]:
        series = results.rows("series", "day", metric=row["metric"], method=row["method"])
        # A long history would squeeze the part that matters.
        first = -max(4 * max((each["day"] for each in series), default=0), 56)
        for quantities, (title, caption) in _PANELS.items():
            own = [
                e | {"group": e["quantity"]}
                for e in series
                if e["quantity"] in quantities and e["day"] >= first
            ]
            is_effect = len(quantities) == 1
            y, marks = amount("value", None, zero=is_effect), [begins, *[rule("y", 0)] * is_effect]
            yield lines(f"{row['metric']}: {title}", caption, own, day("date"), y, *marks)
