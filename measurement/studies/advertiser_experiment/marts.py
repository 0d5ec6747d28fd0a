"""Reads one row for each advertiser."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from measurement.clock import day_end, day_start
from measurement.config.project import key_of
from measurement.errors import InputError
from measurement.privacy import suggest_from_data
from measurement.sources.columns import attribute_field
from measurement.stats.moments import Floats
from measurement.studies.advertiser_experiment.spec import MOST_ADVERTISERS, Spec
from measurement.studies.common.columns import encode
from measurement.studies.common.kind import Plan, config_table
from measurement.studies.common.study import Study
from measurement.warehouse.base import Warehouse


def plan(studies: list[Study], warehouse: Warehouse) -> Plan:
    rows = []
    for study in studies:
        spec, zone = study.settings(Spec), study.config.timezone
        period = spec.period("events", study.as_of)
        times = (
            day_start(period.first, zone),
            day_start(spec.start, zone),
            day_end(period.last, zone),
        )
        rows += [(study.key, *times, key_of(event), event) for event in spec.events(study.config)]
    numbers = "study_key history_us start_us stop_us event_key"
    return Plan({"config_advertisers": config_table(rows, numbers, "event")}, {})


@dataclass(frozen=True)
class Marts:
    study: Study
    warehouse: Warehouse

    def _frame(self, columns: list[str], rest: str) -> pd.DataFrame:
        most = MOST_ADVERTISERS * 2 * len(self.study.settings(Spec).metrics)
        rows = self.warehouse.table(f"select {', '.join(columns)} from {rest} limit {most + 1}")
        if len(rows) > most:
            raise InputError(f"There are more than {MOST_ADVERTISERS:,} advertisers.")
        frame: pd.DataFrame = rows.to_pandas() if len(rows) else pd.DataFrame(columns=columns)
        return frame

    @property
    def enrolled(self) -> str:
        name = self.warehouse.literal(self.study.settings(Spec).experiment_id or self.study.name)
        own = f"coalesce(experiment_id, {name}) = {name}"
        return f"{self.warehouse.marts}.advertiser_pairs where {own}"

    @cached_property
    def roster(self) -> pd.DataFrame:
        """Each row of the pairs, with its fate."""
        rows = self._frame(["source_key", "unit_id", "pair_id", "arm", "daily_loss"], self.enrolled)
        control, arms = self.study.settings(Spec).control, set(rows["arm"])
        if len(arms) > 2 or (len(arms) == 2 and control not in arms):
            hint = suggest_from_data(control, arms)
            raise InputError(f"The pairs need the arm {control!r} and one other. {hint}")
        rows["is_control"] = rows["arm"] == control
        rows = rows.sort_values(["pair_id", "is_control", "unit_id", "daily_loss", "source_key"])
        first = rows[~rows.duplicated(["unit_id", "pair_id", "arm", "daily_loss"])]
        pairs = first.assign(is_twice=first["unit_id"].duplicated(keep=False)).groupby("pair_id")
        controls, twice = (pairs[name].transform("sum") for name in ("is_control", "is_twice"))
        is_whole = (pairs["arm"].transform("size") == 2) & (controls == 1) & (twice == 0)
        fates = is_whole.map({True: "included", False: "broken_pair"})
        return rows.assign(fate=fates.reindex(rows.index, fill_value="repeated"))

    @cached_property
    def members(self) -> pd.DataFrame:
        """Of the whole pairs, each treated advertiser and then its control."""
        return self.roster[self.roster["fate"] == "included"].set_index("unit_id")

    @cached_property
    def totals(self) -> pd.DataFrame:
        columns = ["unit_id", "source_key", "event_key", "is_during", "total", "n_events"]
        own = f"{self.warehouse.marts}.advertiser_totals where study_key = {self.study.key}"
        return self._frame(columns, own)

    def outcomes(self, metric: str, ids: pd.Index[str]) -> Floats:
        """For each advertiser: before the start, and during the study."""
        definition, found = self.study.config.metrics[metric], np.zeros((len(ids), 2))
        rows = self.totals[self.totals["event_key"] == key_of(str(definition.event))]
        rows = rows[rows["unit_id"].isin(ids)]
        values = rows["total" if definition.aggregate == "sum" else "n_events"].to_numpy(float)
        np.add.at(
            found,
            (ids.get_indexer(pd.Index(rows["unit_id"])), rows["is_during"].to_numpy(int)),
            values,
        )
        # Sums in another order must not split a tie differently.
        return found.clip(max=1) if definition.aggregate == "any" else found.round(9)

    def events_used(self, key: str) -> Counter[int]:
        rows = self.totals[self.totals["unit_id"].isin(self.members.index)]
        return Counter(
            {int(str(k)): int(n) for k, n in rows.groupby(key)["n_events"].sum().items()}
        )

    def features(self, ids: pd.Index[str]) -> Floats:
        names = self.study.settings(Spec).covariates
        if not names:
            return np.zeros((len(ids), 0))
        fields = {attribute_field(name): name for name in names}
        rows = self._frame(["unit_id", *fields], f"{self.warehouse.marts}.unit_attributes")
        frame = rows.set_index("unit_id").reindex(ids).rename(columns=fields)
        return np.column_stack(
            [np.zeros((len(ids), 0)), *encode(frame, list(fields.values())).values()]
        )
