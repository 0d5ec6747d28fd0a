"""Turns any exception into one line for the user."""

import traceback

from measurement.config.project import Project
from measurement.errors import MeasurementError


def describe(error: Exception, project: Project) -> str:
    """An unforeseen fault also leaves its stack in the work folder, to go with a bug report."""
    if isinstance(error, MeasurementError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the disk's free space and the folder's permissions."
    log = project.work_folder / "errors.log"
    with log.open("a", encoding="utf-8") as file:
        traceback.print_exception(error, file=file)
    return f"Unexpected {type(error).__name__}: {error}. The details are in {log}."
