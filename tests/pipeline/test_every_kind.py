"""Tests that each kind of study inherits, through its simulator."""

from datetime import date
from functools import cache

import pandas as pd
import pytest
from support import Shop, assert_same_estimates, on_spark, one

from measurement.pipeline import bench, tasks
from measurement.pipeline.runner import new_batch
from measurement.results.tables import of_kinds
from measurement.studies import KINDS, load_kind
from measurement.studies.common.trials import Request

LAST_DAY = date(2026, 3, 31)
pytestmark = pytest.mark.parametrize("kind", KINDS)


def as_tasks(shop, day):
    """As Airflow runs it: each step hands its output to the next through the warehouse."""
    project = shop.project
    batch = new_batch(project, day)
    tasks.build_task(project, batch)
    for study in batch.studies:
        tasks.check_task(project, batch, study)
        tasks.estimate_task(project, batch, study)
    tasks.publish_task(project, batch)


def simulated(shop, kind, edit=None, run=Shop.run):
    (shop.folder / "data").mkdir()
    simulation = load_kind(kind).simulate(shop.folder / "data", LAST_DAY)
    shop.settings |= simulation.settings
    for file in (shop.folder / "data").iterdir() if edit else ():
        edit(pd.read_parquet(file)).to_parquet(file, index=False)
    return run(shop, LAST_DAY), simulation.truth


@pytest.fixture(scope="module")
def first_run(new_shop):
    @cache
    def run(kind):
        shop = new_shop()
        return shop, *simulated(shop, kind)

    return run


def test_it_recovers_the_truth_and_accounts_for_every_row(first_run, kind):
    shop, status, truth = first_run(kind)
    assert status == 0
    assert set(shop.read("checks").status) == {"passed"}
    exclusions = shop.read("exclusions")
    assert exclusions.n_rows.min() >= 0
    for (_, source), count in exclusions.groupby(["study", "source"]).n_rows.sum().items():
        assert count == len(pd.read_parquet(shop.folder / "data" / f"{source}.parquet"))
    rows = shop.read("estimates")
    for key, value in truth.items():
        keys = dict(zip(("study", "metric", "estimand", "treatment"), key, strict=False))
        row = one(rows, **keys, is_headline=True, segment="all")
        assert abs(row.estimate - value) < 3 * row.std_error < abs(value)


@pytest.mark.parametrize("engine", ["duckdb", "postgres", pytest.param("spark", marks=on_spark)])
def test_the_engine_the_runner_and_the_order_of_rows_do_not_matter(
    first_run, new_shop, kind, engine
):
    first, second = first_run(kind)[0], new_shop(engine)
    run = as_tasks if engine == "duckdb" else Shop.run
    simulated(second, kind, lambda rows: rows.sample(frac=1, random_state=0), run)
    assert_same_estimates(first.read("estimates"), second.read("estimates"))
    details = [table.name for table in of_kinds if len(first.read(table.name))]
    for view in ("exclusions", "checks", "series", "lift_tests", *details):
        tables = [shop.read(view).drop(columns="run_id") for shop in (first, second)]
        order = [*tables[0].select_dtypes(exclude="float"), *tables[0].select_dtypes("float")]
        pd.testing.assert_frame_equal(
            *(t.sort_values(order, ignore_index=True) for t in tables), rtol=1e-7, atol=1e-9
        )


def test_placebos_seldom_alarm_and_planted_effects_are_found(first_run, kind):
    shop = first_run(kind)[0]
    name = next(iter(shop.settings["studies"]))
    # Each trial of incrementality refits the whole log.
    request = Request(trials=10 if kind == "incrementality" else 30, power=0.99)
    rows = pd.DataFrame(bench.calibrate(shop.project, name, LAST_DAY, request))
    assert len(shop.read("calibrations")) == len(rows) > 0
    assert rows.false_alarm_rate.mean() <= 0.3
    assert min(rows.coverage.mean(), rows.power.mean()) >= 0.7


def test_empty_sources_give_no_numbers(shop, kind):
    status, _ = simulated(shop, kind, lambda rows: rows[:0])
    rows = shop.read("estimates")
    assert status == 3
    assert set(rows.status) == {"blocked"}
    assert rows.estimate.isna().all()
