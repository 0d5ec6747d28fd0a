"""`measure report`."""

from pathlib import Path

from measurement import progress
from measurement.commands.opening import existing_store
from measurement.config.project import Project
from measurement.report.references import write_references
from measurement.report.site import report_folder, write_report
from measurement.warehouse import open_warehouse


def full_report(project: Project) -> Path:
    warehouse = open_warehouse(project)
    with warehouse.exclusive():
        existing_store(warehouse)
        progress.say("Writing the report")
        write_references(warehouse, report_folder(project))
        return write_report(warehouse)
