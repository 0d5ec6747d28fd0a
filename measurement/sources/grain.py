"""Recognises dates that are stored as times: most of the column then falls on midnight."""

from datetime import UTC, datetime
from typing import Literal

from measurement.clock import DAY, SECOND, utc_offsets
from measurement.warehouse.base import Warehouse

# Midnight as the value is stored, or once an instant is shown in the source's zone.
type Midnight = Literal["stored", "zoned"]
_SAMPLE_ROWS = 100_000


def midnights(
    warehouse: Warehouse, relation: str, column: str, storage: str, zone: str
) -> Midnight | None:
    if storage == "date":
        return "stored"
    if storage == "text":
        written = f"length({column}) = 10 or {column} like '___________00:00:00%'"
        tests: dict[Midnight, str] = {"stored": written}
    else:
        clock = _time_of_day(column, storage)
        tests = {"stored": f"{clock} = 0"}
        offsets = {-offset % DAY for _, offset in utc_offsets(zone, datetime.now(UTC).year)}
        if storage != "local" and offsets != {0}:
            tests["zoned"] = f"{clock} in ({', '.join(map(str, offsets))})"
    counts = ", ".join(f"count(case when {test} then 1 end)" for test in tests.values())
    # The sample only spares the full count where the times are plainly times.
    for rows in (f"(select {column} from {relation} limit {_SAMPLE_ROWS})", relation):
        ((total, *found),) = warehouse.execute(
            f"select count({column}), {counts} from {rows} as t"
        ).rows
        if max(found) <= total / 100:
            return None
    return next((name for name, count in zip(tests, found, strict=True) if count > total / 2), None)


def _time_of_day(column: str, storage: str) -> str:
    """In microseconds."""
    if storage == "converted":
        return f"{column} % {DAY}"
    if storage == "integer":
        return (
            f"case when {column} < 1e11 then {column} % 86400 * cast({SECOND} as bigint) "
            f"when {column} < 1e14 then {column} % 86400000 * cast(1000 as bigint) "
            f"when {column} < 1e17 then {column} % {DAY} else {column} % {DAY * 1000} / 1000 end"
        )
    parts = {"hour": 3600, "minute": 60, "second": 1}
    seconds = " + ".join(f"extract({part} from {column}) * {size}" for part, size in parts.items())
    return f"({seconds}) * cast({SECOND} as bigint)"
