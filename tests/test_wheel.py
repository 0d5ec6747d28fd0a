import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from functools import partial

import pandas as pd
import pytest

from helpers import ROOT
from helpers.browser import assert_sound, visit
from helpers.marks import require, slow, together
from helpers.public_data import assert_expected, shared
from measurement.studies import KINDS

pytestmark = [slow, together("wheel")]


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    """Runs the command, from a wheel that is installed with no lock file and no overrides."""
    require(uv := os.environ.get("UV") or shutil.which("uv"), "uv")
    folder = tmp_path_factory.mktemp("installed")
    call = partial(subprocess.run, cwd=folder, check=True)
    call([uv, "build", "--wheel", "--out-dir", folder, ROOT])
    (wheel,) = folder.glob("*.whl")
    packed = {re.split("[-/]", name)[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert packed == {"measurement", "causal_measurement"}
    call([uv, "venv", "--python", sys.executable, "venv"])
    call([uv, "pip", "install", "--python", "venv", wheel])

    def run(cwd, *arguments):
        command = [folder / "venv/bin/measure", *arguments]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.mark.parametrize("name", ["dilution", "hillstrom", "untidy_shop"])
def test_an_example_runs_unchanged(measure, tmp_path, name):
    for file in shared(f"examples/{name}").iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    expected = json.loads((tmp_path / "expected.json").read_text())
    measure(tmp_path, "run", *(["--as-of", expected["as_of"]] if "as_of" in expected else []))
    printed = measure(tmp_path, "query", "--format", "json", "select * from results.estimates")
    assert_expected(pd.DataFrame(json.loads(printed.stdout)), expected)


def test_the_demo_runs_outside_the_checkout(measure, tmp_path):
    done = measure(tmp_path, "demo")
    assert "truth" in done.stdout
    assert "diluted_vr" in done.stdout
    assert "The study broken_split needs attention" in done.stdout
    pages = visit(report := tmp_path / "measure-demo/report")
    assert_sound(pages)
    charts = {page["title"]: page["charts"] for page in pages}
    assert (charts.pop("Studies"), charts.pop("broken_split"), len(charts)) == (0, 0, len(KINDS))
    assert min(charts.values()) >= 2
    assert "experiment_units" in (report / "lineage.html").read_text()
    assert not re.search("src=.http", (report / "data-docs/experiment.html").read_text())
