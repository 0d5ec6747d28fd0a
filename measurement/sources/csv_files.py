"""Finds the table in a CSV file, and streams its cells as text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from measurement.errors import InputError
from measurement.sources.columns import Wanted, loosely

_SEPARATORS = ",;\t|"
_LINES_SEARCHED = 100
TOTALS = r"(?i)\s*((grand |sub-?)?totals?|sum|summe|gesamt\w*)\b"
TOTALS_ADVICE = "looks like a row of totals. Remove that row."


@dataclass(frozen=True)
class CsvFile:
    path: Path
    encoding: str
    separator: str
    header_line: int
    headers: list[str]
    has_rows: bool
    first_lines: list[str]

    @classmethod
    def open(cls, path: Path, encoding: str, wanted: Sequence[Wanted]) -> CsvFile:
        """The header is the first line that names the most of the wanted columns."""
        with _text(path, encoding) as text:
            lines = [line.lstrip("\ufeff") for line in islice(text, 2 * _LINES_SEARCHED)]
        if not any(line.strip() for line in lines):
            raise InputError(f"{path.name} is empty: it has not even a header.")
        if "\0" in lines[0]:
            raise UnicodeError
        names = {loosely(each.header) for each in wanted}
        candidates = [
            (
                number,
                separator,
                [cell.strip() for cell in next(csv.reader([line], delimiter=separator))],
            )
            for number, line in enumerate(lines[:_LINES_SEARCHED], 1)
            for separator in _SEPARATORS
            if line.strip()
        ]
        number, separator, headers = max(
            candidates, key=lambda each: (len(names & set(map(loosely, each[2]))), len(each[2]))
        )
        has_rows = len(lines) == 2 * _LINES_SEARCHED or any(line.strip() for line in lines[number:])
        return cls(path, encoding, separator, number, headers, has_rows, lines[number:])

    def starts_with_floats(self, place: int) -> bool:
        rows = csv.reader(self.first_lines, delimiter=self.separator)
        return any(len(row) > place and row[place].endswith(".0") for row in rows)

    def cells(
        self, places: Sequence[int], faults: list[Exception], time: int | None = None
    ) -> pa.RecordBatchReader:
        """Streams columns `c0`, `c1`... by place. A reader in C++ loses a fault's type, so it is
        also added to `faults`. A row with nothing in the column `time` may be one of totals."""
        schema = pa.schema([(f"c{place}", pa.string()) for place in places])

        def batches() -> Iterator[pa.RecordBatch]:
            try:
                for batch in self._batches(faults) if self.has_rows else ():
                    if time is not None:
                        self._refuse_totals(batch, time)
                    yield batch.select(schema.names)
            except (pa.ArrowException, OSError, ValueError) as error:
                faults.append(UnicodeError() if "invalid UTF8" in str(error) else error)
                raise

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _refuse_totals(self, batch: pa.RecordBatch, time: int) -> None:
        if not pc.any(is_undated := pc.equal(batch[time], "")).as_py():
            return
        for place, cells in enumerate(batch.filter(is_undated).columns):
            labels = cells.filter(pc.match_substring_regex(cells, f"^{TOTALS}"))
            if len(labels):
                line = self.line_of(place, labels[0].as_py().strip(), without=time)
                raise InputError(f"{self.path.name}, line {line}, {TOTALS_ADVICE}")

    def _batches(self, faults: list[Exception]) -> Iterator[pa.RecordBatch]:
        def on_ragged_row(row: Any) -> str:
            if not row.text.strip(f' \t"\x1a{self.separator}'):
                return "skip"
            fault = (
                f"has {row.actual_columns} cells where the header has {row.expected_columns}. "
                f"Complete or remove the row, and quote any cell that holds {self.separator!r}."
            )
            if any(re.match(TOTALS, cell.strip('"')) for cell in row.text.split(self.separator)):
                fault = TOTALS_ADVICE
            where = self._line_with(row.text.splitlines()[0])
            faults.append(InputError(f"{self.path.name}{where} {fault}"))
            return "error"

        last, names = "", [f"c{place}" for place in range(len(self.headers))]
        for batch in pyarrow.csv.open_csv(
            pa.input_stream(self.path),
            pyarrow.csv.ReadOptions(
                skip_rows=self.header_line,
                column_names=names,
                encoding=self.encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ):
            last = batch.columns[-1][-1].as_py() if len(batch) else last
            yield _without_empty_rows(batch)
        # An unclosed quote in the last column swallows the rest of the file without complaint.
        if self.separator in last.partition("\n")[2]:
            where = self._line_with('"' + last.splitlines()[0])
            raise InputError(f"{self.path.name}{where} opens a quote that never closes. Remove it.")

    def _line_with(self, fragment: str) -> str:
        with _text(self.path, self.encoding, "replace") as text:
            lines = islice(enumerate(text, 1), self.header_line, None)
            found = (n for n, line in lines if line.rstrip("\r\n").endswith(fragment))
            return f", line {number}," if (number := next(found, None)) else " has a row that"

    def line_of(self, place: int, cell: str, without: int | None = None) -> int | None:
        with _text(self.path, self.encoding, "replace") as text:
            rows = csv.reader(islice(text, self.header_line, None), delimiter=self.separator)
            for row in rows:
                is_found = len(row) > max(place, without or 0) and row[place].strip() == cell
                if is_found and (without is None or not row[without]):
                    return self.header_line + rows.line_num
        return None


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    filled = pa.scalar(False)
    for cells in batch.columns:
        filled = pc.or_(filled, pc.not_equal(pc.ascii_trim_whitespace(cells), ""))
        if pc.all(filled).as_py():
            return batch
    return batch.filter(filled)


def _text(path: Path, encoding: str, errors: str = "strict") -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), encoding, errors, newline="")
