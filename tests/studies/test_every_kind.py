"""Tests that each kind of study inherits, through its simulator."""

import re
import shutil
from datetime import date
from functools import cache

import pandas as pd
import pytest

from helpers.marks import on_spark, simulation, slow, together
from helpers.rows import assert_same_estimates, one
from helpers.shop import Shop
from measurement.pipeline import bench, tasks
from measurement.pipeline.runner import new_batch
from measurement.report.site import pages
from measurement.results.tables import of_kinds
from measurement.studies import KINDS, load_kind
from measurement.studies.common.trials import Request
from measurement.warehouse import open_warehouse

LAST_DAY = date(2026, 3, 31)
pytestmark = pytest.mark.parametrize("kind", KINDS)
in_one_process = together("every kind")


def as_tasks(shop, day):
    """As Airflow runs it: each step hands its output to the next through the warehouse."""
    project = shop.project
    batch = new_batch(project, day)
    with shop.sharing_the_parse():
        tasks.build_task(project, batch)
    for study in batch.studies:
        tasks.check_task(project, batch, study)
        tasks.estimate_task(project, batch, study)
    tasks.publish_task(project, batch)


@pytest.fixture(scope="module")
def simulations(tmp_path_factory):
    """By kind, the folder of its raw logs and its simulation."""
    folders = {kind: tmp_path_factory.mktemp(kind) / "data" for kind in KINDS}
    for folder in folders.values():
        folder.mkdir()
    return {k: (folder, load_kind(k).simulate(folder, LAST_DAY)) for k, folder in folders.items()}


def stock(shop, simulations, edit=None):
    for folder, simulated in simulations:
        for section, entries in simulated.settings.items():
            shop.settings[section] |= entries
        shutil.copytree(folder, shop.folder / "data", dirs_exist_ok=True)
    for file in (shop.folder / "data").iterdir() if edit else ():
        edit(pd.read_parquet(file)).to_parquet(file, index=False)
    return shop


_whole = cache(Shop.read)


def read(shop, view, kind):
    own = [name for name, study in shop.settings["studies"].items() if study["kind"] == kind]
    rows = _whole(shop, view)
    return rows[rows.study.isin(own)].reset_index(drop=True).infer_objects()


@pytest.fixture(scope="module")
def first(new_shop, simulations):
    shop = stock(new_shop(), simulations.values())
    shop.run(LAST_DAY)
    return shop


@pytest.fixture(scope="module")
def shuffled(new_shop, simulations):
    @cache
    def run(engine):
        shop = new_shop(engine)
        stock(shop, simulations.values(), lambda rows: rows.sample(frac=1, random_state=0))
        (as_tasks if engine == "duckdb" else Shop.run)(shop, LAST_DAY)
        return shop

    return run


@in_one_process
def test_it_recovers_the_truth_and_accounts_for_every_row(first, simulations, kind):
    shop, truth = first, simulations[kind][1].truth
    assert set(read(shop, "runs", kind).status) == {"published"}
    assert set(read(shop, "checks", kind).status) == {"passed"}
    exclusions = read(shop, "exclusions", kind)
    assert exclusions.n_rows.min() >= 0
    for (_, source), count in exclusions.groupby(["study", "source"]).n_rows.sum().items():
        assert count == len(pd.read_parquet(shop.folder / "data" / f"{source}.parquet"))
    rows = shop.read("estimates")
    for key, value in truth.items():
        keys = dict(zip(("study", "metric", "estimand", "treatment"), key, strict=False))
        row = one(rows, **keys, is_headline=True, segment="all")
        assert abs(row.estimate - value) < 3 * row.std_error < abs(value)


@pytest.mark.parametrize(
    "engine",
    [
        pytest.param("duckdb", marks=[in_one_process, slow]),
        pytest.param("postgres", marks=in_one_process),
        pytest.param("spark", marks=on_spark),
    ],
)
def test_the_engine_the_runner_and_the_order_of_rows_do_not_matter(first, shuffled, kind, engine):
    shops = first, shuffled(engine)
    assert_same_estimates(*(read(shop, "estimates", kind) for shop in shops))
    details = [table.name for table in of_kinds if len(read(first, table.name, kind))]
    for view in ("exclusions", "checks", "series", "lift_tests", *details):
        tables = [read(shop, view, kind).drop(columns="run_id") for shop in shops]
        order = [*tables[0].select_dtypes(exclude="float"), *tables[0].select_dtypes("float")]
        pd.testing.assert_frame_equal(
            *(t.sort_values(order, ignore_index=True) for t in tables), rtol=1e-7, atol=1e-9
        )


@in_one_process
@simulation(30, quick=3)
@slow
def test_placebos_seldom_alarm_and_planted_effects_are_found(shop, simulations, kind, runs):
    name = next(iter(stock(shop, [simulations[kind]]).settings["studies"]))
    # Each trial of incrementality refits the whole log.
    request = Request(trials=runs.count // (3 if kind == "incrementality" else 1), power=0.99)
    with shop.sharing_the_parse():
        rows = pd.DataFrame(bench.calibrate(shop.project, name, LAST_DAY, request))
    assert len(shop.read("calibrations")) == len(rows) > 0
    assert rows.false_alarm_rate.mean() <= 0.05 + 0.25 * runs.noise
    assert min(rows.coverage.mean(), rows.power.mean()) >= 0.95 - 0.25 * runs.noise


@pytest.fixture(scope="module")
def empty(new_shop, simulations):
    shop = stock(new_shop(), simulations.values(), lambda rows: rows[:0])
    assert shop.run(LAST_DAY) == 3
    return shop


@in_one_process
def test_empty_sources_give_no_numbers(empty, kind):
    rows = read(empty, "estimates", kind)
    assert set(rows.status) == {"blocked"}
    assert rows.estimate.isna().all()


@in_one_process
def test_its_finding_is_a_sentence_with_an_interval(first, kind):
    with open_warehouse(first.project) as warehouse:
        page = next(each for each in pages(warehouse) if each.kind == kind)
        assert re.fullmatch(r"\w.* \(\S+ to \S+\).*\.", page.finding)
        assert any(chart.rows for chart in page.drawing.charts(page.results))
