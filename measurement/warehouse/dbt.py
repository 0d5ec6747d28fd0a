"""Builds the marts with dbt."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from measurement.assets import DBT_PROJECT
from measurement.config.project import Project, digest
from measurement.errors import WarehouseError
from measurement.privacy import without_cells
from measurement.warehouse.dbt_process import FAILURE, PROGRESS, READY, Report, invoke

if TYPE_CHECKING:
    from measurement.warehouse.base import Warehouse

# By the process that started it, since a fork must not share its parent's.
_IDLE: dict[int, subprocess.Popen[str]] = {}


def models_version(kinds: list[str]) -> str:
    """Other kinds' models are not run, so theirs could be from any earlier release."""
    return digest([kinds, [path.read_text("utf-8") for path in sorted(DBT_PROJECT.rglob("*.sql"))]])


def warm_up(project: Project) -> None:
    """Starts to load dbt on another core, ahead of `build_marts`."""
    if project.config.warehouse.spark is None:
        _IDLE[os.getpid()] = _worker()


def build_marts(
    warehouse: Warehouse,
    kinds: list[str],
    *,
    report: Report,
    full_refresh: bool = False,
    keep_profile: bool = False,
    meanwhile: Callable[[], object] = tuple,
) -> None:
    """Runs the kinds' models and tests. `meanwhile` uses the time that would go on waiting."""
    project, folder = warehouse.project, warehouse.project.work_folder / "dbt"
    environment = _write_profile(folder, warehouse.dbt_target() | {"schema": warehouse.marts})
    environment |= warehouse.dbt_environment()
    arguments = ["build", "--fail-fast", "--no-write-json", *_common(folder)]
    arguments += ["--select", "+source_days", *(f"+studies.{kind}" for kind in kinds)]
    arguments += ["--full-refresh"] if full_refresh else []
    arguments += ["--exclude", "source_rows", "source_days"] if keep_profile else []
    warehouse.before_dbt()
    if warehouse.name == "spark":
        # dbt must share this process's session.
        with _in_environment(_inherited() | environment):
            failure = invoke(arguments, report)
    else:
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(_invoke_apart, project.folder, arguments, environment, report)
            meanwhile()
            failure = outcome.result()
    if failure:
        log = folder / "logs" / "dbt.log"
        log.parent.mkdir(exist_ok=True)
        lines = log.read_text("utf-8", "replace").splitlines() if log.exists() else [failure]
        log.write_text("".join(f"{without_cells(line)}\n" for line in lines), "utf-8")
        raise WarehouseError(f"dbt failed: {without_cells(failure)} The log is {log}.")


def document(folder: Path) -> Path:
    """dbt's own page of the models and their lineage. It reads no warehouse."""
    environment = _write_profile(folder, {"type": "duckdb", "schema": "marts"})
    for command in ("parse", "docs generate --static --no-compile --empty-catalog"):
        if failure := _invoke_apart(
            folder, [*command.split(), *_common(folder)], environment, lambda model: None
        ):
            raise WarehouseError(f"dbt failed: {failure}")
    return folder / "target" / "static_index.html"


def _common(folder: Path) -> list[str]:
    paths = {"project-dir": DBT_PROJECT, "profiles-dir": folder}
    paths |= {"log-path": folder / "logs", "target-path": folder / "target"}
    quiet = ["--log-level=none", "--log-level-file=warn", "--no-use-colors-file"]
    quiet += ["--no-send-anonymous-usage-stats", "--no-version-check"]
    return [*(f"--{name}={path}" for name, path in paths.items()), *quiet]


def _write_profile(folder: Path, target: dict[str, Any]) -> dict[str, str]:
    """Text goes by way of the environment, so that it is neither stored nor read as Jinja."""
    environment = {}
    folder.mkdir(exist_ok=True)

    def indirect(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: indirect(name, each) for name, each in value.items()}
        if not isinstance(value, str) or not value or key == "type":
            return value
        variable = ("DBT_ENV_SECRET_" if key == "password" else "MEASURE_DBT_") + key.upper()
        environment[variable] = value
        return f"{{{{ env_var('{variable}') }}}}"

    profile = {"measurement": {"target": "main", "outputs": {"main": indirect("", target)}}}
    (folder / "profiles.yml").write_text(json.dumps(profile, indent=2))
    return environment


def _worker() -> subprocess.Popen[str]:
    idle = _IDLE.pop(os.getpid(), None)
    if idle and idle.poll() is None:
        return idle
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("dbt_process.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        env=_inherited(),
    )


def _inherited() -> dict[str, str]:
    """Settings meant for the user's own dbt project must not steer this one, as it loads or
    runs."""
    return {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}


@contextmanager
def _in_environment(environment: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _invoke_apart(
    cwd: Path, arguments: list[str], environment: dict[str, str], report: Report
) -> str | None:
    """A process of its own frees dbt's memory after a large build, and uses a second core."""
    process, failure, last = _worker(), "", ""
    with ExitStack() as ending:
        ending.enter_context(process)
        request = [str(cwd), arguments, _inherited() | environment]
        print(json.dumps(request), file=process.stdin, flush=True)
        for line in process.stdout or ():
            if line.startswith(READY):
                _IDLE[os.getpid()] = process
                ending.pop_all()
                return None
            if line.startswith(PROGRESS):
                report(line.removeprefix(PROGRESS).strip())
            elif line.startswith(FAILURE):
                failure = line.removeprefix(FAILURE).strip()
            elif "resource_tracker" not in line:
                last = line.strip() or last
        status = process.wait()
    return (failure or f"it stopped with status {status}. {last}".strip()) if status else None
