"""Creates and upgrades the result tables, and appends to them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, date, datetime

import pyarrow as pa
from sqlalchemy import BigInteger, Boolean, Date, DateTime, Double, Table, Text

from measurement.errors import InputError
from measurement.results import tables
from measurement.results.rows import Row
from measurement.results.views import HAS_RESULTS, every_run, latest_profiles, latest_runs, views
from measurement.studies.common.details import Detail, Export
from measurement.warehouse.base import Warehouse

_ARROW_TYPES: dict[type, pa.DataType] = {
    Text: pa.string(),
    Double: pa.float64(),
    BigInteger: pa.int64(),
    Boolean: pa.bool_(),
    Date: pa.date32(),
    DateTime: pa.timestamp("us"),
}

# By the version that each leads to: what an upgrade needs beyond new tables and new columns.
# A crash can make one run twice.
MIGRATIONS: dict[int, Callable[[Warehouse], None]] = {}


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def arrow_schema(table: Table) -> pa.Schema:
    return pa.schema([(column.name, _ARROW_TYPES[type(column.type)]) for column in table.columns])


def _stamped(rows: pa.Table, schema: pa.Schema, stamp: Row) -> pa.Table:
    """The rows with the table's columns and types, filled from the stamp or with NULL."""
    columns = [
        rows[each.name].cast(each.type)
        if each.name in rows.column_names
        else pa.repeat(pa.scalar(stamp.get(each.name), each.type), len(rows))
        for each in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


class Store:
    def __init__(self, warehouse: Warehouse) -> None:
        self.warehouse = warehouse
        self.schema = warehouse.store
        self.runs = every_run(self.schema)

    def version(self) -> int:
        """0 before the first run. A schema from a later release is refused."""
        warehouse, found = self.warehouse, 0
        if warehouse.columns(f"{self.schema}.versions"):
            found = warehouse.execute(f"select max(version) from {self.schema}.versions").rows[0][0]
        if (found or 0) > tables.SCHEMA_VERSION:
            raise InputError(
                f"The results have schema version {found}, and this release knows only up to "
                f"{tables.SCHEMA_VERSION}. Upgrade causal-measurement. Nothing was changed."
            )
        return found or 0

    def prepare(self, *, afresh: bool = False) -> None:
        """Every step can be repeated, and the version is written last."""
        warehouse = self.warehouse
        afresh = warehouse.restore_results() or afresh
        found = self.version()
        # The view of alerts is made last. Restored results need views of their own version.
        has_views = not afresh and warehouse.columns(f"{warehouse.results}.alerts")
        if found == tables.SCHEMA_VERSION and has_views:
            return
        warehouse.create_schema(self.schema)
        for table in tables.metadata.tables.values():
            relation, schema = f"{self.schema}.{table.name}", arrow_schema(table)
            warehouse.create_table(relation, schema, by_run="latest_only" in table.info)
            present = warehouse.columns(relation) if found else schema.names
            for column in (each for each in schema if each.name not in (present or ())):
                definition = f"{warehouse.quote(column.name)} {warehouse.type_name(column.type)}"
                warehouse.execute(f"alter table {relation} add column {definition}")
        for version, migrate in sorted(MIGRATIONS.items()):
            if 0 < found < version:
                migrate(warehouse)
        self._create_views()
        if found < tables.SCHEMA_VERSION:
            self.append(tables.versions, [{"version": tables.SCHEMA_VERSION}])

    def _create_views(self) -> None:
        """Replaced in place, never dropped, so analysts keep their grants and their own views."""
        warehouse = self.warehouse
        warehouse.create_schema(warehouse.results)
        for name, view in views(self.schema).items():
            warehouse.create_view(f"{warehouse.results}.{name}", view.select, view.comments)

    def share(self) -> None:
        self.warehouse.share_results(self._create_views)

    def append(self, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            batch = pa.Table.from_pylist(list(rows), arrow_schema(table))
            self.warehouse.append(f"{self.schema}.{table.name}", batch)

    def append_detail(self, detail: Detail, stamp: Row) -> None:
        if len(detail.rows):
            rows = _stamped(detail.rows, arrow_schema(tables.metadata.tables[detail.table]), stamp)
            self.warehouse.append(f"{self.schema}.{detail.table}", rows)

    def export(self, export: Export, make: Callable[[pa.Table], pa.Table], stamp: Row) -> None:
        schema = arrow_schema(tables.metadata.tables[export.table])
        self.warehouse.append_units(
            f"{self.schema}.{export.table}",
            export.select,
            lambda units: _stamped(make(units), schema, stamp),
        )

    def forget_superseded(self, kinds: Collection[str]) -> None:
        """From the kinds' largest tables, removes the rows that no view shows any longer."""
        if own := [each for each in tables.of_kinds if each.info.get("latest_only") in kinds]:
            shown = [row["computed_by"] for row in self.warehouse.rows(latest_runs(self.runs))]
            for table in own:
                self.warehouse.keep_runs(f"{self.schema}.{table.name}", shown)

    def forget_old_profiles(self) -> None:
        sources = self.warehouse.project.config.sources
        latest = self.warehouse.execute(latest_profiles(self.schema)).rows
        kept = {run_id for source, run_id in latest if source in sources}
        self.warehouse.keep_runs(f"{self.schema}.{tables.source_profiles.name}", sorted(kept))

    def previous_runs(self, as_of: date) -> dict[str, Row]:
        """By study, the latest run with results for this day or an earlier one."""
        condition = f"{HAS_RESULTS} and as_of <= date '{as_of}'"
        return {row["study"]: row for row in self.warehouse.rows(latest_runs(self.runs, condition))}

    def next_run_number(self) -> int:
        ((last,),) = self.warehouse.execute(f"select max(run_number) from {self.schema}.runs").rows
        return int(last or 0) + 1

    def standing_runs(self, columns: str, condition: str = "true") -> list[Row]:
        """Those that are not withdrawn."""
        return self.warehouse.rows(
            f"select {columns} from {self.runs} as runs "
            f"where withdrawn_because is null and {condition}"
        )

    def withdraw(self, run_ids: Iterable[str], reason: str) -> None:
        rows = [{"run_id": each, "reason": reason, "withdrawn_at": now()} for each in run_ids]
        self.append(tables.withdrawals, rows)

    def details(self, table: Table, run_ids: Sequence[str], condition: str = "true") -> list[Row]:
        if not run_ids:
            return []
        wanted = ", ".join(map(self.warehouse.literal, run_ids))
        return self.warehouse.rows(
            f"select * from {self.schema}.{table.name} where run_id in ({wanted}) and {condition}"
        )
