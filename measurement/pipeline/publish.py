"""Step four: write the details, and then the run rows that make them visible."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import uuid4

from sqlalchemy import Table

from measurement import progress
from measurement.config.project import Config, digest, seed_of
from measurement.faults import describe
from measurement.pipeline.outcome import Batch, Built, Outcome
from measurement.pipeline.profiling import marked_profile
from measurement.results import tables
from measurement.results.restatements import renamed, restated
from measurement.results.rows import Row, check_row, estimate_row, exclusion_row
from measurement.results.store import Store, now
from measurement.results.withdrawals import retire_removed, withdraw_premature
from measurement.studies import load_kind
from measurement.version import code_version, package_version
from measurement.warehouse.base import Warehouse


def publish(
    warehouse: Warehouse, batch: Batch, outcomes: Sequence[Outcome], built: Built | None
) -> list[Outcome]:
    """Returns the outcomes as they were published."""
    config, store = warehouse.project.config, Store(warehouse)
    rows: dict[Table, list[Row]] = defaultdict(list)
    earlier = store.details(tables.runs, [str(o.previous_run) for o in outcomes if o.changes])
    previous = {run["run_id"]: run for run in earlier}
    headlines = store.details(
        tables.estimates, [run["computed_by"] for run in earlier], "is_headline"
    )
    published, run_number = [], store.next_run_number()
    for planned in outcomes:
        # New on every attempt, so that what a crashed attempt left behind stays unseen.
        stamp = {"study": planned.study, "as_of": batch.as_of, "run_id": uuid4().hex}
        published.append(outcome := _exported(store, planned, stamp))
        details = _details(config, outcome)
        if outcome.changes:
            run = previous[outcome.previous_run]
            names = renamed(json.loads(run["config"]), config.definition(outcome.study))
            before = [
                row | {"metric": names.get(row["metric"], row["metric"])}
                for row in headlines
                if row["run_id"] == run["computed_by"]
            ]
            details[tables.restatements] = [
                row | {"previous_run_id": run["run_id"], "previous_as_of": run["as_of"]}
                for row in restated(before, details[tables.estimates], outcome.changes)
            ]
        details[tables.runs] = [
            _run(config, batch, outcome, str(stamp["run_id"])) | {"run_number": run_number}
        ]
        for detail in outcome.details:
            store.append_detail(detail, stamp)
        for table, own in details.items():
            rows[table] += [row | stamp for row in own]
    profile = built and not batch.is_backfill and outcomes and marked_profile(built, published)
    if profile:
        store.append_detail(profile, stamp | {"run_number": run_number})
    for table in sorted(rows, key=lambda table: table is tables.runs):
        store.append(table, rows[table])
    retire_removed(store)
    if not batch.is_backfill:
        sound = [outcome.study for outcome in published if outcome.status == "published"]
        withdraw_premature(store, sound, batch.as_of)
    store.forget_superseded({config.studies[outcome.study].kind for outcome in outcomes})
    if profile:
        store.forget_old_profiles()
    return published


def _exported(store: Store, outcome: Outcome, stamp: Row) -> Outcome:
    """Writes its largest tables. A fault there fails this study alone, and no view shows them."""
    project = store.warehouse.project
    try:
        for export in outcome.exports:
            progress.say(f"Writing {export.table}")
            exporter = load_kind(project.config.studies[outcome.study].kind).exporter
            assert exporter is not None
            store.export(export, exporter(export.table, export.recipe, export.metrics), stamp)
    except Exception as error:
        return Outcome(outcome.study, "failed", describe(error, project))
    return outcome


def _details(config: Config, outcome: Outcome) -> dict[Table, list[Row]]:
    spec = config.studies[outcome.study]
    evidence = load_kind(spec.kind).evidence if outcome.estimates else ""
    checks = [check_row(verdict) for verdict in outcome.verdicts]
    return {
        tables.estimates: [estimate_row(each, spec.kind, evidence) for each in outcome.estimates],
        tables.checks: [
            row | {"owner": (row["source"] and config.sources[row["source"]].owner) or spec.owner}
            for row in checks
        ],
        tables.exclusions: [exclusion_row(each) for each in outcome.exclusions],
    }


def _run(config: Config, batch: Batch, outcome: Outcome, run_id: str) -> Row:
    definition = config.definition(outcome.study)
    return {
        "kind": config.studies[outcome.study].kind,
        "status": outcome.status,
        "reason": outcome.reason,
        "computed_by": run_id if outcome.estimates else outcome.reuses,
        "batch_id": batch.id,
        "config": json.dumps(definition, ensure_ascii=False),
        "config_hash": digest(definition),
        "package_version": package_version(),
        "code_version": code_version(),
        "source_watermarks": json.dumps(dict(_watermarks(outcome))),
        "read_until": outcome.read_until,
        "seed": seed_of(outcome.study),
        "started_at": batch.started_at,
        "finished_at": now(),
    }


def _watermarks(outcome: Outcome) -> Iterator[tuple[str, Row]]:
    """Rows that have aged out are remembered. Only a run that computes stores each day's."""
    for name, mark in outcome.watermarks.items():
        firsts = {k: min(day, outcome.began.get(k, day)) for k, day in mark.beginnings.items()}
        yield (
            name,
            vars(mark) | {"beginnings": firsts, "days": mark.days if outcome.estimates else {}},
        )
