"""The manual's examples run."""

import re

import feeds
import pytest
from support import ROOT, SERVERS

from measurement.checks.suites import load_suite
from measurement.config.loading import load_project
from measurement.config.sources import Source
from measurement.studies.experiment.spec import Spec
from measurement.warehouse import open_warehouse


def text(page):
    return (ROOT / "docs" / f"{page}.md").read_text()


def examples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)
    assert found
    return found


def test_the_dataframe_example(capsys):
    exec(examples("experiments", "python")[0], {})
    assert "order_value" in capsys.readouterr().out


def test_the_configuration_example(tmp_path):
    (tmp_path / "measurement.yml").write_text(examples("configuration", "yaml")[0])
    assert list(load_project(tmp_path).config.studies) == ["checkout"]


@pytest.mark.parametrize("engine", SERVERS)
def test_the_queries(new_shop, engine):
    shop = feeds.stock(new_shop(engine))
    shop.run("2026-03-15")
    with open_warehouse(shop.project) as warehouse:
        for sql in examples("results", "sql"):
            assert warehouse.read_only(sql.replace("results.", f"{warehouse.results}.")).rows


def test_every_setting_and_check_is_described():
    names = [(name, "configuration") for name in Source.model_fields]
    names += [(name, "experiments") for name in Spec.model_fields if name != "kind"]
    suites = ("assignments", "events", "units", "experiment")
    names += [(check, "checks") for suite in suites for check in load_suite(suite)]
    assert [name for name, page in names if f"`{name}`" not in text(page)] == []
