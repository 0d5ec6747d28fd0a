"""Asks a source's rows the few things that a first configuration depends on."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from measurement.sources.bindings import Binding
from measurement.sources.columns import OTHER_CELLS
from measurement.warehouse.base import Warehouse

_VALUES_SEEN = 20
# Where the size of a whole number tells its unit.
_UNITS_BELOW = {10**11: 10**9, 10**14: 10**6, 10**17: 10**3}


@dataclass(frozen=True)
class Survey:
    warehouse: Warehouse
    binding: Binding

    def _text(self, field: str) -> str:
        return f"cast({self.binding.columns[field].sql} as {self.warehouse.text})"

    def _rows(self, experiment: str | None) -> str:
        if experiment is None:
            return f"{self.binding.relation} where true"
        own = f"{self._text('experiment_id')} = {self.warehouse.literal(experiment)}"
        return f"{self.binding.relation} where {own}"

    def commonest(self, field: str, experiment: str | None = None) -> list[str]:
        if field not in self.binding.columns:
            return []
        found = self.warehouse.execute(
            f"select {self._text(field)} from {self._rows(experiment)} "
            f"and {self._text(field)} <> '' "
            f"group by 1 order by count(*) desc, 1 limit {_VALUES_SEEN}"
        )
        return [value for (value,) in found.rows]

    def days(self, field: str, experiment: str | None) -> tuple[date, date] | None:
        """The first and the last, in UTC."""
        if not (column := self.binding.columns.get(field)):
            return None
        filled = f"{self._rows(experiment)} and {self._text(field)} <> ''"
        (ends,) = self.warehouse.execute(
            f"select min({column.sql}), max({column.sql}) from {filled}"
        ).rows
        if None in ends:
            return None
        if column.storage in ("converted", "integer"):
            ends = tuple(_nanoseconds(each, is_sized=column.storage == "integer") for each in ends)
        first, last = (pd.to_datetime(each, utc=True).date() for each in ends)
        return first, last

    def ids_name_rows(self) -> bool:
        """Whether, but for one in a hundred, the rows that share an event id are copies."""
        fields = ("event_id", "event", "unit_id", "occurred_at", "value", OTHER_CELLS)
        cells = (f"{self._text(each)} as {each}" for each in fields if each in self.binding.columns)
        ((rows, ids),) = self.warehouse.execute(
            "select count(event_id), count(distinct event_id) "
            f"from (select distinct {', '.join(cells)} from {self.binding.relation}) as own"
        ).rows
        return bool(ids >= 0.99 * rows)


def _nanoseconds(time: int, *, is_sized: bool) -> int:
    factors = (factor for below, factor in _UNITS_BELOW.items() if time < below)
    return time * (next(factors, 1) if is_sized else 1000)
