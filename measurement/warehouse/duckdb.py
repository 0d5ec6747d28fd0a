"""The embedded warehouse.

A DuckDB file has one writer, and even a reader locks it out. So analysts get a second file with
only the results, which each run replaces by an atomic rename.
"""

import glob
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa

from measurement import progress
from measurement.config.project import Project
from measurement.errors import InputError, WarehouseError
from measurement.privacy import without_cells
from measurement.warehouse.base import Answer, Storage, Warehouse, literal, storage_of
from measurement.warehouse.by_unit import BATCH_ROWS

_LOCK_PATIENCE_SECONDS = 20
# Saves memory in bulk writes. Never for reads: it also shuffles the batches of a sorted result.
UNORDERED = {"preserve_insertion_order": "false"}
_DAMAGE = re.compile(r"not a valid DuckDB|[Cc]orrupt|read (enough|all) bytes|Serialization|\bWAL\b")
_IN_USE = re.compile(r"\block\b|file handle conflict")
_WITH_NO_RUN = ("alerts", "calibrations", "deliveries", "versions", "withdrawals")
_OFFLINE = {"autoinstall_known_extensions": "false"}


def engine_settings(project: Project) -> dict[str, Any]:
    return _OFFLINE | {
        "memory_limit": project.config.warehouse.memory_limit or "3GB",
        "temp_directory": str(project.work_folder / "spill"),
    }


def connect(
    path: Path | str, settings: dict[str, Any], *, read_only: bool = False
) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(path, read_only=read_only, config=settings)
    return connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")


def _require_whole(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    """A file that was cut short can open, and fail only when its lost blocks are read."""
    if path.with_name(f"{path.name}.wal").exists():
        return
    sizes = connection.execute(
        "select used_blocks * block_size from pragma_database_size() "
        "where database_name = current_database()"
    ).fetchall()
    if any(size > path.stat().st_size for (size,) in sizes):
        raise duckdb.IOException(f"{path} is corrupt: it is shorter than its contents.")


def parquet_scan(files: Sequence[Path]) -> str:
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{paths}], union_by_name = true)"


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        message = without_cells(str(error).split("LINE ")[0].strip())
        raise WarehouseError(f"DuckDB: {message}") from None


def _answer(cursor: duckdb.DuckDBPyConnection) -> Answer:
    return Answer([column[0] for column in cursor.description or ()], cursor.fetchall())


