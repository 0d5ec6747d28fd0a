"""Helpers that set up and run projects as a user would."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
import yaml

from measurement.config.loading import load_project
from measurement.pipeline.outcome import exit_status
from measurement.pipeline.runner import new_batch, run
from measurement.warehouse import open_warehouse

ROOT = Path(__file__).parent.parent
MEASURE = [sys.executable, "-m", "measurement"]
KEY = ["study", "metric", "treatment", "segment", "estimand", "method"]

on_spark = pytest.mark.xdist_group("spark")
SERVERS = ["duckdb", "postgres"]
ENGINES = [*SERVERS, pytest.param("spark", marks=on_spark)]
# A slow repeat of what another case shows. `make test-all` runs these too.
thorough = pytest.mark.thorough
ENGINES_WITH_SPARK_SPARED = [*SERVERS, pytest.param("spark", marks=[on_spark, thorough])]


def require(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def shared(path):
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip("the folder ../shared, with the public data sets, is absent")
    return found


def published_answers(data_set):
    answers = json.loads(shared("reference/answers.json").read_text())["data_sets"][data_set]
    return {answer["id"]: answer for answer in answers["answers"]}


class Shop:
    """A project folder. `settings` is its measurement.yml."""

    def __init__(self, folder, warehouse):
        self.folder = folder
        self.settings = {"warehouse": warehouse, "sources": {}, "metrics": {}, "studies": {}}
        self.settings["report"] = None
        folder.mkdir(parents=True, exist_ok=True)

    def source(self, name, role, rows, **settings):
        """`rows` is a DataFrame, or CSV text."""
        text = rows if isinstance(rows, str) else rows.to_csv(index=False)
        (self.folder / f"{name}.csv").write_text(text, "utf-8")
        self.settings["sources"][name] = {"role": role, "file": f"{name}.csv", **settings}

    def study(self, name, metrics, **settings):
        defaults = {"kind": "experiment", "control": "old", "metrics": metrics}
        self.settings["studies"][name] = defaults | settings

    def copy_example(self, name):
        example = shared(f"examples/{name}")
        for file in example.iterdir():
            shutil.copyfile(file, self.folder / file.name)
        self.settings |= yaml.safe_load((example / "measurement.yml").read_text())
        return json.loads((example / "expected.json").read_text())

    def save(self):
        (self.folder / "measurement.yml").write_text(yaml.safe_dump(self.settings, sort_keys=False))

    @property
    def project(self):
        self.save()
        return load_project(self.folder)

    def run(self, as_of=None, *studies, **options):
        project = self.project
        day = date.fromisoformat(as_of) if isinstance(as_of, str) else as_of
        outcomes = run(project, new_batch(project, day, studies, **options))
        self.outcomes = {outcome.study: outcome for outcome in outcomes}
        return exit_status(outcomes)

    def command(self, *arguments):
        self.save()
        return subprocess.run(
            [*MEASURE, *arguments], cwd=self.folder, capture_output=True, text=True
        )

    def execute(self, sql):
        with open_warehouse(self.project) as warehouse:
            return warehouse.execute(sql)

    def read(self, view, condition="true"):
        with open_warehouse(load_project(self.folder)) as warehouse:
            answer = warehouse.read_only(
                f"select * from {warehouse.results}.{view} where {condition}"
            )
        return pd.DataFrame(answer.rows, columns=answer.columns)


def pick(table, **values):
    for name, value in values.items():
        table = table[table[name] == value]
    return table


def one(table, **values):
    if "estimand" in table:
        values = {"estimand": "overall"} | values
    (row,) = pick(table, **values).itertuples()
    return row


def assert_same_estimates(first, second, ignoring=("run_id",)):
    first, second = (
        table.drop(columns=list(ignoring)).sort_values(KEY).reset_index(drop=True)
        for table in (first, second)
    )
    assert len(first)
    pd.testing.assert_frame_equal(first, second, rtol=1e-9, atol=1e-13, check_dtype=False)
