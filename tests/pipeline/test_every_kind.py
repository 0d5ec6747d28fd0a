"""Tests that each kind of study inherits, through its simulator."""

from datetime import date

import pandas as pd
import pytest
from support import assert_same_estimates, on_spark, one

from measurement.studies import KINDS, load_kind

LAST_DAY = date(2026, 3, 31)
pytestmark = pytest.mark.parametrize("kind", KINDS)


def simulated(shop, kind, edit=None):
    (shop.folder / "data").mkdir()
    simulation = load_kind(kind).simulate(shop.folder / "data", LAST_DAY)
    shop.settings |= simulation.settings
    for file in (shop.folder / "data").iterdir() if edit else ():
        edit(pd.read_parquet(file)).to_parquet(file, index=False)
    return shop.run(LAST_DAY), simulation.truth


def test_it_recovers_the_truth(shop, kind):
    status, truth = simulated(shop, kind)
    assert status == 0
    rows = shop.read("estimates")
    for (study, metric, estimand), value in truth.items():
        row = one(rows, study=study, metric=metric, estimand=estimand, is_headline=True)
        assert abs(row.estimate - value) < 3 * row.std_error < abs(value)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", pytest.param("spark", marks=on_spark)])
def test_neither_the_engine_nor_the_order_of_rows_matters(new_shop, kind, engine):
    first, second = new_shop(), new_shop(engine)
    simulated(first, kind)
    simulated(second, kind, lambda rows: rows.sample(frac=1, random_state=0))
    assert_same_estimates(first.read("estimates"), second.read("estimates"))
    for view in ("exclusions", "checks"):
        tables = [shop.read(view).drop(columns="run_id") for shop in (first, second)]
        order = [
            name
            for name in ("study", "source", "reason", "check_name", "subject")
            if name in tables[0]
        ]
        pd.testing.assert_frame_equal(
            *(t.sort_values(order, ignore_index=True) for t in tables), rtol=1e-8
        )


def test_empty_sources_give_no_numbers(shop, kind):
    status, _ = simulated(shop, kind, lambda rows: rows[:0])
    rows = shop.read("estimates")
    assert status == 3
    assert set(rows.status) == {"blocked"}
    assert rows.estimate.isna().all()
