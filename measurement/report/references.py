"""Great Expectations' Data Docs and dbt's lineage, as pages that need no network."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measurement.assets import EXPECTATIONS
from measurement.checks import validation
from measurement.checks.suites import load_suite
from measurement.config.project import Project
from measurement.report.site import DATA_DOCS, LINEAGE
from measurement.warehouse.dbt import document

# Their pages fetch styles, scripts and a logo that reports each view.
_OFFLINE = (
    '<head><meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'unsafe-inline' 'unsafe-eval' data: blob:\">"
)
_REMOTE = re.compile(
    r"<script\b.*?</script>|<link\b[^>]*>|<img\b[^>]*>|<nav\b.*?</nav>|@font-face\s*{[^}]*}",
    re.DOTALL,
)
_PLAIN = """<style>body{font:16px/1.5 system-ui,sans-serif;max-width:60rem;margin:2rem auto;
padding:0 1rem}.modal,button,.card,.tooltip,footer{display:none}td{padding:.2rem .6rem .2rem 0}
.badge{font-weight:600}</style></head>"""


def write_references(project: Project, folder: Path) -> None:
    with ThreadPoolExecutor(1) as pool:
        lineage = pool.submit(document, project.work_folder / "lineage")
        _data_docs(project, folder / DATA_DOCS)
        page = lineage.result().read_text("utf-8")
    (folder / LINEAGE).write_text(page.replace("<head>", _OFFLINE, 1), "utf-8")


def _data_docs(project: Project, folder: Path) -> None:
    validation.prepare()
    from great_expectations.render.renderer.page_renderer import ExpectationSuitePageRenderer
    from great_expectations.render.view.view import DefaultJinjaPageView

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    view = DefaultJinjaPageView()
    for name in (file.stem for file in EXPECTATIONS.glob("*.yml")):
        suite = validation.as_suite(name, load_suite(name).values())
        page = view.render(ExpectationSuitePageRenderer().render(suite), show_how_to_buttons=False)
        page = _REMOTE.sub("", page).replace("<head>", _OFFLINE, 1).replace("</head>", _PLAIN, 1)
        (folder / f"{name}.html").write_text(page, "utf-8")
