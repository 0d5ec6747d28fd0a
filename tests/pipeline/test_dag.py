"""The DAG's definition, and whole runs of it without a scheduler."""

import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest

from helpers import ROOT, feeds
from helpers.marks import slow, together
from helpers.rows import assert_same_estimates

# Runs the repository's DAG file, and prints each task's state and number of tries.
RUN_THE_DAG = """
import json, sys
from datetime import timedelta
from airflow.sdk import Context
from measurement.pipeline import tasks
sys.path.insert(0, sys.argv[1])
from measurement_daily import dag
exec(sys.argv[2])
for each in dag.tasks:
    each.retry_delay = timedelta(0)
run = dag.test(run_conf={"as_of": "2026-03-15"})
states = {f"{t.task_id} {t.map_index}": [t.state, t.try_number] for t in run.get_task_instances()}
print("STATES", json.dumps(states))
"""


@pytest.fixture(scope="module")
def airflow_home(tmp_path_factory):
    settings = {
        "AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def airflow_database(airflow_home):
    migrate = [sys.executable, "-m", "airflow", "db", "migrate"]
    subprocess.run(migrate, check=True, capture_output=True)


pytestmark = [pytest.mark.usefixtures("airflow_home"), together("dag")]


def in_airflow(shop, script, *arguments):
    shop.save()
    environment = os.environ | {"MEASUREMENT_PROJECT": str(shop.folder)}
    command = [sys.executable, "-c", script, ROOT / "dags", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def run_dag(shop, sabotage=""):
    return json.loads(
        in_airflow(shop, RUN_THE_DAG, sabotage).rpartition("STATES")[2].splitlines()[0]
    )


def two_studies(shop):
    feeds.stock(shop).study("unfair {{ 1/0 }}", ["orders"], allocation={"old": 9, "new": 1})
    return shop


@slow
@pytest.mark.usefixtures("airflow_database")
def test_the_dag_gives_the_command_s_rows_and_shows_a_blocked_study_without_retrying(new_shop):
    scheduled, by_hand = two_studies(new_shop()), two_studies(new_shop())
    states = run_dag(scheduled)
    by_hand.run("2026-03-15")
    assert_same_estimates(scheduled.read("estimates"), by_hand.read("estimates"))
    assert states.pop("outcome 1") == ["failed", 1]
    steps = ["plan -1", "studies -1", "dbt_build -1", "publish -1", "outcome 0"]
    steps += [f"study.{step} {index}" for step in ("check", "estimate") for index in (0, 1)]
    assert states == {step: ["success", 1] for step in steps}


@slow
@pytest.mark.usefixtures("airflow_database")
def test_a_passing_fault_is_retried_and_a_crash_is_recorded_and_alerted(shop, webhook):
    shop.settings["owners"] = {"growth": {"notify": [webhook.url]}}
    feeds.stock(shop).study("doomed", ["orders"], owner="growth")
    sabotage = """
check, publish, tries = tasks.check_task, tasks.publish_task, []
def check_task(project, batch, study):
    if study == "doomed":
        raise MemoryError
    check(project, batch, study)
def publish_task(*arguments):
    publish(*arguments)
    tries.append(1)
    if len(tries) == 1:
        raise ConnectionError
tasks.check_task, tasks.publish_task = check_task, publish_task
"""
    states = run_dag(shop, sabotage)
    assert states["study.check 1"] == ["failed", 3]
    assert states["publish -1"] == ["success", 2]
    runs = shop.read("runs")
    assert sorted(zip(runs.study, runs.status, strict=True)) == [
        ("checkout", "published"),
        ("doomed", "failed"),
    ]
    assert webhook.titles == ["The daily run needs attention"]


def test_the_dag_parses_with_no_connection_and_no_heavy_import(shop):
    feeds.stock(shop).settings["warehouse"] = {"url": "${NOT_SET_ANYWHERE}"}
    script = """import sys, runpy, airflow.sdk
before = set(sys.modules)
runpy.run_path(sys.argv[1] + '/measurement_daily.py')
print(*{name.split('.')[0] for name in set(sys.modules) - before})"""
    loaded = set(in_airflow(shop, script).split())
    assert "measurement" in loaded
    assert not loaded & {"pandas", "scipy", "pyarrow", "duckdb", "dbt", "great_expectations"}
    assert not (shop.folder / ".measure").exists()


def test_a_2_am_schedule_in_new_york_takes_every_date_once(shop):
    import pendulum
    from airflow.serialization.encoders import coerce_to_core_timetable
    from airflow.timetables.base import TimeRestriction

    from measurement.pipeline.airflow import as_of_date, daily_dag

    feeds.stock(shop).settings["timezone"] = zone = "America/New_York"
    timetable = coerce_to_core_timetable(daily_dag(shop.project.folder, cron="0 2 * * *").timetable)
    year = TimeRestriction(pendulum.datetime(2026, 1, 1, tz=zone), None, catchup=True)
    interval, days = None, []
    for _ in range(365):
        interval = timetable.next_dagrun_info(
            last_automated_data_interval=interval, restriction=year
        ).data_interval
        days.append(
            as_of_date(
                SimpleNamespace(run_type="scheduled", data_interval_end=interval.end), None, zone
            )
        )
    assert days == [date(2026, 1, 1) + timedelta(offset) for offset in range(365)]


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
def test_a_missed_day_can_be_triggered_by_hand(zone):
    from measurement.pipeline.airflow import as_of_date

    def manual(logical_date, requested=None):
        run = SimpleNamespace(
            run_type="manual",
            logical_date=logical_date,
            run_after=datetime(2026, 3, 9, 12, tzinfo=UTC),
        )
        return as_of_date(run, requested, zone)

    assert (
        manual(None, "2026-03-05") == manual(datetime(2026, 3, 5, tzinfo=UTC)) == date(2026, 3, 5)
    )
    assert manual(None) == date(2026, 3, 8)


def test_a_missed_evening_run_reads_the_day_that_the_schedule_would_have():
    from measurement.pipeline.airflow import as_of_date

    # 20:00 on 5 July in New York, which looks like a date that was typed with no time.
    run = SimpleNamespace(run_type="manual", logical_date=datetime(2026, 7, 6, tzinfo=UTC))
    assert as_of_date(run, None, "America/New_York", "0 20 * * *") == date(2026, 7, 5)
