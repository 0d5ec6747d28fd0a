"""What each source turned out to be: its relation in the warehouse, and its columns' types."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from measurement.config.project import key_of
from measurement.config.roles import ROLES
from measurement.config.sources import Source
from measurement.errors import InputError, WarehouseError
from measurement.privacy import private
from measurement.sources import spellings
from measurement.sources.columns import (
    OTHER_CELLS,
    Wanted,
    match_columns,
    other_places,
    wanted_columns,
)
from measurement.sources.conversion import is_parquet
from measurement.sources.files import converted, find_files
from measurement.sources.grain import Midnight, midnights
from measurement.warehouse.base import NUMERIC, Storage, Warehouse

_MOST_TOPICS = 100_000
_TIMES = ("date", "local", "instant")
_DATE = (
    "([0-9]{4}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|[0-9]{2}([02468][048]|[13579][26])-02-29)"
)
# A table's text must be in a form that every engine reads alike.
_TEXT_FORMS = {
    "number": r"^([-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?)?$",
    "time": f"^({_DATE}([ T]([01][0-9]|2[0-3]):[0-5][0-9]"
    r"(:[0-5][0-9]([.][0-9]+)?(Z|[-+][0-9][0-9](:[0-9][0-9])?)?)?)?)?$",
}
# A broadcast day's clock runs past midnight.
_BROADCAST_FORMS = _TEXT_FORMS | {"time": _TEXT_FORMS["time"].replace("2[0-3]", "2[0-9]")}
_CLOCK = r"^[0-3]?[0-9]:[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?( ?[AaPp][Mm])?$"


@dataclass(frozen=True)
class Column:
    sql: str
    # "converted" is a time from a file: microseconds, with its form in a second column.
    storage: Storage | Literal["converted"]
    dates_at: Midnight | None = None

    @property
    def is_numeric(self) -> bool:
        return self.storage in NUMERIC


@dataclass(frozen=True)
class Binding:
    relation: str
    columns: dict[str, Column]
    headers: list[str]
    # Its events, campaigns or series, if it leaves days out of the studies that read them.
    topics: list[str] | None = None


@dataclass(frozen=True)
class Bindings:
    found: dict[str, Binding] = field(default_factory=dict)
    # Why each of the other sources could not be read.
    faults: dict[str, str] = field(default_factory=dict)


def bind_sources(warehouse: Warehouse, names: Iterable[str], *, afresh: bool = False) -> Bindings:
    config = warehouse.project.config
    attributes, bindings = cache(config.attributes), Bindings()
    for name in names:
        try:
            own = attributes(config.sources[name].role)
            bindings.found[name] = bind_source(warehouse, name, own, afresh=afresh)
        except InputError as error:
            bindings.faults[name] = f"sources.{name}: {error}"
    return bindings


def bind_source(
    warehouse: Warehouse, name: str, attributes: Iterable[str], *, afresh: bool = False
) -> Binding:
    source = warehouse.project.config.sources[name]
    wanted = wanted_columns(source, attributes)
    if source.table:
        binding = _bind_table(warehouse, source, wanted)
    else:
        binding = _bind_files(warehouse, name, wanted, afresh=afresh)
    if clock := binding.columns.get("aired_time"):
        _require_clock(warehouse, binding.relation, clock)
    if source.excluded_days:
        binding = replace(binding, topics=_topics(warehouse, source, binding))
    return _with_grain(warehouse, source, binding, wanted)


def _topics(warehouse: Warehouse, source: Source, binding: Binding) -> list[str] | None:
    """None where there is no telling, so that it may hold any study's rows."""
    name = ROLES[source.role].topic or "series"
    if name in source.constants:
        return [source.constants[name]]
    if not (column := binding.columns.get(name)) or column.storage in ("float", "decimal"):
        return None
    found = warehouse.execute(
        f"select distinct cast({column.sql} as {warehouse.text}) from {binding.relation} "
        f"where {column.sql} is not null limit {_MOST_TOPICS}"
    ).rows
    return [topic for (topic,) in found] if len(found) < _MOST_TOPICS else None


def _bind(
    warehouse: Warehouse,
    relation: str,
    types: dict[str, Storage],
    wanted: Sequence[Wanted],
    where: str,
    role: str,
) -> Binding:
    headers = list(types)
    matched = match_columns(wanted, headers, where)
    columns = {
        each.field: Column(warehouse.quote(headers[place]), types[headers[place]])
        for each, place in matched.items()
    }
    if others := other_places(role, matched, headers):
        cells = (f"cast({warehouse.quote(headers[place])} as {warehouse.text})" for place in others)
        columns[OTHER_CELLS] = Column(f"concat_ws('|', {', '.join(cells)})", "text")
    return Binding(relation, columns, headers)


