"""Step two: gather each study's statistics, and judge its assumptions."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

from measurement import progress
from measurement.checks.gate import waived
from measurement.checks.suites import share_budget
from measurement.checks.validation import judge
from measurement.config.project import Config
from measurement.errors import WarehouseError
from measurement.faults import describe
from measurement.pipeline.outcome import Batch, Built, Outcome
from measurement.results import tables
from measurement.results.restatements import changed_settings, changed_sources
from measurement.results.rows import Row
from measurement.results.store import Store
from measurement.sources.lineage import Lineage, Watermark
from measurement.sources.profiles import read_profiles
from measurement.studies import load_kind
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import Diagnostic, Verdict
from measurement.studies.common.identities import identities
from measurement.studies.common.study import Study
from measurement.version import code_version
from measurement.warehouse.base import Warehouse


def check(
    warehouse: Warehouse, batch: Batch, built: Built, studies: Sequence[str]
) -> list[Outcome]:
    store = Store(warehouse)
    previous = store.previous_runs(batch.as_of)
    own = {name: previous[name] for name in studies if name in previous}
    return examine(
        warehouse, replace(batch, studies=list(studies)), built, own, _doubtful(store, own)
    )


def _doubtful(store: Store, previous: Mapping[str, Row]) -> set[str]:
    """The runs whose results must be computed again, even if nothing has changed."""
    computed = [run["computed_by"] for run in previous.values()]
    # A clock change can leave the last windows open on the day that should have closed them.
    unfinished = "is_headline and interval_kind = 'sequential'"
    rows = store.details(tables.checks, computed, "status <> 'passed'")
    rows += store.details(tables.estimates, computed, unfinished)
    # A withdrawn run has displaced the row-level tables of those before it.
    withdrawn = store.warehouse.execute(
        f"select study, coalesce(max(run_number), 0) from {store.runs} as runs "
        "where withdrawn_because is not null group by study"
    )
    return {row["run_id"] for row in rows} | {
        previous[study]["computed_by"]
        for study, last in withdrawn.rows
        if study in previous and last >= (previous[study]["run_number"] or 0)
    }


def examine(
    warehouse: Warehouse,
    batch: Batch,
    built: Built,
    previous: Mapping[str, Row] = {},
    doubtful: Collection[str] = (),
) -> list[Outcome]:
    """`previous` has each study's last run, whose results are reused unless it is `doubtful`."""
    config = warehouse.project.config
    lineage = Lineage(config, built.bindings, read_profiles(warehouse, built.bindings.found))
    gathered = []
    for name in batch.studies:
        earlier = previous.get(name)
        outcome = _trace(name, batch, built, lineage, earlier)
        diagnostics: list[Diagnostic] = []
        if outcome.status == "checked" and earlier:
            sound = earlier["status"] == "published" and earlier["computed_by"] not in doubtful
            over = _is_settled(config, name, earlier["as_of"], batch.as_of)
            if sound and over and not outcome.changes and not batch.full_refresh:
                outcome = replace(outcome, status="published", reuses=earlier["computed_by"])
        if outcome.status == "checked":
            progress.say(f"Checking {name}")
            study = Study(name, config, batch.as_of, built.bindings)
            outcome, diagnostics = _gather(warehouse, study, lineage, outcome)
        gathered.append((outcome, diagnostics))
    # One validation for all studies, since each has a fixed cost.
    verdicts = iter(judge([each for _, diagnostics in gathered for each in diagnostics]))
    checked = []
    for outcome, diagnostics in gathered:
        own = _waive(islice(verdicts, len(diagnostics)), config, outcome.study, batch.as_of)
        checked.append(replace(outcome, verdicts=[*outcome.verdicts, *own]))
    return checked


def _is_settled(config: Config, name: str, then: date, now: date) -> bool:
    """Whether the study was over then, and reads no more days now."""
    spec = config.studies[name]
    return spec.is_over(then) and all(
        spec.period(role, then) == spec.period(role, now) for role in config.needs(name).topics
    )


def _watermarks(run: Row | None) -> dict[str, Watermark]:
    stored = json.loads(run["source_watermarks"]) if run else {}
    return {name: Watermark(**mark) for name, mark in stored.items()}


def _trace(name: str, batch: Batch, built: Built, lineage: Lineage, earlier: Row | None) -> Outcome:
    """Whether the study's sources can be read, and what has changed since its last run."""
    config, faults = lineage.config, built.bindings.faults
    if name in built.refusals:
        return Outcome(name, "refused", built.refusals[name])
    own = lineage.sources(name, _watermarks(earlier))
    if unreadable := [source for source in own if source in faults]:
        verdicts = [_unreadable(config, source, faults[source]) for source in unreadable]
        return Outcome(name, "refused", " ".join(faults[source] for source in unreadable), verdicts)
    outcome = Outcome(name, "checked", watermarks=lineage.watermarks(name, batch.as_of, own))
    if not earlier:
        return outcome
    settings = list(changed_settings(json.loads(earlier["config"]), config.definition(name)))
    new_code = earlier["code_version"] != code_version()
    then = lineage.watermarks(name, earlier["as_of"], own)
    late = changed_sources(_watermarks(earlier), then, new_code=new_code)
    changes = {
        "configuration": "; ".join(settings),
        "late rows": "; ".join(late),
        "code": f"the code was {earlier['code_version']} and is {code_version()}"
        if new_code
        else "",
    }
    changes = {cause: detail for cause, detail in changes.items() if detail}
    return replace(outcome, previous_run=earlier["run_id"], changes=changes)


def _unreadable(config: Config, source: str, fault: str) -> Verdict:
    role = config.sources[source].role
    found = Diagnostic(
        suite=role, check="readable", subject=source, source=source, observed=0, detail=fault
    )
    return Verdict(found, passed=False, expected="at least 1")


def _gather(
    warehouse: Warehouse, study: Study, lineage: Lineage, outcome: Outcome
) -> tuple[Outcome, list[Diagnostic]]:
    profiles = {name: lineage.profiles[name] for name, m in outcome.watermarks.items() if m.used}
    spec, feeds = study.config.studies[study.name], Feeds(study, profiles)
    try:
        found = load_kind(spec.kind).gather(study, warehouse, feeds)
        mapped, fates = identities(feeds, warehouse)
    except WarehouseError as error:
        return outcome.ended("failed", str(error)), []
    except Exception as error:
        return outcome.ended("error", describe(error, warehouse.project)), []
    outcome = replace(outcome, inputs=found.inputs, exclusions=found.exclusions + fates)
    return outcome, share_budget(spec.kind, found.diagnostics, spec.false_alarm_budget) + mapped


def _waive(
    verdicts: Iterator[Verdict], config: Config, study: str, as_of: date
) -> Iterator[Verdict]:
    """A source's checks are its owner's to waive, and the rest are the study's."""
    for verdict in verdicts:
        found = verdict.diagnostic
        holder = config.sources[found.source] if found.source else config.studies[study]
        yield waived(verdict, holder.waivers, as_of)
