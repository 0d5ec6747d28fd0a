"""Readers see the last whole run, and the next run needs no clean-up."""

import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from helpers import MEASURE, feeds
from helpers.marks import SERVERS, slow, thorough, together
from helpers.rows import assert_same_estimates, pick
from measurement.pipeline.runner import conclude, new_batch
from measurement.studies.common.details import Export
from measurement.studies.incrementality.spec import Spec as Ads
from measurement.warehouse import open_warehouse

on_servers = pytest.mark.parametrize("engine", SERVERS)


def start(shop, as_of, **options):
    shop.save()
    command = [*MEASURE, "run", "--as-of", as_of]
    return subprocess.Popen(
        command,
        cwd=shop.folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_only_whole_runs(shop, expected):
    runs, history = shop.read("runs"), shop.read("estimate_history")
    assert runs.batch_id.is_unique
    assert set(history.run_id) == set(runs.run_id)
    for view in ("check_history", "exclusion_history"):
        sizes = shop.read(view).groupby(["as_of", "run_id"]).size()
        assert len(sizes) == len(runs)
        assert (sizes.groupby("as_of").nunique() == 1).all()
    for run in runs.itertuples():
        assert_same_estimates(pick(history, run_id=run.run_id), expected[str(run.as_of)])
    return set(runs.run_id)


@pytest.fixture(scope="module")
def expected(stock_run):
    days = ("2026-03-08", "2026-03-09", "2026-03-10")
    return {day: stock_run(day).read("estimates") for day in days}


@on_servers
@pytest.mark.parametrize("wanted", [6, pytest.param(25, marks=thorough)])
@slow
def test_kills_at_random_moments_lose_and_duplicate_nothing(new_shop, engine, expected, wanted):
    shop, rng = feeds.stock(new_shop(engine)), np.random.default_rng(len(engine))
    shop.run("2026-03-08")
    known, kills = assert_only_whole_runs(shop, expected), 0
    # Most of a small run is imports, so each kill waits for a stage that writes.
    stages = {"Reading": 0.4, "dbt: source_days": 1.0, "Publishing": 0.15}
    for _ in range(3 * wanted):
        (shop.folder / "orders.csv").touch()
        stage = rng.choice(list(stages), p=[0.2, 0.4, 0.4])
        with start(shop, rng.choice(list(expected)), start_new_session=True) as running:
            assert any(stage in line for line in running.stderr)
            time.sleep(rng.uniform(0, stages[stage]))
            # With or without dbt's own process.
            (os.killpg if rng.random() < 0.5 else os.kill)(running.pid, signal.SIGKILL)
        assert running.returncode in (0, -signal.SIGKILL)
        assert known <= (known := assert_only_whole_runs(shop, expected))
        if (kills := kills + bool(running.returncode)) == wanted:
            break
    assert kills == wanted
    assert shop.run("2026-03-10") == 0
    assert_only_whole_runs(shop, expected)


@on_servers
@slow
def test_two_runs_at_once_take_turns(new_shop, engine, expected):
    shop = feeds.stock(new_shop(engine))
    other = shop
    if engine == "postgres":
        # Another folder, as on another machine: only the server can keep the two apart.
        other = feeds.stock(new_shop())
        other.settings["warehouse"] = shop.settings["warehouse"]
    runs = [start(shop, "2026-03-09"), start(other, "2026-03-10")]
    logs = [running.communicate()[1] for running in runs]
    assert [running.returncode for running in runs] == [0, 0], logs
    assert "Waiting for another run" in "".join(logs)
    assert len(assert_only_whole_runs(shop, expected)) == 2


@on_servers
@slow
def test_a_full_disk_leaves_the_last_run_standing(stock_run, engine, expected):
    shop = stock_run("2026-03-08", engine)
    for room in (0, 20_000):

        def limit_file_size(room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        (shop.folder / "orders.csv").touch()
        running = start(shop, "2026-03-09", preexec_fn=limit_file_size)
        log = running.communicate()[1]
        assert running.returncode == 1, log
        assert "Traceback" not in log
        assert_same_estimates(shop.read("estimates"), expected["2026-03-08"])
    assert shop.run("2026-03-10") == 0
    assert_same_estimates(shop.read("estimates"), expected["2026-03-10"])


@pytest.mark.parametrize("read_only", [True, False])
@together("history")
@slow
def test_an_analyst_may_hold_the_results_open(stock_run, read_only):
    shop = stock_run("2026-03-08")
    analyst = f"""import duckdb, sys
results = duckdb.connect(sys.argv[1], read_only={read_only})
for _ in range(2):
    print(results.sql('select max(as_of) from results.estimates').fetchall()[0][0], flush=True)
    sys.stdin.readline()"""
    command = [sys.executable, "-c", analyst, open_warehouse(shop.project).shared]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as reader:
        assert reader.stdout.readline() == "2026-03-08\n"
        shop.publish("2026-03-14", *(later := stock_run("2026-03-14")).outcomes.values())
        assert_same_estimates(shop.read("estimates"), later.read("estimates"))
        assert reader.communicate()[0] == "2026-03-08\n"


@together("history")
def test_a_fault_in_one_study_s_export_leaves_the_others_published(stock_run):
    project = (shop := stock_run("2026-03-14")).project
    batch, sound = new_batch(project, date(2026, 3, 16)), shop.outcomes["checkout"]
    project.config.studies["ads"] = Ads(
        kind="incrementality", start="2026-03-01", metrics=["orders"]
    )
    broken = replace(
        sound, study="ads", exports=[Export("attribution_shares", "nonsense", "", ["orders"])]
    )
    with open_warehouse(project) as warehouse:
        published = conclude(warehouse, batch, [broken, sound])
    assert [each.status for each in published] == ["failed", "published"]
    assert set(shop.read("estimates").as_of) == {date(2026, 3, 16)}