def _bind_table(warehouse: Warehouse, source: Source, wanted: Sequence[Wanted]) -> Binding:
    where = f"The table {source.table}"
    parts = [a or b for a, b in re.findall(r'["`]([^"`]+)["`]|([^."`]+)', str(source.table))]
    exact = ".".join(map(warehouse.quote, parts))
    try:
        relation = next((name for name in (exact, exact.lower()) if warehouse.columns(name)), None)
        if relation is None:
            raise InputError(f"{where} does not exist. Correct its `table`, as SCHEMA.NAME.")
        warehouse.execute(f"select * from {relation} where 1 = 0")
    except WarehouseError as error:
        # If the warehouse still answers, the fault is this table's alone.
        warehouse.execute("select 1")
        raise InputError(f"{where} cannot be read. {error}") from None
    binding = _bind(
        warehouse, relation, warehouse.columns(relation) or {}, wanted, where, source.role
    )
    for each in wanted:
        if (column := binding.columns.get(each.field)) and _needs_parsing(each, column):
            forms = _BROADCAST_FORMS if ROLES[source.role].has_broadcast_days else _TEXT_FORMS
            _require_plain_cells(warehouse, relation, each, column, where, forms[each.content])
    instants = any(column.storage == "instant" for column in binding.columns.values())
    if warehouse.name == "spark" and instants and source.timezone not in (None, "UTC"):
        raise InputError(
            f"{where} has TIMESTAMP columns, which Spark takes as instants. Remove `timezone` or, "
            "if they are local clock times, read them through a view as TIMESTAMP_NTZ."
        )
    return binding


def _needs_parsing(wanted: Wanted, column: Column) -> bool:
    if wanted.content == "time":
        return column.storage not in _TIMES
    return wanted.content == "number" and not column.is_numeric


def _require_plain_cells(
    warehouse: Warehouse, relation: str, wanted: Wanted, column: Column, where: str, form: str
) -> None:
    text = f"cast({column.sql} as {warehouse.text})"
    misfit = f"not ({warehouse.matches(text, form)})"
    if wanted.content == "time" and column.storage == "integer":
        # Anything smaller is more likely a date such as 20260301 than seconds since 1970.
        misfit = f"{column.sql} < 100000000"
    if found := warehouse.execute(f"select {text} from {relation} where {misfit} limit 1").rows:
        example = "2026-03-01 14:30:00" if wanted.content == "time" else "1234.5"
        holds = f"{where}: the column {wanted.header!r} holds"
        raise InputError(
            f"{private(f'{holds} a value', f'{holds} {found[0][0][:60]!r},')} which is not a "
            f"{wanted.content} such as {example}. Correct it, or cast it in a view."
        )


def _require_clock(warehouse: Warehouse, relation: str, column: Column) -> None:
    text = f"cast({column.sql} as {warehouse.text})"
    misfits = f"from {relation} where {text} <> '' and not ({warehouse.matches(text, _CLOCK)})"
    if found := warehouse.execute(f"select {text} {misfits} limit 1").rows:
        holds = private("aired_time holds a value", f"aired_time holds {found[0][0][:60]!r},")
        raise InputError(f"{holds} which is not a time of day such as 21:30:00, 25:30 or 9:30 PM.")


def _bind_files(
    warehouse: Warehouse, name: str, wanted: Sequence[Wanted], *, afresh: bool
) -> Binding:
    files, table = find_files(warehouse.project, name), f"file_{key_of(name):x}"
    role = warehouse.project.config.sources[name].role
    if warehouse.name == "duckdb" and (
        in_place := _bind_in_place(warehouse, table, files, wanted, role)
    ):
        return in_place
    parts, headers = converted(warehouse.project, name, files, wanted, afresh=afresh)
    relation = warehouse.land(table, parts)
    types = warehouse.columns(relation) or {}
    columns = {
        each.field: Column(each.field, "converted" if each.content == "time" else types[each.field])
        for each in wanted
        if each.field in types
    }
    columns[OTHER_CELLS] = Column(OTHER_CELLS, "text")
    return Binding(relation, columns, headers)


def _bind_in_place(
    warehouse: Warehouse, table: str, files: Sequence[Path], wanted: Sequence[Wanted], role: str
) -> Binding | None:
    """DuckDB reads Parquet files where they are, if they are alike and nothing needs parsing."""
    try:
        if not all(map(is_parquet, files)) or len({pq.read_schema(file) for file in files}) > 1:
            return None
    except OSError, pa.ArrowException:
        return None
    relation = warehouse.land(table, files)
    binding = _bind(
        warehouse, relation, warehouse.columns(relation) or {}, wanted, files[0].name, role
    )
    for each in wanted:
        if not (column := binding.columns.get(each.field)):
            continue
        is_text = each.content == "attribute" and not column.is_numeric
        if _needs_parsing(each, column) or (is_text and _has_numbers(warehouse, relation, column)):
            return None
    return binding


def _has_numbers(warehouse: Warehouse, relation: str, column: Column) -> bool:
    # As an aggregate, each value is tested once. After `distinct`, every row would be.
    cells = f"select max(cast({column.sql} as text)) as cell from {relation} group by {column.sql}"
    fits = " or ".join(f"{spellings.number('cell', mark)} is not null" for mark in ".,")
    return bool(warehouse.execute(f"select 1 from ({cells}) where {fits} limit 1").rows)


def _with_grain(
    warehouse: Warehouse, source: Source, binding: Binding, wanted: Sequence[Wanted]
) -> Binding:
    zone, columns = source.timezone or warehouse.project.config.timezone, dict(binding.columns)
    for each in wanted:
        column = columns.get(each.field)
        if column and each.content == "time" and each.field != "loaded_at":
            midnight = midnights(warehouse, binding.relation, column.sql, column.storage, zone)
            columns[each.field] = replace(column, dates_at=midnight)
    return replace(binding, columns=columns)
