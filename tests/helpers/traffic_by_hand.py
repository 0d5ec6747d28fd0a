"""Explains a frame of traffic through the product's own SQL, with no dbt run before it."""

from datetime import date, timedelta

import duckdb
import pyarrow as pa

from measurement.clock import day_number
from measurement.sources.columns import attribute_field
from measurement.studies.kpi_change.explanation import Explanation
from measurement.studies.kpi_change.marts import Traffic
from measurement.studies.kpi_change.simulator import ANALYSIS_DAYS, REFERENCE_DAYS, SUPPLY
from measurement.studies.kpi_change.spec import Spec
from measurement.warehouse.duckdb import DuckDB

START = date(2026, 3, 2)
PERIODS = {
    "reference": (START - timedelta(REFERENCE_DAYS), START - timedelta(1)),
    "analysis": (START, START + timedelta(ANALYSIS_DAYS - 1)),
}


class InMemory(DuckDB):
    def __init__(self, rows):
        self.marts, self._connection = "main", duckdb.connect(config={"threads": 1})
        self._connection.from_arrow(rows).create("kpi_traffic")


def explained(rows, as_of=PERIODS["analysis"][1], **settings) -> Explanation:
    """`rows` has `day`, counted from the start of the analysis."""
    periods = {} if "rolling" in settings else PERIODS
    spec = Spec(kind="kpi_change", **periods | {"supply": SUPPLY} | settings)
    features = rows.columns.drop(["day", "volume", "value"])
    numeric = set(rows[features].select_dtypes("number"))
    rows = rows.assign(day=rows.day + day_number(START))
    rows = rows.astype(dict.fromkeys(["volume", "value", *numeric], float))
    table = pa.table(rows.rename(columns={name: attribute_field(name) for name in features}))
    return Traffic(spec, as_of, InMemory(table), numeric).explain()
