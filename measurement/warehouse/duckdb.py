"""The embedded warehouse.

A DuckDB file has one writer, and even a reader locks it out. So analysts get a second file with
only the results, which each run replaces by an atomic rename.
"""

import glob
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from measurement.config.project import Project
from measurement.errors import InputError, WarehouseError
from measurement.warehouse.base import Answer, Storage, Warehouse, storage_of
from measurement.warehouse.by_unit import BATCH_ROWS

_LOCK_PATIENCE_SECONDS = 20
_OFFLINE = {"autoinstall_known_extensions": "false"}


def engine_settings(project: Project) -> dict[str, Any]:
    return _OFFLINE | {
        "memory_limit": project.config.warehouse.memory_limit or "3GB",
        "temp_directory": str(project.work_folder / "spill"),
        "preserve_insertion_order": "false",
    }


def connect(
    path: Path | str, settings: dict[str, Any], *, read_only: bool = False
) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, read_only=read_only, config=settings)
    return connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_scan(files: Sequence[Path]) -> str:
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{paths}], union_by_name = true)"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise WarehouseError(f"DuckDB: {str(error).split('LINE ')[0].strip()}") from error


def _answer(cursor: duckdb.DuckDBPyConnection) -> Answer:
    return Answer([column[0] for column in cursor.description or ()], cursor.fetchall())


class DuckDB(Warehouse):
    name = "duckdb"

    def __init__(self, project: Project, path: Path | None) -> None:
        super().__init__(project)
        self.path = path or project.work_folder / "warehouse.duckdb"
        self.shared = (
            path.with_stem(f"{path.stem}_published")
            if path
            else project.folder / "measurement.duckdb"
        )
        if self.path.name.split(".")[0].lower() in (self.results, self.store, self.marts):
            raise InputError(f"warehouse.url: rename {self.path.name}; a schema has that name.")
        self._connection: duckdb.DuckDBPyConnection | None = None

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        while not self._connection:
            try:
                self._connection = connect(self.path, engine_settings(self.project))
            except duckdb.IOException as error:
                if "lock" not in str(error):
                    raise
                if time.monotonic() > deadline:
                    raise WarehouseError(
                        f"Another program has {self.path} open. Close it, and read results from "
                        f"{self.shared}, which never holds up a run."
                    ) from error
                time.sleep(0.2)
        return self._connection

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with _translated():
                connection.close()

    before_dbt = close

    @_translated()
    def execute(self, sql: str) -> Answer:
        return _answer(self.connection.execute(sql))

    @_translated()
    def read_only(self, sql: str) -> Answer:
        def ask(path: Path) -> Answer:
            with connect(path, _OFFLINE, read_only=True) as connection:
                return _answer(connection.execute(sql))

        files = [path for path in (self.shared, self.path) if path.exists()]
        if not files:
            raise InputError("There are no results yet. Run `measure run` first.")
        try:
            return ask(files[0])
        except duckdb.CatalogException:
            # The marts and the sources are only in the warehouse itself.
            return ask(files[-1])

    @_translated()
    def columns(self, relation: str) -> dict[str, Storage] | None:
        try:
            described = self.connection.execute(f"describe select * from {relation}").fetchall()
        except (duckdb.CatalogException, duckdb.BinderException):
            return None
        return {name: storage_of(kind) for name, kind, *_ in described}

    @_translated()
    def append(self, relation: str, rows: pa.Table) -> None:
        self.connection.register("new_rows", rows)
        self.connection.execute(f"insert into {relation} by name from new_rows")
        self.connection.unregister("new_rows")

    def land(self, name: str, files: Sequence[Path]) -> str:
        self.execute(f"create or replace view {self.marts}.{name} as from {parquet_scan(files)}")
        return f"{self.marts}.{name}"

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        with _translated():
            yield from self.connection.execute(sql).to_arrow_reader(BATCH_ROWS)

    def matches(self, expression: str, pattern: str) -> str:
        return f"regexp_matches({expression}, {self.literal(pattern)})"

    def dbt_target(self) -> dict[str, Any]:
        options = engine_settings(self.project)
        return {"type": "duckdb", "path": str(self.path), "config_options": options, "threads": 1}

    def _lock_file(self) -> Path:
        return self.path.with_name(f".{self.path.name}.lock")

    def restore_results(self) -> None:
        if self.shared.exists() and not self.columns(f"{self.store}.versions"):
            self.execute(f"attach {literal(str(self.shared))} as shared (read_only)")
            self._copy_results("shared", self._database())
            self.execute("detach shared")

    def share_results(self) -> None:
        draft = self.shared.with_name(f".{self.shared.name}.draft")
        for leftover in (draft, draft.with_name(f"{draft.name}.wal")):
            leftover.unlink(missing_ok=True)
        self.execute(f"attach {literal(str(draft))} as draft")
        self._copy_results(self._database(), "draft")
        self.execute("checkpoint draft; detach draft")
        draft.replace(self.shared)

    def _database(self) -> str:
        return str(self.execute("select current_database()").rows[0][0])

    def _copy_results(self, source: str, target: str) -> None:
        """Copies every results schema, since several projects may share one warehouse file."""
        home, origin = self._database(), f"database_name = {literal(source)}"
        stores = f"""select schema_name from duckdb_tables()
            where {origin} and table_name = 'versions' and ends_with(schema_name, '_store')"""
        statements = []
        for (store,) in self.execute(stores).rows:
            if source != home and store != self.store:
                continue
            results = store.removesuffix("_store")
            statements += [f"create schema if not exists {schema}" for schema in (store, results)]
            tables = (
                f"select table_name from duckdb_tables() where {origin} and schema_name = '{store}'"
            )
            statements += [
                f"create or replace table {store}.{name} as from {self.quote(source)}.{store}.{name}"
                for (name,) in self.execute(tables).rows
            ]
            statements += self._view_definitions(origin, results)
        script = ";".join(statements)
        self.execute(f"use {self.quote(target)}; begin; {script}; commit; use {self.quote(home)}")

    def _view_definitions(self, origin: str, schema: str) -> list[str]:
        # Analysts' own views may read tables that the copy lacks; ours carry column comments.
        ours = self.execute(
            f"""select table_name, any_value(sql), list([column_name, c.comment])
            from duckdb_columns() as c join duckdb_views() using (database_name, schema_name)
            where table_oid = view_oid and {origin} and schema_name = '{schema}'
                and contains(sql, '{schema}_store.') and c.comment is not null
            group by all"""
        )
        return [
            statement
            for view, definition, comments in ours.rows
            for statement in (
                definition.replace("CREATE VIEW", "create or replace view", 1),
                *(f"comment on column {schema}.{view}.{n} is {literal(c)}" for n, c in comments),
            )
        ]
