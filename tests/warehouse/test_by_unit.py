import os
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.feeds import stock
from helpers.marks import ENGINES
from measurement.warehouse import open_warehouse
from measurement.warehouse.by_unit import whole_units


@given(st.lists(st.integers(1, 9), max_size=30), st.integers(1, 7), st.integers(1, 12))
def test_batches_hold_whole_units_and_stay_small(unit_sizes, arriving, size):
    ids = [f"u{unit:02}" for unit, count in enumerate(unit_sizes) for _ in range(count)]
    batches = pa.table({"unit_id": pa.array(ids, pa.string())}).to_batches(arriving)
    tables = [table["unit_id"].to_pylist() for table in whole_units(batches, size)]
    assert [unit for table in tables for unit in table] == ids
    assert sum(len(set(table)) for table in tables) == len(unit_sizes)
    assert all(len(table) <= size + arriving + 9 for table in tables)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_function_sees_each_unit_once_and_its_statistics_merge(new_shop, engine):
    def summarise(rows):
        frame = rows.to_pandas()
        totals = frame.groupby("unit_id").value.sum()
        return Counter({"units": len(totals), "squares": int((totals**2).sum()), os.getpid(): 1})

    numbers = "generate_series(0, 599999)" if engine == "postgres" else "range(600000)"
    with open_warehouse(stock(new_shop(engine)).project) as warehouse:
        unit = f"cast(i % 1000 as {warehouse.text})"
        sql = f"select {unit} as unit_id, i % 7 as value from {numbers} as t(i)"
        found = warehouse.map_units(sql, summarise)
        assert warehouse.map_units(f"{sql} where i < 0", summarise) is None
    assert found["units"] == 1000
    assert found["squares"] == sum(
        sum(i % 7 for i in range(unit, 600_000, 1000)) ** 2 for unit in range(1000)
    )
    assert (os.getpid() in found) == (engine != "spark")
