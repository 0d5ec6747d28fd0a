"""What the pipeline asks of a warehouse."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import pyarrow as pa
from filelock import BaseFileLock, FileLock, Timeout

from measurement import progress
from measurement.config.project import Project
from measurement.warehouse.by_unit import Mergeable, any_rows, fold, in_parallel, merge, whole_units

# "local" is a timestamp with no offset, and "instant" one with.
type Storage = Literal[
    "text", "integer", "float", "decimal", "boolean", "date", "local", "instant", "other"
]
NUMERIC = ("integer", "float", "decimal", "boolean")
_STORAGE: dict[str, Storage] = {
    r".*\]": "other",
    r"varchar.*|character.*|char.*|text|string.*": "text",
    r"u?(tiny|small|big|huge)?int(eger)?": "integer",
    r"double.*|float|real": "float",
    r"(decimal|numeric).*": "decimal",
    r"boolean": "boolean",
    r"date": "date",
    r"timestamp.* with time zone|timestamptz.*": "instant",
    r"timestamp.*": "local",
}


def storage_of(type_name: str) -> Storage:
    matches = (kind for names, kind in _STORAGE.items() if re.fullmatch(names, type_name.lower()))
    return next(matches, "other")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Warehouse(ABC):
    """A connection that opens on first use. Its failures are raised as WarehouseError."""

    name: ClassVar[str]
    double: ClassVar[str] = "double"
    text: ClassVar[str] = "text"
    table_options: ClassVar[str] = ""
    by_run_options: ClassVar[str] = ""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.results = project.config.warehouse.results_schema
        self.store = f"{self.results}_store"
        self.marts = f"{self.results}_marts"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def execute(self, sql: str) -> Answer: ...

    @abstractmethod
    def read_only(self, sql: str) -> Answer:
        """Runs a user's query, which may not change anything."""

    @abstractmethod
    def columns(self, relation: str) -> dict[str, Storage] | None:
        """None if there is no such table or view."""

    @abstractmethod
    def append(self, relation: str, rows: pa.Table) -> None:
        """Adds all of the rows or none."""

    @abstractmethod
    def land(self, name: str, files: Sequence[Path]) -> str:
        """Makes Parquet files readable, and returns their relation."""

    @abstractmethod
    def dbt_target(self) -> dict[str, Any]: ...

    @abstractmethod
    def matches(self, expression: str, pattern: str) -> str:
        """SQL that is true where the text matches the anchored regular expression."""

    def dbt_environment(self) -> dict[str, str]:
        return {}

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        """Streams a large result, where `map_units` runs in this process."""
        raise NotImplementedError

    def table(self, sql: str) -> pa.Table:
        """A whole result of compact rows. With no rows it may have no columns either."""
        batches = list(self.batches(sql))
        return pa.Table.from_batches(batches) if batches else pa.table({})

    def map_units[Statistic: Mergeable](
        self, sql: str, summarise: Callable[[pa.Table], Statistic]
    ) -> Statistic | None:
        """Applies `summarise` to batches of a query's rows, and adds up what it returns.

        A batch holds whole units, sorted by `unit_id`. None means that there were no rows.
        """
        return fold(self._by_unit(sql), summarise)

    def map_rows[Statistic: Mergeable](
        self, sql: str, summarise: Callable[[pa.Table], Statistic]
    ) -> Statistic | None:
        """Like `map_units`, for rows that need no grouping."""
        return merge(in_parallel(summarise, any_rows(self.batches(sql))))

    def append_units(self, relation: str, sql: str, make: Callable[[pa.Table], pa.Table]) -> None:
        """Appends what `make` gives for each batch of whole units."""
        for rows in in_parallel(make, whole_units(self._by_unit(sql))):
            self.append(relation, rows)

    def _by_unit(self, sql: str) -> Iterator[pa.RecordBatch]:
        return self.batches(f"select * from ({sql}) as units order by unit_id")

    def keep_runs(self, relation: str, run_ids: Sequence[str]) -> None:
        """Deletes all other runs' rows from a table that was created `by_run`."""
        kept = ", ".join(map(self.literal, ["", *run_ids]))
        self.execute(f"delete from {relation} where run_id not in ({kept})")

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return self.execute(sql).records()

    def quote(self, identifier: str) -> str:
        return '"' + identifier.replace('"', '""') + '"'

    def literal(self, text: str) -> str:
        return literal(text)

    def type_name(self, kind: pa.DataType) -> str:
        names = {
            pa.string(): self.text,
            pa.float64(): self.double,
            pa.int64(): "bigint",
            pa.int32(): "int",
            pa.bool_(): "boolean",
            pa.date32(): "date",
            pa.timestamp("us"): "timestamp",
        }
        return names[kind]

    def create_schema(self, schema: str) -> None:
        self.execute(f"create schema if not exists {schema}")

    def create_table(self, relation: str, schema: pa.Schema, *, by_run: bool = False) -> None:
        columns = ", ".join(
            f"{self.quote(each.name)} {self.type_name(each.type)}" for each in schema
        )
        options = f"{self.table_options} {self.by_run_options * by_run}"
        self.execute(f"create table if not exists {relation} ({columns}) {options}")

    def replace_table(self, relation: str, rows: pa.Table) -> None:
        self.drop_table(relation)
        self.create_table(relation, rows.schema)
        self.append(relation, rows)

    def drop_table(self, relation: str) -> None:
        self.execute(f"drop table if exists {relation}")

    def create_view(self, relation: str, select: str, comments: dict[str, str]) -> None:
        self.execute(f"create or replace view {relation} as {select}")
        self.execute(
            ";".join(
                f"comment on column {relation}.{column} is {self.literal(comment)}"
                for column, comment in comments.items()
            )
        )

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Waits until no other run is using this warehouse. The lock dies with its process."""
        lock = self._take_lock()
        try:
            with self:
                yield
        finally:
            lock.release()

    def _take_lock(self) -> BaseFileLock:
        lock = FileLock(self._lock_file(), is_singleton=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            progress.say("Waiting for another run to finish")
            lock.acquire()
        return lock

    def _lock_file(self) -> Path:
        return self.project.work_folder / "run.lock"

    def before_dbt(self) -> None:  # noqa: B027
        """Makes way for dbt's own connection."""

    def restore_results(self) -> bool:
        """Takes back what `share_results` handed out and this warehouse has lost, if anything."""
        return False

    def share_results(self, create_views: Callable[[], None]) -> None:  # noqa: B027
        """Hands the results to analysts, where they cannot read the warehouse during a run."""
