"""The manual's examples run."""

import re
import shlex
from importlib import import_module

import jsonschema
import pytest
import yaml

from helpers import ROOT, table_reference
from helpers.marks import SERVERS, slow
from helpers.shop import measure
from measurement.checks.suites import load_suite
from measurement.config.loading import load_project
from measurement.config.metrics import Metric
from measurement.config.roles import ROLES
from measurement.config.schema import json_schema
from measurement.config.sources import Source
from measurement.results.tables import of_kinds
from measurement.studies import KINDS
from measurement.studies.common.spec import Campaign
from measurement.warehouse import open_warehouse

# These are shown in whole examples.
FORMS = ("event", "aggregate", "of", "missing", "ratio", "per_unit")


def text(page):
    return (ROOT / "docs" / f"{page}.md").read_text()


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)
    assert found
    return found


def page_of(kind):
    return "experiments" if kind == "experiment" else kind


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"kpi_change"}))
def test_the_dataframe_example(capsys, kind):
    exec(examples(page_of(kind), "python")[0], {})
    assert " ok" in capsys.readouterr().out


@pytest.mark.parametrize("kind", KINDS)
def test_the_configuration_example(tmp_path, kind):
    page = "configuration" if kind == "experiment" else kind
    (tmp_path / "measurement.yml").write_text(examples(page, "yaml")[0])
    written = yaml.safe_load(re.sub(r"(\d{4}-\d\d-\d\d)", r"'\1'", examples(page, "yaml")[0]))
    jsonschema.validate(written, json_schema())
    next(iter(written["studies"].values()))["strat"] = 1
    with pytest.raises(jsonschema.ValidationError, match="strat"):
        jsonschema.validate(written, json_schema())
    assert {each.kind for each in load_project(tmp_path).config.studies.values()} == {kind}


@pytest.mark.parametrize("engine", SERVERS)
def test_the_queries(stock_run, engine):
    shop = stock_run("2026-03-14", engine)
    with open_warehouse(shop.project) as warehouse:
        for sql in examples("results", "sql"):
            assert warehouse.read_only(sql.replace("results.", f"{warehouse.results}.")).rows


def test_the_list_of_tables_is_current():
    assert text("tables") == table_reference.page(), "Run `make tables`."


@slow
def test_the_tutorial(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    exec(examples("tutorial", "python")[0], {})
    printed = ""
    for line in "".join(examples("tutorial", "sh")).splitlines():
        with shop.sharing_the_parse():
            done = measure(shop.folder, *shlex.split(line)[1:])
        assert done.returncode == 0, done.stderr
        printed += done.stdout
        if "init" in line:
            file = shop.folder / "measurement.yml"
            file.write_text(file.read_text().split("metrics:")[0] + examples("tutorial", "yaml")[0])
    assert "Decision on new: ship" in printed
    assert "the decision is to ship" in (shop.folder / "report/index.html").read_text()


def test_every_link_leads_somewhere():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            known = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in titles]
            assert not anchor or anchor in known, (page.name, anchor)


def test_every_setting_and_check_is_described():
    names = [(name, "configuration") for name in Source.model_fields]
    names += [(name, "configuration") for name in Metric.model_fields if name not in FORMS]
    names += [(role, "configuration") for role in ROLES]
    for kind in KINDS:
        settings = import_module(f"measurement.studies.{kind}.spec").Spec.model_fields
        pages = dict.fromkeys(Campaign.model_fields.keys() - {"start", "end"}, "results")
        names += [(name, pages.get(name, page_of(kind))) for name in settings if name != "kind"]
    names += [(check, "checks") for suite in (*ROLES, *KINDS) for check in load_suite(suite)]
    assert [name for name, page in names if f"`{name}`" not in text(page)] == []
    manual = "".join(text(page_of(kind)) for kind in (*KINDS, "decisions"))
    assert [table.name for table in of_kinds if f"`{table.name}`" not in manual] == []
