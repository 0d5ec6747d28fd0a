"""Reads what a campaign aired, what that cost, and whom it reached."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from measurement.config.project import key_of
from measurement.studies.common.findings import ALL, NONE, OTHERS
from measurement.studies.common.study import Study
from measurement.studies.tv.plan import spec_of
from measurement.warehouse.base import Warehouse

DIMENSIONS = ("network", "daypart", "creative")
MOST_SEGMENTS = 20
# A regular viewer would watch so many hours in the campaign. A few are away in any case.
_REGULAR_HOURS, _DAYS_TO_TELL, _FEWEST_GONE, _USUALLY_AWAY = 5, 7, 20, 0.03
_AIRING = """source_key airing_key place network network_key feed creative daypart cost costs_differ
aired_us has_network is_matched""".split()


@dataclass(frozen=True)
class Campaign:
    # Every row of the spot logs within the study's dates, and one for each airing.
    rows: pd.DataFrame
    airings: pd.DataFrame
    # Viewing rows by source, network, feed and fate.
    channels: pd.DataFrame
    # Households by status and number of impressions.
    households: Counter[tuple[str, int]]
    panel_size: int
    # The share of the panel that had stopped reporting, and is not in its size.
    gone: float

    def count(self, status: str) -> int:
        return sum(n for (own, _), n in self.households.items() if own == status)

    @property
    def matched(self) -> pd.DataFrame:
        """The airings whose audience the panel can show. Only their cost counts."""
        return self.airings[self.airings["is_matched"]]

    def spend(self) -> dict[str, float]:
        totals = {ALL: float(self.matched["cost"].sum())}
        for dimension in DIMENSIONS:
            totals |= self.matched.groupby(f"{dimension}_segment")["cost"].sum().to_dict()  # type: ignore[arg-type]
        return totals

    def frequency(self) -> pa.Table:
        counts: Counter[int] = Counter()
        for (_, impressions), households in self.households.items():
            counts[impressions] += households
        counts[0] += self.panel_size - counts.total()
        return pa.table({"impressions": list(counts), "households": list(counts.values())})


def own_rows(study: Study, warehouse: Warehouse, mart: str) -> str:
    return f"(select * from {warehouse.marts}.{mart} where study_key = {study.key})"


def read_campaign(study: Study, warehouse: Warehouse) -> Campaign:
    def frame(columns: list[str], mart: str) -> pd.DataFrame:
        sql = f"select {', '.join(columns)} from {own_rows(study, warehouse, mart)} as own"
        return pd.DataFrame(warehouse.execute(sql).rows, columns=columns)

    types = {"cost": float, "is_matched": bool, "has_network": bool}
    rows = frame(_AIRING, "tv_airings").astype(types)
    airings = rows[rows["place"] == 1].copy()
    airings["network"] = airings.groupby("network_key")["network"].transform("min")
    for dimension in DIMENSIONS:
        airings[f"{dimension}_segment"] = _segments(airings, dimension)
    counts = warehouse.execute(
        f"select status, impressions, count(*) from {own_rows(study, warehouse, 'tv_households')} "
        "as households group by status, impressions"
    )
    households = Counter({(status, int(seen)): n for status, seen, n in counts.rows})
    size = households.total()
    if panel := spec_of(study).panel:
        ((size,),) = warehouse.execute(
            f"select count(*) from {warehouse.marts}.unit_attributes where rows_{key_of(panel)} > 0"
        ).rows
    channels = frame("source_key network network_key feed fate n_rows".split(), "tv_channels")
    gone = _share_gone(study, warehouse)
    return Campaign(rows, airings, channels, households, round(size * (1 - gone)), gone)


def _share_gone(study: Study, warehouse: Warehouse) -> float:
    """A light viewer's silence says nothing, so the rate among regular viewers stands for all."""
    spec = spec_of(study)
    days = (min(study.as_of, spec.end) - spec.start).days + 1
    ((regular, silent),) = warehouse.execute(
        "select count(*), count(case when during_hours = 0 then 1 end) "
        f"from {own_rows(study, warehouse, 'tv_households')} as own "
        f"where before_hours * {days} >= {_REGULAR_HOURS * spec.history_days}"
    ).rows
    is_plain = days >= _DAYS_TO_TELL and silent >= max(_FEWEST_GONE, _USUALLY_AWAY * regular)
    return float(silent / regular) if is_plain and silent < regular else 0.0


def _segments(airings: pd.DataFrame, dimension: str) -> pd.Series[Any]:
    """The costliest values keep their names. A dimension with only one has no segments."""
    labels = airings[dimension].fillna(NONE).astype(str)
    costs = airings["cost"][airings["is_matched"]].groupby(labels).sum().round(6)
    named = costs.sort_values(ascending=False, kind="stable").index[:MOST_SEGMENTS]
    segments = f"{dimension}=" + labels.where(labels.isin(named), OTHERS)
    return segments.where(airings["is_matched"] & (len(costs) > 1))
