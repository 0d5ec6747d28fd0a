"""The report's few forms of chart, as Vega-Lite. Users' names appear only as data."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from measurement.results.rows import Row

BLUE, ORANGE, GREY, RED = "#1f6fb2", "#c8601a", "#8a94a0", "#c03030"
_WIDTH, _MOST_ROWS = 440, 24
_STYLE = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelLimit": 190,
    }
    | {"gridColor": "#e9ecef", "domainColor": GREY, "tickColor": GREY},
    "axisQuantitative": {"tickCount": 5},
    "axisTemporal": {"tickCount": 5},
    "legend": {
        "orient": "top",
        "title": None,
        "labelFontSize": 12,
        "symbolOpacity": 1,
        "columns": 3,
        "labelLimit": 130,
    },
    "range": {"category": [BLUE, ORANGE, "#2e8b6a", "#7d5ba6", GREY, "#b03a5b"]},
    "mark": {"color": BLUE},
}
type Spec = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    rows: Sequence[Row]
    layers: list[Spec]
    height: int = 200

    def spec(self) -> Spec:
        """With only the fields that are drawn, so that a new run of the same numbers is alike."""
        channels = (channel for each in self.layers for channel in each["encoding"].values())
        drawn = {channel.get("field") for channel in channels}
        values = [
            {k: str(v) if isinstance(v, date) else v for k, v in row.items() if k in drawn}
            for row in self.rows
        ]
        spec = {"data": {"values": values}, "layer": self.layers, "config": _STYLE}
        size = {
            "width": _WIDTH,
            "height": self.height,
            "autosize": {"type": "fit-x", "contains": "padding"},
        }
        return spec | size


def amount(field: str, title: str | None, form: str | None = None, *, zero: bool = True) -> Spec:
    axis = {"format": form} if form else {}
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "axis": axis,
        "scale": {"zero": zero},
    }


def day(field: str) -> Spec:
    axis = {"format": "%d %b", "labelOverlap": True}
    return {
        "field": field,
        "type": "temporal",
        "title": None,
        "scale": {"type": "utc"},
        "axis": axis,
    }


def names(field: str) -> Spec:
    return {"field": field, "type": "nominal", "title": None, "sort": None}


def layer(mark: str | Spec, **encoding: Spec | None) -> Spec:
    return {"mark": mark, "encoding": {name: own for name, own in encoding.items() if own}}


def rule(channel: str, value: Any) -> Spec:
    mark = {"type": "rule", "color": "#444", "strokeDash": [4, 3]}
    return {"data": {"values": [{}]}, **layer(mark, **{channel: {"datum": value}})}


def intervals(
    title: str, caption: str, rows: Sequence[Row], axis: str, form: str | None = None
) -> Chart:
    """Each row has a `label`, a `value` and perhaps `ci_lower` and `ci_upper`."""
    rows, caption = _first(rows, caption)
    ends = layer(
        {"type": "rule", "strokeWidth": 2},
        x=amount("ci_lower", axis, form),
        x2={"field": "ci_upper"},
        y=names("label"),
    )
    points = layer(
        {"type": "point", "filled": True, "size": 60, "opacity": 1},
        x=amount("value", axis, form),
        y=names("label"),
    )
    return Chart(title, caption, rows, [ends, points, rule("x", 0)], 26 * len(rows))


def bars(
    title: str, caption: str, rows: Sequence[Row], axis: str, form: str | None = None
) -> Chart:
    """Each row has a `label`, a `value` and a `group`."""
    rows, caption = _first(rows, caption)
    own = layer(
        "bar",
        x=amount("value", axis, form),
        y=names("label"),
        yOffset=names("group"),
        color=names("group"),
    )
    return Chart(title, caption, rows, [own], 17 * len(rows) + 10)


def lines(title: str, caption: str, rows: Sequence[Row], x: Spec, y: Spec, *marks: Spec) -> Chart:
    """Each row has a `value` and a `group`, and perhaps `ci_lower` and `ci_upper`."""
    color = names("group") if len({row["group"] for row in rows}) > 1 else None
    band = layer(
        {"type": "area", "opacity": 0.18},
        x=x,
        y=y | {"field": "ci_lower"},
        y2={"field": "ci_upper"},
        color=color,
    )
    line = layer(
        {"type": "line", "strokeWidth": 1.5, "point": len(rows) < 40}, x=x, y=y, color=color
    )
    has_band = any(row.get("ci_lower") is not None for row in rows)
    return Chart(title, caption, rows, [*[band] * has_band, line, *marks])


def effect_row(label: str, row: Row, *, relative: bool = False) -> Row:
    own = (
        ("relative_lift", "relative_ci_lower", "relative_ci_upper")
        if relative
        else ("estimate", "ci_lower", "ci_upper")
    )
    return {"label": label} | dict(
        zip(("value", "ci_lower", "ci_upper"), (row[name] for name in own), strict=True)
    )


def _first(rows: Sequence[Row], caption: str) -> tuple[Sequence[Row], str]:
    more = f" These are the first {_MOST_ROWS} of {len(rows):,}." * (len(rows) > _MOST_ROWS)
    return rows[:_MOST_ROWS], caption + more
