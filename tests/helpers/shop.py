"""Sets up and runs projects as a user would."""

import io
import json
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from datetime import date
from unittest.mock import patch

import pandas as pd
import pytest
import yaml

from helpers import MEASURE
from helpers.public_data import shared
from measurement import cli
from measurement.config.loading import load_project
from measurement.pipeline.outcome import exit_status
from measurement.pipeline.runner import conclude, new_batch, run
from measurement.progress import LOGGER
from measurement.results.store import Store
from measurement.warehouse import open_warehouse

# By warehouse, what dbt saved of its parse, which takes longer than a small run does.
_PARSES = {}


def measure(folder, *arguments):
    """The command, in this process, which spares it the imports."""
    with (
        chdir(folder),
        patch.object(sys, "argv", ["measure", *map(str, arguments)]),
        patch.object(LOGGER, "handlers", []),
        redirect_stdout(io.StringIO()) as printed,
        redirect_stderr(io.StringIO()) as logged,
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    status = ended.value.code
    return subprocess.CompletedProcess(arguments, status, printed.getvalue(), logged.getvalue())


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

    def copy(self, other):
        """Takes on another project's files, settings and results."""
        shutil.copytree(other.folder, self.folder, dirs_exist_ok=True)
        self.settings, self.outcomes = deepcopy(other.settings), other.outcomes
        return self

    @contextmanager
    def sharing_the_parse(self):
        saved = self.folder / ".measure/dbt/target/partial_parse.msgpack"
        key = json.dumps(self.settings["warehouse"])
        if key in _PARSES and not saved.exists():
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(_PARSES[key])
        yield
        if key not in _PARSES and saved.exists():
            _PARSES[key] = saved.read_bytes()

    def run(self, as_of=None, *studies, **options):
        project = self.project
        day = date.fromisoformat(as_of) if isinstance(as_of, str) else as_of
        with self.sharing_the_parse():
            outcomes = run(project, new_batch(project, day, studies, **options))
        self.outcomes = {outcome.study: outcome for outcome in outcomes}
        return exit_status(outcomes)

    def publish(self, as_of, *outcomes):
        """The end of a run alone: it stores the outcomes, and alerts."""
        project = self.project
        with open_warehouse(project) as warehouse:
            Store(warehouse).prepare()
            return conclude(warehouse, new_batch(project, date.fromisoformat(as_of)), outcomes)

    def command(self, *arguments):
        self.save()
        with self.sharing_the_parse():
            return measure(self.folder, *arguments)

    def process(self, *arguments):
        """Like `command`, in a process of its own."""
        self.save()
        with self.sharing_the_parse():
            command = [*MEASURE, *arguments]
            return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def execute(self, sql):
        with open_warehouse(self.project) as warehouse:
            return warehouse.execute(sql)

    def read(self, view, condition="true"):
        with open_warehouse(load_project(self.folder)) as warehouse:
            answer = warehouse.read_only(
                f"select * from {warehouse.results}.{view} where {condition}"
            )
        return pd.DataFrame(answer.rows, columns=answer.columns)
