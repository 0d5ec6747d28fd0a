"""docker-compose.yml: its own commands and settings, run natively on loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
import yaml

from helpers import MEASURE, ROOT
from helpers.marks import require, slow
from helpers.rows import assert_same_estimates
from helpers.servers import free_port
from measurement.config.loading import load_project
from measurement.warehouse import open_warehouse

pytestmark = slow
SECRETS = {
    "POSTGRES_PASSWORD": "first",
    "AIRFLOW_ADMIN_PASSWORD": "second",
    "AIRFLOW_SECRET": "third" * 13,
}
AIRFLOW_SERVICES = ["api-server", "scheduler", "dag-processor"]
DOWNSTREAM = """
from airflow.sdk import DAG, task
from measurement.pipeline.airflow import results_asset

with DAG("downstream", schedule=[results_asset("instant_answer")]):
    task(lambda: None, task_id="read")()
"""


def compose_config(secrets):
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    require(plugin or shutil.which("docker-compose"), "Docker Compose")
    command = ["docker", "compose"] if plugin else ["docker-compose"]
    return subprocess.run(
        [*command, "--env-file", os.devnull, "config", "--format", "json"],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **secrets},
        capture_output=True,
        text=True,
    )


def test_the_file_is_valid_private_and_has_no_password_of_its_own():
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {
        "127.0.0.1"
    }
    assert all("healthcheck" in each for name, each in services.items() if name != "setup")
    for missing in SECRETS:
        assert missing in compose_config({k: v for k, v in SECRETS.items() if k != missing}).stderr


class Deployment:
    def __init__(self, folder, postgres):
        postgres.connect().execute("create role measure login password 'first'")
        postgres.connect().execute("create database measure owner measure")
        self.folder, self.database = folder, postgres.connect(database="measure")
        text, port = compose_config(SECRETS).stdout.replace("$$", "$"), str(free_port())
        for in_container, here in {
            "/home/measure": str(folder),
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "api-server:8080": "127.0.0.1:8080",
            ":8080/": f":{port}/",
            '"8080"': f'"{port}"',
        }.items():
            text = text.replace(in_container, here)
        self.services = json.loads(text)["services"]
        self.environment = (
            os.environ
            | self.services["setup"]["environment"]
            | {
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "AIRFLOW__API__HOST": "127.0.0.1",
            }
        )

    def call(self, *command):
        done = subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]

    def start(self, name, cleanup):
        log = cleanup.enter_context((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(
            self.services[name]["command"],
            env=self.environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        @cleanup.callback
        def stop():
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def wait_for(self, dag, run_type):
        deadline = time.monotonic() + 400
        while time.monotonic() < deadline:
            self.database.execute(
                "select state from dag_run where dag_id = %s and run_type = %s", [dag, run_type]
            )
            states = {state for (state,) in self.database.fetchall()}
            assert "failed" not in states, f"see the logs in {self.folder}"
            if "success" in states:
                return
            time.sleep(1)
        pytest.fail(f"no {run_type} run of {dag} finished; see the logs in {self.folder}")


def test_scheduled_manual_and_backfill_runs_publish_the_command_s_rows(
    tmp_path, postgres, monkeypatch
):
    deployed = Deployment(tmp_path, postgres)
    deployed.call(*deployed.services["setup"]["command"])
    monkeypatch.setenv("WAREHOUSE_URL", deployed.environment["WAREHOUSE_URL"])
    (tmp_path / "demo/dags/downstream.py").write_text(DOWNSTREAM)
    # Every kind's tasks are tested without a scheduler, and one study is enough for this one.
    settings = yaml.safe_load((file := tmp_path / "demo/measurement.yml").read_text())
    settings["studies"] = {"instant_answer": settings["studies"]["instant_answer"]}
    used = ("assignments", "events", "users")
    file.write_text(
        yaml.safe_dump(settings | {"sources": {n: settings["sources"][n] for n in used}})
    )
    # With no results to reuse, each run below computes its own.
    deployed.database.execute("truncate results_store.runs")

    with ExitStack() as cleanup:
        for name in AIRFLOW_SERVICES:
            deployed.start(name, cleanup)
        deployed.wait_for("causal_measurement", "scheduled")
        deployed.wait_for("downstream", "asset_triggered")
        for name in AIRFLOW_SERVICES:
            deployed.call(*deployed.services[name]["healthcheck"]["test"][1:])
        deployed.database.execute("select as_of from results.runs")
        ((scheduled,),) = deployed.database.fetchall()
        missed = scheduled - timedelta(2)
        deployed.call(
            "airflow", "dags", "trigger", "causal_measurement", "--conf", f'{{"as_of": "{missed}"}}'
        )
        dates = ["--from-date", f"{missed}T00:00:00+00:00", "--to-date", f"{missed}T23:00:00+00:00"]
        deployed.call("airflow", "backfill", "create", "--dag-id", "causal_measurement", *dates)
        deployed.wait_for("causal_measurement", "manual")
        deployed.wait_for("causal_measurement", "backfill")

    for day in (missed, scheduled):
        deployed.call(*MEASURE, "run", "--project", "demo", "--full-refresh", "--as-of", str(day))
    with open_warehouse(load_project(tmp_path / "demo")) as warehouse:
        history = pd.DataFrame(warehouse.rows("select * from results.estimate_history"))
    assert history.groupby("as_of").run_id.nunique().to_dict() == {missed: 3, scheduled: 2}
    for _, day in history.groupby("as_of"):
        first, *others = (rows for _, rows in day.groupby("run_id"))
        assert first.estimate.notna().all()
        for rows in others:
            assert_same_estimates(first, rows)
