"""`measure demo`."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from measurement import progress
from measurement.clock import last_whole_day
from measurement.commands.display import say
from measurement.commands.init import SCHEMA_LINE, warehouse_settings, write_support_files
from measurement.commands.report import full_report
from measurement.commands.run import print_batch
from measurement.config.loading import FILE_NAME, load_project
from measurement.errors import InputError
from measurement.pipeline.runner import new_batch, run
from measurement.report.site import report_folder
from measurement.studies import KINDS, load_kind
from measurement.warehouse import open_warehouse

_MARK = "# Simulated by `measure demo`, which overwrites this file.\n"
_OWNER = "growth"


def run_demo(folder: Path, warehouse_variable: str | None) -> int:
    settings: dict[str, dict[str, Any]] = defaultdict(dict, warehouse_settings(warehouse_variable))
    file = folder / FILE_NAME
    is_earlier_demo = file.is_file() and file.read_bytes().startswith(_MARK.encode())
    if not is_earlier_demo and (file.exists() or (folder / "simulated").exists()):
        raise InputError(f"{folder} already holds a project. Choose another folder.")
    (folder / "simulated").mkdir(parents=True, exist_ok=True)
    yesterday, broken = last_whole_day(datetime.now(UTC), "UTC"), dict[str, Any]()
    settings["owners"] = {_OWNER: {"notify": []}}
    truth: dict[tuple[str, ...], float] = {}
    for kind in KINDS:
        progress.say(f"Simulating: {kind}")
        simulation = load_kind(kind).simulate(folder / "simulated", yesterday)
        truth |= simulation.truth
        broken |= simulation.broken
        for section, entries in simulation.settings.items():
            settings[section] |= entries
    studies = settings.pop("studies") | broken
    settings["studies"] = {name: own | {"owner": _OWNER} for name, own in studies.items()}
    text = yaml.safe_dump(dict(settings), sort_keys=False, default_flow_style=None)
    file.write_text(_MARK + SCHEMA_LINE + text, "utf-8")
    write_support_files(folder)
    project = load_project(folder)
    report_folder(project)
    outcomes = run(project, batch := new_batch(project, yesterday))
    report = full_report(project)
    print_batch(project, batch, truth)
    with open_warehouse(project) as warehouse:
        alerts = warehouse.read_only(f"select * from {warehouse.results}.alerts order by raised_at")
    sent = {row["name"]: row for row in alerts.records() if row["name"] in broken}
    for name, row in sent.items():
        say(f"\n{name} is broken on purpose. This alert would go to {row['owner']}:\n")
        say("\n".join(f"  {line}" for line in [row["title"], *row["body"].splitlines()]))
    say(f"\nThe report is at {report.resolve().as_uri()}")
    say(f'To see every method: measure query --project {folder} "select * from results.estimates"')
    surprises = [
        each
        for each in outcomes
        if each.status != ("blocked" if each.study in broken else "published")
    ]
    for outcome in surprises:
        progress.warn(
            f"{outcome.study} was not meant to be {outcome.status}. {outcome.reason or ''}"
        )
    return int(bool(surprises) or len(sent) < len(broken))
