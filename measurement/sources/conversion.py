"""Rewrites one of the user's files as Parquet with the role's columns, typed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from measurement.config.roles import ROLES
from measurement.config.sources import Source
from measurement.errors import InputError
from measurement.privacy import private
from measurement.sources import spellings
from measurement.sources.columns import OTHER_CELLS, Wanted, match_columns, other_places
from measurement.sources.csv_files import TOTALS, TOTALS_ADVICE, CsvFile
from measurement.warehouse.base import NUMERIC, Storage, storage_of
from measurement.warehouse.duckdb import parquet_scan

_MISFIT = re.compile(r"misfit <(\w+)> <(.*)>", re.DOTALL)
_TIME_FORMS = {"local": spellings.LOCAL, "instant": spellings.INSTANT, "date": spellings.DATE}
_COMMA_ADVICE = "; for 1.234,5 set `decimal: ','`"
_ADVICE = {
    "text": "It runs over a line break, so a quote is probably left open.",
    "number": f"It is not a number. Correct or empty it{_COMMA_ADVICE}.",
    "time": "It is not a time. Write it as 2026-03-01 14:30:00, with or without an offset.",
}


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


class _MisfitError(InputError):
    pass


@dataclass
class _Column:
    wanted: Wanted
    place: int
    storage: Storage
    # For text that holds numbers or times, how they are written.
    decimal: str | None = None
    date_order: str | None = None
    has_broadcast_days: bool = False
    has_guards: bool = False
    is_category: bool = False
    ends_in_point_zero: bool = False

    @property
    def cell(self) -> str:
        return f"c{self.place}"

    def expressions(self) -> dict[str, str]:
        field, cell, content = self.wanted.field, self.cell, self.wanted.content
        if content == "time":
            value, form = f"epoch_us({cell})", str(_TIME_FORMS.get(self.storage))
            if self.storage not in _TIME_FORMS:
                value, form = self.time(self.date_order)
                value = self._or_fail(value)
            return {field: value, f"{field}_form": f"cast({form} as int)"}
        if content == "text" or self.is_category:
            return {field: self._text()}
        if self.storage in NUMERIC:
            return {field: f"cast({cell} as double)"}
        text = f"cast({cell} as text)"
        read = (
            spellings.number(text, self.decimal) if self.decimal else spellings.plain_number(text)
        )
        if self.decimal and content == "number":
            read = f"coalesce({read}, {spellings.percentage(text, self.decimal)})"
        if field == "duration_seconds":
            read = f"coalesce({read}, {spellings.seconds(text)})"
        return {field: self._or_fail(read)}

    def time(self, date_order: str | None) -> tuple[str, str]:
        text = f"cast({self.cell} as text)"
        if self.has_broadcast_days:
            return spellings.broadcast_time(text, date_order)
        return spellings.time(text, date_order), spellings.time_form(text)

    def _text(self) -> str:
        cell = self.cell
        if self.storage in ("float", "decimal"):
            # pandas saves whole ids as 7.0 when any is missing.
            return f"""case when {cell} = floor({cell}) then cast(cast({cell} as hugeint) as text)
                when not isnan({cell}) then cast({cell} as text) end"""
        if self.ends_in_point_zero:
            return f"left({cell}, length({cell}) - 2)"
        if self.storage != "text" or self.is_category:
            return f"cast({cell} as text)"
        text = rf"regexp_replace({cell}, '^''([-=+@])', '\1')" if self.has_guards else cell
        return f"case when contains({cell}, chr(10)) then {self._fail()} else {text} end"

    def _fail(self) -> str:
        return f"error('misfit <{self.wanted.field}> <' || cast({self.cell} as text) || '>')"

    def _or_fail(self, value: str) -> str:
        absent = spellings.not_given(f"cast({self.cell} as text)")
        return f"coalesce({value}, case when not {absent} then {self._fail()} end)"


class Conversion:
    def __init__(
        self,
        engine: duckdb.DuckDBPyConnection,
        path: Path,
        source: Source,
        wanted: Sequence[Wanted],
    ) -> None:
        self._engine, self._path = engine, path
        self._csv = None if is_parquet(path) else CsvFile.open(path, source.encoding, wanted)
        if self._csv:
            found = [(header, "text") for header in self._csv.headers]
        else:
            described = engine.execute(f"describe from {parquet_scan([path])}").fetchall()
            found = [(name, kind) for name, kind, *_ in described]
        self.headers = [header for header, _ in found]
        role = ROLES[source.role]
        styles = source.decimal, source.date_order, role.has_broadcast_days, role.has_guards
        matched = match_columns(wanted, self.headers, path.name)
        self._columns = [
            _Column(each, place, storage_of(found[place][1]), *styles)
            for each, place in matched.items()
        ]
        self._others = other_places(source.role, matched, self.headers)
        self._time = next((n for each, n in matched.items() if each.field == role.time), None)

    def write(self, target: Path) -> None:
        """Most files are plainly written and take one pass. Any other is surveyed first."""
        for column in self._columns:
            column.ends_in_point_zero = self._holds_float_ids(column)
        has_attributes = any(each.wanted.content == "attribute" for each in self._columns)
        if not has_attributes and not self._may_have_decimal_commas:
            try:
                return self._copy(target)
            except _MisfitError:
                pass
        for column in self._columns:
            if column.wanted.content == "time" and column.storage == "text":
                column.date_order = column.date_order or self._find_date_order(column)
            elif column.wanted.content in ("number", "attribute") and column.storage not in NUMERIC:
                self._find_number_style(column)
        return self._copy(target)

    @property
    def _may_have_decimal_commas(self) -> bool:
        return self._csv is not None and self._csv.separator != ","

    def _holds_float_ids(self, column: _Column) -> bool:
        """Whether every id is written like 7.0, as pandas does once any is missing."""
        field = column.wanted.field
        if (
            not self._csv
            or not field.endswith("_id")
            or not self._csv.starts_with_floats(column.place)
        ):
            return False
        others = (
            rf"select 1 from {{cells}} where not regexp_full_match({column.cell}, '\d+\.0') limit 1"
        )
        return not self._run(others)

    def _copy(self, target: Path) -> None:
        fields = [
            f"{sql} as {name}" for c in self._columns for name, sql in c.expressions().items()
        ]
        # Even with no such cells, since all of a source's files need the same columns.
        cells = ", ".join(f"cast(c{place} as text)" for place in self._others)
        fields.append(f"cast({f'hash({cells})' if cells else 'null'} as text) as {OTHER_CELLS}")
        copy = f"copy (select {', '.join(fields)} from {{cells}}) to $target"
        self._run(copy, self._others, target=str(target))

    def _compare(
        self, column: _Column, first: str, second: str
    ) -> tuple[int, int, int, str | None]:
        """Counts the cells and those that each reading fits, and finds one that they dispute."""
        cell = f"cast({column.cell} as text)"
        ((cells, fit_first, fit_second, disputed),) = self._run(
            f"""select count(*), count(one), count(two), min(cell) filter (one <> two) from (
                select {cell} as cell, {first} as one, {second} as two from {{cells}}
                where not {spellings.not_given(cell)})"""
        )
        return cells, fit_first, fit_second, disputed

    def _find_date_order(self, column: _Column) -> str:
        readings = (column.time(order)[0] for order in ("day_first", "month_first"))
        _, day_first, month_first, disputed = self._compare(column, *readings)
        if day_first == month_first and disputed:
            advice = "It could start with the day or the month. Set the source's `date_order` to "
            raise InputError(self._about(column, disputed, advice + "day_first or month_first."))
        return "day_first" if day_first > month_first else "month_first"

    def _find_number_style(self, column: _Column) -> None:
        readings = (spellings.number(f"cast({column.cell} as text)", mark) for mark in ".,")
        cells, point, comma, disputed = self._compare(column, *readings)
        if column.wanted.content == "attribute" and max(point, comma) < cells / 2:
            column.is_category = True
        elif not column.decimal:
            if point == comma and disputed and ("," in disputed or self._may_have_decimal_commas):
                advice = "Its mark could be for decimals or thousands. Set the source's `decimal`."
                raise InputError(self._about(column, disputed, advice))
            column.decimal = "," if comma > point else "."

    def _run(self, sql: str, more: Sequence[int] = (), **parameters: str) -> list[Any]:
        faults: list[Exception] = []
        places = sorted({*(column.place for column in self._columns), *more})
        if self._csv:
            self._engine.register("csv_rows", self._csv.cells(places, faults, self._time))
            tidy = ", ".join(f"nullif({_trimmed(f'c{place}')}, '') as c{place}" for place in places)
            cells = f"(select {tidy} from csv_rows)"
        else:
            named = ", ".join(f"#{place + 1} as c{place}" for place in places)
            cells = f"(select {named} from {parquet_scan([self._path])})"
        try:
            return self._engine.execute(sql.replace("{cells}", cells), parameters).fetchall()
        except duckdb.Error as error:
            if faults:
                raise faults[0] from None
            if not (misfit := _MISFIT.search(str(error))):
                raise
            column = next(each for each in self._columns if each.wanted.field == misfit[1])
            advice = _ADVICE.get(column.wanted.content, _ADVICE["number"])
            if re.match(TOTALS, misfit[2]):
                advice = f"It {TOTALS_ADVICE}"
            elif "," not in misfit[2]:
                advice = advice.replace(_COMMA_ADVICE, "")
            raise _MisfitError(self._about(column, misfit[2], advice)) from None

    def _about(self, column: _Column, cell: str, advice: str) -> str:
        line = self._csv.line_of(column.place, cell) if self._csv else None
        where = f"{self._path.name}, line {line}" if line else self._path.name
        holds = f"{where}: the column {self.headers[column.place]!r} holds"
        public = private(f"{holds} a value that cannot be read.", f"{holds} {cell[:60]!r}.")
        return f"{public} {advice}"


def _trimmed(cell: str) -> str:
    # Trimming decodes every character, so it is kept for the few cells that could need it.
    edges = f"ascii({cell}) not between 33 and 126 or {cell} like '% ' or {cell} like '%\u00a0'"
    return f"case when {edges} then trim({cell}) else {cell} end"
