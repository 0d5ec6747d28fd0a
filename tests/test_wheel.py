import os
import re
import shutil
import subprocess
import sys
import zipfile

from browser import assert_sound, visit
from support import ROOT, require

from measurement.studies import KINDS


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    require(uv, "uv")
    subprocess.run(
        [uv, "build", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True, capture_output=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "installed")
    assert {each.name.split("-")[0] for each in (tmp_path / "installed").iterdir()} == {
        "measurement",
        "causal_measurement",
    }
    script = "import measurement.cli as cli; assert 'installed' in cli.__file__; cli.main()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    done = subprocess.run(
        [sys.executable, "-c", script, "demo"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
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
