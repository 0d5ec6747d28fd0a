"""`measure init`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from measurement.commands.display import say
from measurement.config import schema
from measurement.config.loading import FILE_NAME
from measurement.errors import InputError

_TEMPLATES = Path(__file__).with_name("templates")
SCHEMA_LINE = f"# yaml-language-server: $schema={schema.FILE_NAME}\n"


def write_support_files(folder: Path) -> None:
    """The schema; and the DAG file and a .gitignore, unless the user has their own."""
    for target, template in (
        ("dags/measurement_dag.py", "dag.py.txt"),
        (".gitignore", "gitignore.txt"),
    ):
        if not (path := folder / target).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((_TEMPLATES / template).read_bytes())
    (folder / schema.FILE_NAME).write_text(json.dumps(schema.json_schema(), indent=1), "utf-8")


def warehouse_settings(variable: str | None) -> dict[str, dict[str, str]]:
    if variable and variable not in os.environ:
        raise InputError("--warehouse-variable must name an environment variable that is set.")
    return {"warehouse": {"url": f"${{{variable}}}"}} if variable else {}


def write_project(folder: Path, given: Sequence[str], variable: str | None, encoding: str) -> None:
    if (folder / FILE_NAME).exists():
        raise InputError(f"{folder / FILE_NAME} already exists. Edit it, or choose another folder.")
    text, advice = (_TEMPLATES / FILE_NAME).read_text("utf-8"), "Point the sources at your data"
    if given:
        from measurement.commands.drafting import draft

        text = draft(folder, given, warehouse_settings(variable), encoding)
        advice = "Check it, fill in each TODO"
        say(text)
    elif variable:
        raise InputError("--warehouse-variable goes with --from.")
    write_support_files(folder)
    (folder / FILE_NAME).write_text(SCHEMA_LINE + text, "utf-8")
    say(f"Wrote {folder / FILE_NAME} and {folder / 'dags' / 'measurement_dag.py'}.")
    say(f"{advice}, then run `measure validate` and `measure run`.")
