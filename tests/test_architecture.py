import ast
import subprocess
import sys
from functools import cache
from itertools import batched

import pytest

from helpers import ROOT
from measurement.assets import EXPECTATIONS
from measurement.checks.suites import judge_directly, load_suite
from measurement.checks.validation import judge
from measurement.studies import KINDS
from measurement.studies.common.findings import Diagnostic


def _imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@cache
def imports(folder):
    files = (ROOT / "measurement" / folder).rglob("*.py")
    return [name for file in files for name in _imported(file)]


def test_the_numerics_import_no_input_or_output():
    allowed = "collections concurrent dataclasses functools itertools math os typing"
    allowed += " numba numpy scipy threadpoolctl pydantic measurement.stats"
    assert [name for name in imports("stats") if not name.startswith(tuple(allowed.split()))] == []


@pytest.mark.parametrize("kind", KINDS)
def test_neither_the_spine_nor_another_kind_imports_a_kind(kind):
    folders = [each.name for each in (ROOT / "measurement").iterdir() if each.name != "studies"]
    folders += [f"studies/{other}" for other in (*KINDS, "common") if other != kind]
    found = [name for folder in folders for name in imports(folder)]
    assert [name for name in found if name.startswith(f"measurement.studies.{kind}")] == []


def test_only_the_command_line_imports_the_commands():
    folders = [each.name for each in (ROOT / "measurement").iterdir() if each.name != "commands"]
    assert [
        name for each in folders for name in imports(each) if "measurement.commands" in name
    ] == []


def test_the_python_functions_load_none_of_the_pipeline():
    script = """import sys, measurement, pandas
frame = pandas.DataFrame({'a': [0, 1] * 3, 'y': range(6)})
measurement.readout(frame, arm='a', control=0, metrics='y')
assert all(getattr(measurement, name) for name in measurement.__all__)
print(*{name.split('.')[0] for name in sys.modules})"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"airflow", "dbt", "great_expectations", "duckdb"} & set(loaded)


def test_every_expectation_can_pass_and_fail_and_both_judges_agree():
    diagnostics = [
        Diagnostic(suite=file.stem, check=check, observed=observed, limit=0.5, detail="")
        for file in EXPECTATIONS.glob("*.yml")
        for check in load_suite(file.stem)
        for observed in (0, 0.5, 1, 100, float("nan"))
    ]
    verdicts = judge(diagnostics)
    assert [each.passed for each in verdicts] == [
        each.passed for each in judge_directly(diagnostics)
    ]
    for *numbers, missing in batched(verdicts, 5, strict=True):
        assert {each.passed for each in numbers} == {True, False}
        assert not missing.passed


@pytest.mark.parametrize("kind", KINDS)
def test_the_statistical_checks_share_one_budget(kind):
    assert sum(rule.budget_share or 0 for rule in load_suite(kind).values()) == pytest.approx(1)
