"""Alerts when a run cannot record even its own failure, as when the warehouse is down.

A note in the work folder stands in for the outbox, until a later run can copy it there.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from pathlib import Path
from uuid import uuid4

from measurement.alerts.delivery import channels, send
from measurement.alerts.incidents import PIPELINE
from measurement.config.project import Project
from measurement.errors import MeasurementError
from measurement.faults import describe
from measurement.results import tables
from measurement.results.rows import Row
from measurement.results.store import Store, now


def _note(project: Project) -> Path:
    return project.work_folder / "breakdown.json"


def _read(project: Project) -> tuple[list[Row], list[Row]]:
    try:
        alerts, deliveries = json.loads(_note(project).read_bytes())
    except OSError, ValueError:
        return [], []
    return alerts, deliveries


def report_breakdown(project: Project, as_of: date, cause: str) -> None:
    config = project.config
    alerts, deliveries = _read(project)
    owners = {study.owner for study in config.studies.values() if study.owner} or config.owners
    alerts = alerts or [
        dict(zip(("scope", "name"), PIPELINE, strict=True))
        | {
            "alert_id": uuid4().hex,
            "event": "opened",
            "owner": owner,
            "title": "The daily run needs attention",
            "body": f"What failed:\n- {cause}\n\nWithheld:\n- No results for {as_of}; any earlier "
            "ones still stand.\n\nTo look further:\nmeasure validate",
            "as_of": as_of.isoformat(),
            "raised_at": now().isoformat(),
        }
        for owner in sorted(owners)
    ]
    done = {(row["alert_id"], row["channel"]) for row in deliveries}
    for row in alerts:
        for channel, url in channels(config, row["owner"]).items():
            if (row["alert_id"], channel) not in done and send(project, url, row, row["alert_id"]):
                sent = {"channel": channel, "delivered": True, "attempted_at": now().isoformat()}
                deliveries.append({"alert_id": row["alert_id"], **sent})
    # On a full disk the alert still goes out, though it may be repeated.
    with suppress(OSError):
        _note(project).write_text(json.dumps([alerts, deliveries]))


@contextmanager
def alerting_on_breakdown(project: Project, as_of: date, *, quietly: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = describe(error, project)
        if not quietly:
            report_breakdown(project, as_of, cause)
        if isinstance(error, MeasurementError):
            raise
        raise MeasurementError(cause) from error


def take_note(store: Store) -> None:
    """Moves a breakdown's alerts into the outbox, where they are resolved like any other."""
    alerts, deliveries = _read(store.warehouse.project)
    if not alerts:
        return
    known = {
        each
        for (each,) in store.warehouse.execute(f"select alert_id from {store.schema}.alerts").rows
    }
    if alerts[0]["alert_id"] not in known:
        for row in deliveries:
            row["attempted_at"] = datetime.fromisoformat(row["attempted_at"])
        for row in alerts:
            row["as_of"] = date.fromisoformat(row["as_of"])
            row["raised_at"] = datetime.fromisoformat(row["raised_at"])
        store.append(tables.deliveries, deliveries)
        store.append(tables.alerts, alerts)
    _note(store.warehouse.project).unlink()
