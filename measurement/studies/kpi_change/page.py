"""A study of a KPI's change in the report."""

from collections.abc import Iterator

from measurement.report.charts import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    amount,
    day,
    intervals,
    layer,
    lines,
    names,
)
from measurement.report.published import Published, interval
from measurement.results.cells import number

_SEGMENTS_SHOWN = 10


def finding(results: Published) -> str:
    total, supply, rest = (
        results.standing(name)[0] for name in ("total_change", "supply", "unexplained")
    )
    return (
        f"{total['metric']} moved by {interval(total, signed=True)} from "
        f"{number(total['baseline'], 3)}: the mix of traffic explains "
        f"{interval(supply, signed=True)}, and leaves {interval(rest, signed=True)}."
    )


def charts(results: Published) -> Iterator[Chart]:
    order = "case part when 'supply' then 0 when 'unexplained' then 2 else 1 end, part, effect"
    level, steps = 0.0, []
    for row in (row for row in results.rows("kpi_parts", order) if row["effect"] is not None):
        label = (
            "unexplained" if row["part"] == "unexplained" else f"{row['part']}: {row['feature']}"
        )
        colour = BLUE if row["effect"] > 0 else ORANGE
        steps.append(
            {
                "label": label,
                "start": level,
                "end": (level := level + row["effect"]),
                "colour": colour,
            }
        )
    steps.append({"label": "total change", "start": 0, "end": level, "colour": GREY})
    colours = {"field": "colour", "type": "nominal", "scale": None}
    bars = layer(
        "bar",
        x=amount("start", "Change in the KPI"),
        x2={"field": "end"},
        y=names("label"),
        color=colours,
    )
    yield Chart(
        "Waterfall", "Each part starts where the one above ends.", steps, [bars], 26 * len(steps)
    )
    series = [row | {"group": row["quantity"]} for row in results.rows("series", "day")]
    caption = "The counterfactual is each day's mix of traffic at the reference's rates."
    yield lines("The KPI by day", caption, series, day("date"), amount("value", None, zero=False))
    segments = results.rows("kpi_segments", "abs(effect) desc, feature, segment")[:_SEGMENTS_SHOWN]
    rows = [
        {"label": f"{row['feature']}={row['segment']}", "value": row["effect"]} for row in segments
    ]
    yield intervals(
        "Segments", "Those whose change in share moved the KPI most.", rows, "Change in the KPI"
    )
