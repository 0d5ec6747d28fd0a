"""Selects of a study's opportunities and events together, for passes over its units."""

from dataclasses import dataclass

import pyarrow as pa

from measurement.studies.common.findings import NONE
from measurement.studies.incrementality.timeline import OPPORTUNITY
from measurement.warehouse.base import Warehouse


@dataclass(frozen=True)
class Streams:
    warehouse: Warehouse
    # The study's rows of each mart, as a table and a `where`.
    bids: str
    events: str
    columns: dict[str, str]
    # By attribute that has too many values for the model: its column, and those values.
    wide: dict[str, tuple[str, list[str]]]

    def _select(
        self, more: dict[str, tuple[str, str]], of_bids: str = "true", of_events: str = "true"
    ) -> str:
        double = self.warehouse.double
        zero = f"cast(0 as {double})"
        own = {"won": "won", "submitted": "submitted", **self.columns}
        cells = {
            "slot": (str(OPPORTUNITY), "slot"),
            "value": (f"case when won = 1 and cost > 0 then cost else {zero} end", "value"),
            "submit_probability": ("submit_probability", zero),
            **{name: (sql, "0") for name, sql in own.items()},
            **more,
        }
        bids, events = (
            ", ".join(["unit_id", "time_us", *(f"{sql[side]} as {n}" for n, sql in cells.items())])
            for side in (0, 1)
        )
        return (
            f"select {bids} from {self.bids} and {of_bids} "
            f"union all select {events} from {self.events} and {of_events}"
        )

    @property
    def _converting(self) -> str:
        return f"unit_id in (select unit_id from {self.events} and time_us >= 0)"

    @property
    def everything(self) -> str:
        return self._select({})

    @property
    def with_wide(self) -> str:
        none = self.warehouse.literal(NONE)
        fields = (f"coalesce({field}, {none})" for field, _ in self.wide.values())
        return self._select({f"wide_{n}": (sql, none) for n, sql in enumerate(fields)})

    @property
    def wide_labels(self) -> list[pa.Array]:
        return [pa.array(labels, pa.string()) for _, labels in self.wide.values()]

    def of_converters(self, *, with_ids: bool = False) -> str:
        ids = {"id": ("opportunity_id", "event_id")} if with_ids else {}
        return self._select(ids, self._converting, self._converting)

    @property
    def of_impressions(self) -> str:
        """Credit needs all of a converting unit's opportunities, and only the wins of the rest."""
        return self._select(
            {"id": ("opportunity_id", "event_id")}, f"(won = 1 or {self._converting})"
        )
