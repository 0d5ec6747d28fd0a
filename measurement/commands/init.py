"""`measure init`."""

from pathlib import Path

from measurement.commands.display import say
from measurement.config.loading import FILE_NAME
from measurement.errors import InputError

_TEMPLATES = Path(__file__).with_name("templates")


def write_support_files(folder: Path) -> None:
    """The DAG file and a .gitignore, unless the user has their own."""
    for target, template in (
        ("dags/measurement_dag.py", "dag.py.txt"),
        (".gitignore", "gitignore.txt"),
    ):
        if not (path := folder / target).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes((_TEMPLATES / template).read_bytes())


def write_project(folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        raise InputError(f"{folder / FILE_NAME} already exists. Edit it, or choose another folder.")
    write_support_files(folder)
    (folder / FILE_NAME).write_bytes((_TEMPLATES / FILE_NAME).read_bytes())
    say(f"Wrote {folder / FILE_NAME} and {folder / 'dags' / 'measurement_dag.py'}.")
    say("Point the sources at your data, then run `measure validate` and `measure run`.")
