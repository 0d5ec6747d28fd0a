"""Turns any exception into one line for the user."""

import traceback

from measurement.config.project import Project
from measurement.errors import MeasurementError
from measurement.privacy import private


def describe(error: Exception, project: Project) -> str:
    """An unforeseen fault also leaves its stack in the work folder, to go with a bug report."""
    if isinstance(error, MeasurementError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the disk's free space and the folder's permissions."
    log = project.work_folder / "errors.log"
    with log.open("a", encoding="utf-8") as file:
        # The error's own words may quote a cell.
        print(*traceback.format_tb(error.__traceback__), type(error).__name__, sep="", file=file)
    opening, rest = f"Unexpected {type(error).__name__}", f"The stack is in {log}."
    return private(f"{opening}. {rest}", f"{opening}: {error}. {rest}")
