"""Writes the overview, and a page for each study and each source."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2

from measurement.alerts.incidents import still_open
from measurement.config.project import Project
from measurement.errors import InputError
from measurement.report.files import file_name
from measurement.report.images import draw
from measurement.report.published import Published
from measurement.report.sources import source_pages
from measurement.results.cells import headline_cells, number
from measurement.results.rows import Row
from measurement.results.views import HAS_RESULTS, latest_runs
from measurement.studies import UNKNOWN, load_kind
from measurement.version import code_version
from measurement.warehouse.base import Warehouse

LINEAGE, DATA_DOCS = "lineage.html", "data-docs"
_MARK, _ROWS_SHOWN = ".written-by-measure", 200


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    found = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    found.filters["number"] = number
    found.filters["source_file"] = lambda name: file_name(name, "source")
    return found


@dataclass(frozen=True)
class Page:
    name: str
    kind: str
    owner: str | None
    results: Published | None
    # The latest run, if it brought no results.
    setback: Row | None

    @property
    def file(self) -> str:
        return file_name(self.name, "study")

    @property
    def evidence(self) -> str:
        return "no" if self.kind == UNKNOWN else load_kind(self.kind).evidence

    @property
    def status(self) -> str:
        if self.setback or not self.results:
            return str(self.setback["status"]) if self.setback else "not run"
        doubted = any(row["status"] == "warning" for row in self.results.standing())
        status: str = self.results.run["status"]
        return "warning" if doubted and status == "published" else status

    @property
    def is_fine(self) -> bool:
        return self.status in ("published", "warning", "immature", "not run")

    @property
    def drawing(self) -> Any:
        return import_module(f"measurement.studies.{self.kind}.page")

    @cached_property
    def finding(self) -> str:
        if not self.results:
            return str(self.setback["reason"]) if self.setback else "It has not been run yet."
        if self.results.standing():
            return str(self.drawing.finding(self.results))
        opening = {"immature": "It is too early to tell.", "error": "It ended in an error."}
        status, reason = self.results.run["status"], self.results.run["reason"] or ""
        first = re.split(r"(?<=\.) (?=\w+ failed: )", reason)[0]
        return f"{opening.get(status, 'The result is withheld.')} {first}"

    def content(self, last_page: Path) -> dict[str, Any]:
        if not (results := self.results):
            return {"images": [], "columns": [], "rows": [], "more": 0, "checks": []}
        charts = (
            [each for each in self.drawing.charts(results) if each.rows]
            if results.standing()
            else []
        )
        shown = results.headlines[:_ROWS_SHOWN]
        lines = [headline_cells(row) | {"reason": row["reason"] or ""} for row in shown]
        checks = results.rows(
            "checks", "case when status = 'passed' then 1 else 0 end, suite, check_name, subject"
        )
        return {
            "images": draw(charts, last_page),
            "columns": [
                name
                for name in (lines or [{}])[0]
                if name != "reason" and any(e[name] for e in lines)
            ],
            "rows": lines,
            "more": len(results.headlines) - len(shown),
            "checks": checks,
        }


def report_folder(project: Project) -> Path:
    folder = project.folder / (project.config.report or "report")
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise InputError(f"{folder} holds other files. Choose another folder with `report:`.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    return folder


def pages(warehouse: Warehouse) -> list[Page]:
    def latest(condition: str) -> dict[str, Row]:
        rows = warehouse.read_only(latest_runs(f"{warehouse.results}.runs", condition)).records()
        return {row["study"]: row for row in rows}

    shown, tried, found = latest(HAS_RESULTS), latest("true"), []
    for name, spec in warehouse.project.config.studies.items():
        run, last = shown.get(name), tried.get(name)
        results = None
        if run:
            kind = load_kind(run["kind"])
            results = Published(warehouse, run, kind.placeholder[0], kind.is_leading)
        setback = last if last and not last["computed_by"] else None
        found.append(Page(name, run["kind"] if run else spec.kind, spec.owner, results, setback))
    return found


def write_report(warehouse: Warehouse, changed: Collection[str] | None = None) -> Path:
    """Pages of studies that have not `changed` are kept, if this code wrote them."""
    folder, written = report_folder(warehouse.project), pages(warehouse)
    has_references = (folder / LINEAGE).exists()
    stamp = f"{code_version()} {has_references}"
    is_current = (folder / _MARK).read_text() == stamp
    sources, known = source_pages(warehouse), warehouse.project.config.sources
    files = {"studies": {p.file for p in written}, "sources": {p.file for p in sources}}
    for name, wanted in files.items():
        (folder / name).mkdir(exist_ok=True)
        for stale in (each for each in (folder / name).glob("*.html") if each.name not in wanted):
            stale.unlink()

    def write(path: str, template: str, **values: Any) -> None:
        root = "../" * path.count("/")
        text = (
            _templates()
            .get_template(template)
            .render(root=root, has_references=has_references, **values)
        )
        (draft := folder / ".draft").write_text(text, "utf-8")
        draft.replace(folder / path)

    for page in written:
        path = f"studies/{page.file}"
        if (
            changed is None
            or page.name in changed
            or not is_current
            or not (folder / path).exists()
        ):
            write(path, "study.html", page=page, known_sources=known, **page.content(folder / path))
    for source in sources:
        path = f"sources/{source.file}"
        has_data_docs = (folder / DATA_DOCS / source.file).exists()
        content = source.content(warehouse, folder / path)
        write(path, "source.html", page=source, has_data_docs=has_data_docs, **content)
    alerts = warehouse.read_only(f"select * from {warehouse.results}.alerts").records()
    write(
        "index.html",
        "index.html",
        pages=written,
        sources=sources,
        alerts=list(still_open(alerts).values()),
    )
    (folder / _MARK).write_text(stamp)
    return folder / "index.html"
