"""Great Expectations' Data Docs and dbt's lineage, as pages that need no network."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from measurement.assets import EXPECTATIONS
from measurement.checks import validation
from measurement.checks.damage import own_suite, profile_rules
from measurement.checks.departures import RATIOS
from measurement.checks.suites import Rule, load_suite
from measurement.errors import InputError
from measurement.report.files import file_name
from measurement.report.site import DATA_DOCS, LINEAGE
from measurement.warehouse.base import Warehouse
from measurement.warehouse.dbt import document

# Their pages fetch styles, scripts and a logo that reports each view.
_OFFLINE = (
    '<head><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'unsafe-inline' 'unsafe-eval' data: blob:\">"
)
_INERT = (
    '<head><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_REMOTE = re.compile(
    r"<script\b.*?</script>|<link\b[^>]*>|<img\b[^>]*>|</?a\b[^>]*>|<nav\b.*?</nav>|@font-face\s*{[^}]*}",
    re.DOTALL,
)
_PLAIN = """<style>body{font:16px/1.5 system-ui,sans-serif;max-width:60rem;margin:2rem auto;
padding:0 1rem}.modal,button,.card,.tooltip,footer{display:none}td{padding:.2rem .6rem .2rem 0}
.badge{font-weight:600}</style></head>"""


_NO_SUSPECT_DAY = Rule(
    "expect_column_values_to_be_null",
    {"column": "suspect"},
    "suspect",
    "No day fails any check, including those that a study makes of its own arms or series.",
)
_DAYS_NAMED = 200


def write_references(warehouse: Warehouse, folder: Path) -> None:
    project = warehouse.project
    with ThreadPoolExecutor(1) as pool:
        lineage = pool.submit(document, project.work_folder / "lineage")
        _data_docs(warehouse, folder / DATA_DOCS)
        page = lineage.result().read_text("utf-8")
    (folder / LINEAGE).write_text(page.replace("<head>", _OFFLINE, 1), "utf-8")


def _data_docs(warehouse: Warehouse, folder: Path) -> None:
    validation.prepare()
    from great_expectations.render.renderer import page_renderer
    from great_expectations.render.view.view import DefaultJinjaPageView

    def write(file: str, document: Any) -> None:
        page = DefaultJinjaPageView().render(document, show_how_to_buttons=False)
        page = _REMOTE.sub("", page).replace("<head>", _INERT, 1).replace("</head>", _PLAIN, 1)
        (folder / file).write_text(page, "utf-8")

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name in (file.stem for file in EXPECTATIONS.glob("*.yml")):
        suite = validation.as_suite(name, load_suite(name).values())
        write(f"{name}.html", page_renderer.ExpectationSuitePageRenderer().render(suite))
    for name in warehouse.project.config.sources:
        if result := _validation(warehouse, name):
            document = page_renderer.ValidationResultsPageRenderer().render(result)
            write(file_name(name, "source"), document)


def _validation(warehouse: Warehouse, name: str) -> Any:
    """Of the source's stored profile, with each failing row named by its topic and day."""
    answer = warehouse.read_only(
        f"select * from {warehouse.results}.source_profiles "
        f"where source = {warehouse.literal(name)} and (day is null or day <= as_of) "
        "and coalesce(note, '') not in ('real', 'excluded') order by day, topic"
    )
    if not answer.rows:
        return None
    days = pd.DataFrame(answer.rows, columns=answer.columns).astype(dict.fromkeys(RATIOS, float))
    # Data Docs does not escape every cell that it shows.
    labels = (
        days["topic"].fillna("").astype(str).map(escape) + " " + days["day"].fillna("").astype(str)
    )
    days = days.assign(day=pd.to_datetime(days["day"]), when=labels.str.strip())
    source = warehouse.project.config.sources[name]
    suite = validation.as_suite(escape(name), [*profile_rules(source.role), _NO_SUSPECT_DAY])
    with suppress(InputError):
        for each in own_suite(warehouse.project, name).expectations:
            suite.add_expectation(each)
    return validation.validate(
        suite,
        days,
        unexpected_index_column_names=["when"],
        partial_unexpected_count=_DAYS_NAMED,
        return_unexpected_index_query=False,
    )
