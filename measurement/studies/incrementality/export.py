"""The rows for each conversion, each impression and each pair of them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from measurement.stats.streams import Integers
from measurement.studies.incrementality.credit import Credit, Rule
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.timeline import Timeline


@dataclass(frozen=True)
class Recipe:
    design: Design
    rules: list[Rule]
    start_us: int

    def as_text(self) -> str:
        return TypeAdapter(Recipe).dump_json(self).decode()


def exporter(table: str, text: str, metrics: Collection[str]) -> Callable[[pa.Table], pa.Table]:
    return partial(_rows, table, TypeAdapter(Recipe).validate_json(text), set(metrics))


def _rows(table: str, recipe: Recipe, metrics: set[str], rows: pa.Table) -> pa.Table:
    timeline, parts = Timeline(rows, recipe.design), []
    for rule in recipe.rules:
        if (metric := recipe.design.outcomes[rule.number].metric) in metrics:
            part = pa.table(_COLUMNS[table](Credit(timeline, rule), recipe.start_us))
            parts.append(part.append_column("metric", pa.repeat(metric, len(part))))
    return pa.concat_tables(parts)


def _identity(own: Credit, rows: Integers, start_us: int, name: str, time: str) -> dict[str, Any]:
    timeline = own.timeline
    return {
        "unit_id": timeline.texts("unit_id", rows),
        name: timeline.texts("id", rows),
        time: pa.array(timeline.column("time_us")[rows] + start_us, pa.timestamp("us")),
    }


def _impression_rows(own: Credit) -> Integers:
    return np.asarray(own.timeline.bid_rows[own.timeline.won])


def _conversions(own: Credit, start_us: int) -> dict[str, Any]:
    odds = own.to_come / np.maximum(1 - own.to_come, 1e-12)
    share = own.by_conversion(own.shares)
    return _identity(own, own.rows, start_us, "event_id", "converted_at") | {
        "value": own.values,
        "share": share,
        "credit": share * own.values,
        "residual_score": own.by_conversion(own.shares * odds[own.impression]),
        "last_touch_share": own.by_conversion(own.is_last_touch),
    }


def _shares(own: Credit, start_us: int) -> dict[str, Any]:
    return {
        **_identity(own, own.rows[own.conversion], start_us, "event_id", "converted_at"),
        **_identity(
            own, _impression_rows(own)[own.impression], start_us, "opportunity_id", "shown_at"
        ),
        "share": own.shares,
        "credit": own.shares * own.values[own.conversion],
    }


def _impressions(own: Credit, start_us: int) -> dict[str, Any]:
    rows = _impression_rows(own)
    return _identity(own, rows, start_us, "opportunity_id", "shown_at") | {
        "cost": own.timeline.column("value")[rows],
        "expected": own.worth,
        "realised": own.realised,
        "residual": own.worth * own.to_come,
        "last_touch": own.last_touch,
    }


_COLUMNS = {
    "attribution_conversions": _conversions,
    "attribution_shares": _shares,
    "attribution_impressions": _impressions,
}
