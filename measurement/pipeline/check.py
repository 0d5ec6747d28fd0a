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
from measurement.pipeline.profiling import partial_last_days
from measurement.pipeline.reuse import last_day_read, reuse, watermarks_of
from measurement.results import tables
from measurement.results.restatements import changed_settings, changed_sources
from measurement.results.rows import Row
from measurement.results.store import Store
from measurement.sources.lineage import Lineage
from measurement.sources.profiles import read_profiles
from measurement.sources.retention import earliest
from measurement.studies import load_kind
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import Diagnostic, Verdict
from measurement.studies.common.identities import identities
from measurement.version import code_version
from measurement.warehouse.base import Warehouse


def check(
    warehouse: Warehouse, batch: Batch, built: Built, studies: Sequence[str]
) -> list[Outcome]:
    store = Store(warehouse)
    previous = store.previous_runs(batch.as_of)
    own = {name: previous[name] for name in studies if name in previous}
    computed = store.details(tables.runs, [run["computed_by"] for run in own.values()])
    for run in computed:
        own[run["study"]] = own[run["study"]] | {"computing_run": run}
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
            outcome = reuse(outcome, earlier, batch, built, config, doubtful)
        if outcome.status == "checked":
            progress.say(f"Checking {name}")
            outcome, diagnostics = _gather(warehouse, batch, built, lineage, outcome)
        gathered.append((outcome, diagnostics))
    # One validation for all studies, since each has a fixed cost.
    verdicts = iter(judge([each for _, diagnostics in gathered for each in diagnostics]))
    checked = []
    for outcome, diagnostics in gathered:
        own = _waive(islice(verdicts, len(diagnostics)), config, outcome.study, batch.as_of)
        checked.append(replace(outcome, verdicts=[*outcome.verdicts, *own]))
    return checked


def _trace(name: str, batch: Batch, built: Built, lineage: Lineage, earlier: Row | None) -> Outcome:
    """Whether the study's sources can be read, and what has changed since its last run."""
    config, faults = lineage.config, built.bindings.faults
    if name in built.refusals:
        return Outcome(name, "refused", built.refusals[name])
    own = lineage.sources(name, watermarks_of(earlier))
    if unreadable := [source for source in own if source in faults]:
        verdicts = [_unreadable(config, source, faults[source]) for source in unreadable]
        return Outcome(name, "refused", " ".join(faults[source] for source in unreadable), verdicts)
    marks = lineage.watermarks(name, built.read_until.get(name, batch.as_of), own)
    outcome = Outcome(name, "checked", watermarks=marks, read_until=built.read_until.get(name))
    if not earlier:
        return outcome
    settings = list(changed_settings(json.loads(earlier["config"]), config.definition(name)))
    new_code = earlier["code_version"] != code_version()
    then = lineage.watermarks(name, last_day_read(earlier), own)
    late = changed_sources(watermarks_of(earlier), then, new_code=new_code)
    changes = {
        "configuration": "; ".join(settings),
        "late rows": "; ".join(late),
        "code": f"the code was {earlier['code_version']} and is {code_version()}"
        if new_code
        else "",
    }
    changes = {cause: detail for cause, detail in changes.items() if detail}
    return replace(
        outcome,
        previous_run=earlier["run_id"],
        changes=changes,
        began=earliest(watermarks_of(earlier)),
    )


def _unreadable(config: Config, source: str, fault: str) -> Verdict:
    role = config.sources[source].role
    found = Diagnostic(
        suite=role, check="readable", subject=source, source=source, observed=0, detail=fault
    )
    return Verdict(found, passed=False, expected="at least 1")


def _gather(
    warehouse: Warehouse, batch: Batch, built: Built, lineage: Lineage, outcome: Outcome
) -> tuple[Outcome, list[Diagnostic]]:
    study = built.study(outcome.study, lineage.config, batch)
    profiles = {name: lineage.profiles[name] for name, m in outcome.watermarks.items() if m.used}
    spec, feeds = (
        study.config.studies[study.name],
        Feeds(study, profiles, built.damage, outcome.began),
    )
    try:
        found = load_kind(spec.kind).gather(study, warehouse, feeds)
        shared, fates = identities(feeds, warehouse)
    except WarehouseError as error:
        return outcome.ended("failed", str(error)), []
    except Exception as error:
        return outcome.ended("error", describe(error, warehouse.project)), []
    shared += feeds.undated_damage()
    shared += feeds.last_days(
        list(partial_last_days(study.config, study.name, batch, built.damage))
    )
    outcome = replace(
        outcome,
        inputs=found.inputs,
        exclusions=found.exclusions + fates,
        read_until=found.read_until or outcome.read_until,
        doubts=tuple(feeds.doubts()),
    )
    return outcome, share_budget(spec.kind, found.diagnostics, spec.false_alarm_budget) + shared


def _waive(
    verdicts: Iterator[Verdict], config: Config, study: str, as_of: date
) -> Iterator[Verdict]:
    """A source's checks are its owner's to waive, and the rest are the study's."""
    for verdict in verdicts:
        found = verdict.diagnostic
        holder = config.sources[found.source] if found.source else config.studies[study]
        yield waived(verdict, holder.waivers, as_of)
