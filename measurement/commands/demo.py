"""`measure demo`."""

import os
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from measurement import progress
from measurement.clock import last_whole_day
from measurement.commands.display import say
from measurement.commands.init import write_support_files
from measurement.commands.run import run_once
from measurement.config.loading import FILE_NAME, load_project
from measurement.errors import InputError
from measurement.studies import KINDS, load_kind

_MARK = "# Simulated by `measure demo`, which overwrites this file.\n"


def run_demo(folder: Path, warehouse_variable: str | None) -> int:
    if warehouse_variable and warehouse_variable not in os.environ:
        raise InputError("--warehouse-variable must name an environment variable that is set.")
    settings_file = folder / FILE_NAME
    is_earlier_demo = settings_file.is_file() and settings_file.read_bytes().startswith(
        _MARK.encode()
    )
    if not is_earlier_demo and (settings_file.exists() or (folder / "simulated").exists()):
        raise InputError(f"{folder} already holds a project. Choose another folder.")
    (folder / "simulated").mkdir(parents=True, exist_ok=True)
    yesterday = last_whole_day(datetime.now(UTC), "UTC")
    settings: dict[str, dict[str, Any]] = defaultdict(dict)
    if warehouse_variable:
        settings["warehouse"] = {"url": f"${{{warehouse_variable}}}"}
    truth: dict[tuple[str, ...], float] = {}
    for kind in KINDS:
        progress.say(f"Simulating: {kind}")
        simulation = load_kind(kind).simulate(folder / "simulated", yesterday)
        truth |= simulation.truth
        for section, entries in simulation.settings.items():
            settings[section] |= entries
    text = yaml.safe_dump(dict(settings), sort_keys=False, default_flow_style=None)
    settings_file.write_text(_MARK + text, "utf-8")
    write_support_files(folder)
    status = run_once(load_project(folder), yesterday, [], truth=truth)
    say("\nTo see every method:")
    say(
        f'  measure query --project {folder} "select metric, estimand, method, estimate, '
        'variance_reduction from results.estimates"'
    )
    return status
