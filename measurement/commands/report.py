"""`measure report`."""

from pathlib import Path

from measurement import progress
from measurement.config.project import Project
from measurement.errors import InputError
from measurement.report.references import write_references
from measurement.report.site import report_folder, write_report
from measurement.results import tables
from measurement.results.store import Store
from measurement.warehouse import open_warehouse


def full_report(project: Project) -> Path:
    warehouse = open_warehouse(project)
    with warehouse.exclusive():
        store = Store(warehouse)
        warehouse.restore_results()
        if not (version := store.version()):
            raise InputError("There are no results yet. Run `measure run` first.")
        if version < tables.SCHEMA_VERSION:
            store.prepare()
            store.share()
        progress.say("Writing the report")
        write_references(project, report_folder(project))
        return write_report(warehouse)
