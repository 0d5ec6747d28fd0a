"""A source's page: its daily profile, with the suspect days marked."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from measurement.report.charts import GREY, RED, Chart, amount, day, layer
from measurement.report.files import file_name
from measurement.report.images import draw
from measurement.results.rows import Row
from measurement.warehouse.base import Warehouse

_DAYS_SHOWN, _TOPICS_DRAWN, _ROWS_SHOWN = 120, 3, 60
_COLUMNS = {
    "topic": "of",
    "day": "day",
    "volume": "volume",
    "usual_volume": "usual",
    "n_units": "units",
    "repeat_share": "repeats",
    "empty_share": "empty",
    "zero_share": "zero",
    "median": "median",
    "largest": "largest",
    "day_covered": "day covered",
}


@dataclass(frozen=True)
class SourcePage:
    name: str
    role: str
    owner: str | None
    # None if no run has profiled it.
    summary: Row | None

    @property
    def file(self) -> str:
        return file_name(self.name, "source")

    def content(self, warehouse: Warehouse, last_page: Path) -> dict[str, Any]:
        own = f"source = {warehouse.literal(self.name)}"
        days = warehouse.read_only(
            f"select * from {warehouse.results}.source_profiles where {own} "
            "and (day is null or day <= as_of) order by topic nulls first, day nulls first"
        ).records()
        topics = [list(rows) for _, rows in groupby(days, lambda row: row["topic"])]
        # First those with damage, then those that a study reads, and then the largest.
        topics.sort(
            key=lambda rows: (
                not any(row["suspect"] for row in rows),
                all(row["last_day_loaded"] is None for row in rows),
                -sum(row["n_rows"] for row in rows),
            )
        )
        suspect = [row for row in days if row["suspect"]]
        findings = warehouse.read_only(
            f"select distinct detail from {warehouse.results}.checks "
            f"where {own} and status <> 'passed' order by detail"
        )
        return {
            "images": draw(filter(None, map(_chart, topics[:_TOPICS_DRAWN])), last_page),
            "findings": [detail for (detail,) in findings.rows],
            "columns": {
                k: v for k, v in _COLUMNS.items() if any(row[k] is not None for row in days)
            },
            "suspect": suspect[-_ROWS_SHOWN:],
            "more": max(len(suspect) - _ROWS_SHOWN, 0),
            "latest": [row for rows in topics[:_ROWS_SHOWN] for row in rows[-7:]],
        }


def _chart(days: list[Row]) -> Chart | None:
    dated = [row for row in days if row["day"]]
    marked = [place for place, row in enumerate(dated) if row["suspect"]]
    shown = dated[max(min([len(dated) - _DAYS_SHOWN, *marked[:1]]) - 7, 0) :]
    if len(shown) < 2:
        return None
    rows = [row | {"marked": row["volume"] if row["suspect"] else None} for row in shown]
    usual = {"type": "line", "color": GREY, "strokeDash": [4, 3], "strokeWidth": 1}
    points = {"type": "point", "color": RED, "filled": True, "size": 60, "opacity": 1}
    marks = {
        "usual_volume": usual,
        "volume": {"type": "line", "strokeWidth": 1.5},
        "marked": points,
    }
    layers = [
        layer(mark, x=day("day"), y=amount(field, "volume"))
        for field, mark in marks.items()
        if any(row[field] is not None for row in rows)
    ]
    caption = "The dashed line is the usual volume, and red points are suspect days."
    return Chart(f"{days[0]['topic'] or 'All rows'}: volume by day", caption, rows, layers, 150)


def source_pages(warehouse: Warehouse) -> list[SourcePage]:
    found = warehouse.read_only(
        f"""select source, sum(n_rows) as n_rows, min(day) as first_day,
            max(case when n_rows > 0 and day <= as_of then day end) as last_day,
            count(distinct case when suspect is not null then day end) as suspect_days
        from {warehouse.results}.source_profiles group by source"""
    )
    summaries = {row["source"]: row for row in found.records()}
    return [
        SourcePage(name, source.role, source.owner, summaries.get(name))
        for name, source in warehouse.project.config.sources.items()
    ]
