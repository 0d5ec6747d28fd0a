"""Groups what is wrong in the studies' latest runs into incidents, one for each thing at fault."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product, zip_longest
from typing import NamedTuple

from measurement.checks.damage import LAST_DAY
from measurement.config.project import Config
from measurement.results import tables
from measurement.results.rows import Row
from measurement.results.store import Store
from measurement.results.views import latest_runs
from measurement.studies import load_kind
from measurement.studies.common.findings import ALL

PIPELINE = ("pipeline", "daily run")
_LINES_SHOWN = 15


class Address(NamedTuple):
    """An incident, as one owner hears of it."""

    scope: str
    name: str
    owner: str | None


def in_order(alerts: Iterable[Row]) -> dict[Address, list[Row]]:
    """Each address's alerts. They open and resolve by turns, whatever their clocks said."""
    events: dict[Address, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in sorted(alerts, key=lambda row: row["raised_at"]):
        events[Address(row["scope"], row["name"], row["owner"])][row["event"]].append(row)
    return {
        address: [
            row for pair in zip_longest(own["opened"], own["resolved"]) for row in pair if row
        ]
        for address, own in events.items()
    }


def still_open(alerts: Iterable[Row]) -> dict[Address, Row]:
    last = {address: own[-1] for address, own in in_order(alerts).items()}
    return {address: row for address, row in last.items() if row["event"] == "opened"}


@dataclass
class Incident:
    studies: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    run_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Situation:
    incidents: dict[Address, Incident]
    # Sources and studies that the latest runs did not get to, so that nothing is known of them.
    unexamined: set[tuple[str, str]]


def assess(store: Store) -> Situation:
    config = store.warehouse.project.config
    runs = [
        run
        for run in store.warehouse.rows(latest_runs(store.runs, "true"))
        if run["study"] in config.studies
    ]
    failures = defaultdict(list)
    for row in store.details(tables.checks, [run["run_id"] for run in runs], "status = 'failed'"):
        failures[row["run_id"]].append(row)
    blocked = defaultdict(list)
    for row in store.details(tables.estimates, list(failures), "status = 'blocked'"):
        blocked[row["run_id"]].append(row)

    incidents: dict[tuple[str, str], Incident] = defaultdict(Incident)
    unexamined = set()
    for run in sorted(runs, key=lambda run: run["study"]):
        study, checks = run["study"], failures[run["run_id"]]
        causes = _causes(run, checks)
        for key, faults in causes.items():
            incident = incidents[key]
            incident.studies.append(study)
            incident.faults += faults
            incident.withheld.append(_withheld(run, blocked[run["run_id"]]))
            incident.run_ids.append(run["run_id"])
        if run["status"] in ("refused", "failed", "error"):
            unexamined |= set(product(("source", "last_day"), config.sources_of(study)))
        if causes and ("study", study) not in causes and _own_checks_unknown(run, checks):
            unexamined.add(("study", study))
    addressed = {
        Address(*key, owner): incident
        for key, incident in incidents.items()
        for owner in _owners(config, *key, incident.studies)
    }
    return Situation(addressed, unexamined)


def _own_checks_unknown(run: Row, checks: list[Row]) -> bool:
    """With its sources in trouble, a study's own checks passing or failing says little."""
    return run["status"] in ("refused", "failed") or any(
        row["source"] and row["check_name"] != LAST_DAY for row in checks
    )


def _causes(run: Row, checks: list[Row]) -> dict[tuple[str, str], list[str]]:
    if run["status"] == "failed":
        return {PIPELINE: [run["reason"]]}
    # A broken feed trips the study's own checks too, but it is one incident, and the feed's.
    of_sources = [row for row in checks if row["source"]]
    fatal = any(row["assumption"] == "design" for row in of_sources)
    causes = defaultdict(list)
    for row in of_sources if fatal else checks:
        key = ("source", row["source"]) if row["source"] else ("study", run["study"])
        # A feed that is late every day must not hide a graver fault behind its open alert.
        if row["check_name"] == LAST_DAY:
            if any(
                each["source"] == row["source"] and each["check_name"] != LAST_DAY
                for each in checks
            ):
                continue
            key = ("last_day", row["source"])
        measured = f" (observed {row['observed']:.3g}, expected {row['expected']})"
        causes[key].append(f"{row['check_name']}{measured}: {row['detail']}")
    if not causes and run["status"] in ("refused", "error"):
        causes["study", run["study"]].append(run["reason"])
    return causes


def _withheld(run: Row, blocked: list[Row]) -> str:
    if run["computed_by"] is None:
        return f"{run['study']}: no results for {run['as_of']}; any earlier ones still stand"
    if run["status"] == "error":
        return f"{run['study']}: everything"
    methods = defaultdict(set)
    for row in blocked:
        whole = row["segment"] == ALL
        methods[row["metric"]].add(
            f"{row['estimand']} {row['method']}" if whole else row["segment"]
        )
    main, _ = load_kind(run["kind"]).placeholder
    lost = {
        row["metric"]
        for row in blocked
        if row["is_headline"] and row["estimand"] == main and row["segment"] == ALL
    }
    parts = (
        f"{metric} ({'the headline' if metric in lost else ', '.join(sorted(names))})"
        for metric, names in sorted(methods.items())
    )
    return f"{run['study']}: {'; '.join(parts) or 'nothing'}"


def _owners(config: Config, scope: str, name: str, studies: list[str]) -> set[str | None]:
    """A source's own owner, or else those of the studies that suffer."""
    source = config.sources.get(name) if scope in ("source", "last_day") else None
    if source and source.owner:
        return {source.owner}
    owners: set[str | None] = {config.studies[study].owner for study in studies} - {None}
    return owners or (set(config.owners) if scope == "pipeline" else set()) or {None}


def describe(incident: Incident, results_schema: str) -> str:
    runs = ", ".join(f"'{run_id}'" for run_id in incident.run_ids[:_LINES_SHOWN])
    query = (
        f"select study, runs.status, reason, check_name, observed, expected "
        f"from {results_schema}.runs left join "
        f"(select * from {results_schema}.check_history where status = 'failed') as checks "
        f"using (study, run_id) where run_id in ({runs})"
    )
    sections = {
        "What failed": _bullets(incident.faults),
        "Withheld": _bullets(incident.withheld),
        "To look further": query,
    }
    return "\n\n".join(f"{heading}:\n{text}" for heading, text in sections.items())


def _bullets(lines: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(lines))
    more = [f"and {len(distinct) - _LINES_SHOWN} more"] if len(distinct) > _LINES_SHOWN else []
    return "\n".join(f"- {line}" for line in distinct[:_LINES_SHOWN] + more)
