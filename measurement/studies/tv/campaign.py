"""Reads what a campaign aired, what that cost, and whom it reached."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from measurement.config.project import key_of
from measurement.studies.findings import ALL
from measurement.studies.kind import Study
from measurement.studies.tv.plan import spec_of
from measurement.warehouse.base import Warehouse

DIMENSIONS = ("network", "daypart", "creative")
MOST_SEGMENTS = 20
_AIRING = """source_key airing_key place network network_key feed creative daypart cost costs_differ
has_network is_matched""".split()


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
    return Campaign(rows, airings, channels, households, size)


def _segments(airings: pd.DataFrame, dimension: str) -> "pd.Series[Any]":
    """The costliest values keep their names. A dimension with only one has no segments."""
    labels = airings[dimension].fillna("(none)").astype(str)
    costs = airings["cost"][airings["is_matched"]].groupby(labels).sum().round(6)
    named = costs.sort_values(ascending=False, kind="stable").index[:MOST_SEGMENTS]
    segments = f"{dimension}=" + labels.where(labels.isin(named), "(others)")
    return segments.where(airings["is_matched"] & (len(costs) > 1))