class DuckDB(Warehouse):
    name = "duckdb"

    def __init__(self, project: Project, path: Path | None) -> None:
        super().__init__(project)
        self.path = path or project.work_folder / "warehouse.duckdb"
        # A file that the user named also holds their sources, so it is never made again.
        self._is_own = path is None
        stem = f"{path.stem}_published" if path else "measurement"
        suffix = "" if self.results == "results" else f"_{self.results}"
        self.shared = (path.parent if path else project.folder) / f"{stem}{suffix}.duckdb"
        if self.path.name.split(".")[0].lower() in (self.results, self.store, self.marts):
            raise InputError(f"warehouse: {self.path.name} cannot be used; a schema has that name.")
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._reader: duckdb.DuckDBPyConnection | None = None

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        while not self._connection:
            try:
                opened = connect(self.path, engine_settings(self.project))
                try:
                    _require_whole(opened, self.path)
                except duckdb.Error:
                    opened.close()
                    raise
                self._connection = opened
            except duckdb.Error as error:
                if self._is_own and _DAMAGE.search(str(error)) and self.path.exists():
                    progress.warn(f"{self.path} is damaged, and is made again.")
                    self.path.unlink()
                    self.path.with_suffix(".duckdb.wal").unlink(missing_ok=True)
                elif not _IN_USE.search(str(error)):
                    raise
                elif time.monotonic() > deadline:
                    raise WarehouseError(
                        f"Another program has {self.path} open. Close it, and read results from "
                        f"{self.shared}, which never holds up a run."
                    ) from error
                time.sleep(0.2)
        return self._connection

    def close(self) -> None:
        self._close_reader()
        connection, self._connection = self._connection, None
        if connection:
            with _translated():
                connection.close()

    def _close_reader(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    before_dbt = close

    @_translated()
    def execute(self, sql: str) -> Answer:
        return _answer(self.connection.execute(sql))

    @_translated()
    def read_only(self, sql: str) -> Answer:
        if self.shared.exists():
            # Kept open, since a report asks thousands of small questions.
            self._reader = self._reader or connect(self.shared, _OFFLINE, read_only=True)
            try:
                return _answer(self._reader.execute(sql))
            except duckdb.CatalogException:
                # The marts and the sources are only in the warehouse itself.
                if not self.path.exists():
                    raise
        if not self.path.exists():
            raise InputError("There are no results yet. Run `measure run` first.")
        with connect(self.path, _OFFLINE, read_only=True) as connection:
            return _answer(connection.execute(sql))

    @_translated()
    def columns(self, relation: str) -> dict[str, Storage] | None:
        try:
            described = self.connection.execute(f"describe select * from {relation}").fetchall()
        except duckdb.CatalogException, duckdb.BinderException:
            return None
        return {name: storage_of(kind) for name, kind, *_ in described}

    @_translated()
    def append(self, relation: str, rows: pa.Table) -> None:
        self.connection.register("new_rows", rows)
        self.connection.execute(f"insert into {relation} by name from new_rows")
        self.connection.unregister("new_rows")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """Without one, each statement would wait for the disk."""
        with _translated():
            self.connection.begin()
            try:
                yield
            except BaseException:
                self.connection.rollback()
                raise
            self.connection.commit()

    def replace_table(self, relation: str, rows: pa.Table) -> None:
        with self._transaction():
            super().replace_table(relation, rows)

    def create_view(self, relation: str, select: str, comments: dict[str, str]) -> None:
        with self._transaction():
            super().create_view(relation, select, comments)

    def land(self, name: str, files: Sequence[Path]) -> str:
        self.execute(f"create or replace view {self.marts}.{name} as from {parquet_scan(files)}")
        return f"{self.marts}.{name}"

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        # A cursor of its own lets the connection write meanwhile.
        with _translated(), self.connection.cursor() as reader:
            yield from reader.sql(sql).to_arrow_reader(BATCH_ROWS)

    def matches(self, expression: str, pattern: str) -> str:
        return f"regexp_matches({expression}, {self.literal(pattern)})"

    def dbt_target(self) -> dict[str, Any]:
        """dbt parses again when these change, so paths are from the project's folder."""

        def relative(path: Path) -> str:
            folder = self.project.folder
            return str(path.relative_to(folder) if path.is_relative_to(folder) else path)

        options = engine_settings(self.project) | UNORDERED
        options["temp_directory"] = relative(Path(options["temp_directory"]))
        return {
            "type": "duckdb",
            "path": relative(self.path),
            "config_options": options,
            "threads": 1,
        }

    def _lock_file(self) -> Path:
        return self.path.with_name(f".{self.path.name}.lock")

    def restore_results(self) -> bool:
        """The work folder may be missing, or an older copy."""
        if not self.shared.exists():
            return False
        copy = self.project.work_folder / "analysts_copy.duckdb"
        try:
            self._attach_shared(copy)
            with self._transaction():
                return self._merge_store()
        except WarehouseError as error:
            if not _DAMAGE.search(str(error)) or self.path.name in str(error):
                raise
            aside = self.shared.replace(self.shared.with_suffix(f".damaged-{uuid4().hex[:8]}"))
            progress.warn(f"{self.shared.name} is damaged, and was moved to {aside.name}.")
            return False
        finally:
            self.execute("detach database if exists analysts_copy")
            copy.unlink(missing_ok=True)

    def _attach_shared(self, copy: Path) -> None:
        try:
            self.execute(f"attach {literal(str(self.shared))} as analysts_copy (read_only)")
        except WarehouseError as error:
            if not _IN_USE.search(str(error)):
                raise
            shutil.copyfile(self.shared, copy)
            self.execute(f"attach {literal(str(copy))} as analysts_copy (read_only)")

    def _merge_store(self) -> bool:
        """Adds the analysts' rows that are missing here, and says whether there were any."""
        names = self._store_tables("analysts_copy")
        own, theirs = self.store, f"analysts_copy.{self.store}"
        lost_runs = (
            f"run_id in (select run_id from {theirs}.runs except select run_id from {own}.runs)"
        )

        def missing(name: str) -> str:
            if name not in _WITH_NO_RUN:
                return f"from {theirs}.{name} where {lost_runs}"
            columns = ", ".join(map(self.quote, self.columns(f"{theirs}.{name}") or ()))
            return f"from {theirs}.{name} except select {columns} from {own}.{name}"

        telling = names & {"runs", *_WITH_NO_RUN}
        if names <= self._store_tables(self._home) and not any(
            self.execute(f"{missing(name)} limit 1").rows for name in telling
        ):
            return False
        self.create_schema(own)
        for name in names:
            self.execute(f"create table if not exists {own}.{name} as from {theirs}.{name} limit 0")
            for column, kind, *_ in self.execute(f"describe {theirs}.{name}").rows:
                self.execute(
                    f"alter table {own}.{name} add if not exists {self.quote(column)} {kind}"
                )
        for name in sorted(names, key=lambda name: name == "runs"):
            self.execute(f"insert into {own}.{name} by name {missing(name)}")
        return True

    @property
    def _home(self) -> str:
        return str(self.execute("select current_database()").rows[0][0])

    def _store_tables(self, database: str) -> set[str]:
        found = self.execute(
            "select table_name from duckdb_tables() "
            f"where database_name = {literal(database)} and schema_name = '{self.store}'"
        )
        return {name for (name,) in found.rows if name.isidentifier()}

    def share_results(self, create_views: Callable[[], None]) -> None:
        draft = self.shared.with_name(f".{self.shared.name}.draft")
        for leftover in (draft, draft.with_name(f"{draft.name}.wal")):
            leftover.unlink(missing_ok=True)
        home = self._home
        self.execute(f"attach {literal(str(draft))} as analysts_copy; use analysts_copy")
        self._copy_store(home)
        create_views()
        self.execute(f"use {self.quote(home)}; checkpoint analysts_copy; detach analysts_copy")
        self._close_reader()
        draft.replace(self.shared)

    def _copy_store(self, database: str) -> None:
        """Into the database in use, all or nothing."""
        copies = "".join(
            f"create or replace table {table} as from {self.quote(database)}.{table};"
            for table in (
                f"{self.store}.{self.quote(name)}" for name in self._store_tables(database)
            )
        )
        self.execute(f"begin; create schema if not exists {self.store}; {copies} commit")
