"""Takes and validates the sources' daily profile, and stores it with its suspect days marked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa

from measurement.checks.daily_profile import daily_profile
from measurement.checks.damage import LAST_DAY, Damage, find_damage
from measurement.clock import day_number
from measurement.config.project import Config
from measurement.config.roles import ROLES
from measurement.pipeline.outcome import Batch, Built, Outcome
from measurement.results import tables
from measurement.studies.common.details import Detail, dated_table
from measurement.studies.common.findings import Diagnostic
from measurement.warehouse.base import Warehouse


def with_profile(warehouse: Warehouse, batch: Batch, built: Built) -> Built:
    config = warehouse.project.config
    profile = daily_profile(warehouse, built.bindings.found, batch.as_of)
    damage = find_damage(warehouse.project, profile, day_number(batch.as_of))
    # An archive may end at any hour, if another source takes over.
    dated = profile[(profile["n_rows"] > 0) & (profile["day"] <= day_number(batch.as_of))]
    roles = dated["source"].map({name: each.role for name, each in config.sources.items()})
    ends = dated.groupby([roles, dated["topic"].fillna("")])["day"].max()
    damage = [
        each
        for each in damage
        if each.check != LAST_DAY
        or ends[config.sources[each.source].role, each.topic or ""] <= (each.days or [0])[0]
    ]
    read_until = {
        name: day - timedelta(1)
        for name in batch.studies
        for each in partial_last_days(config, name, batch, damage)
        if not _is_waived(config, each, batch)
        and (day := config.studies[name].period(config.sources[each.source].role, batch.as_of).last)
    }
    rows = Detail(tables.source_profiles.name, dated_table(profile))
    return replace(built, profile=rows, damage=damage, read_until=read_until)


def _is_waived(config: Config, found: Damage, batch: Batch) -> bool:
    waivers = config.sources[found.source].waivers
    return any(each.check == found.check and batch.as_of <= each.until for each in waivers)


def partial_last_days(
    config: Config, study: str, batch: Batch, damage: Iterable[Damage]
) -> Iterator[Damage]:
    """Those of its sources' last days that are the last that the study reads."""
    for each in damage:
        if each.check == LAST_DAY and each.source in config.sources_of(study):
            role = config.sources[each.source].role
            last = config.studies[study].period(role, batch.as_of).last
            is_own = each.topic in (None, *config.needs(study).topics[role])
            # A campaign may well have ended in the middle of its last day.
            could_be_loading = last == batch.as_of or not ROLES[role].may_stop
            if is_own and could_be_loading and each.days == [day_number(last)]:
                yield each


def marked_profile(built: Built, outcomes: Sequence[Outcome]) -> Detail | None:
    """With the days that failed the suites, and those that a study's own reading found."""
    if not built.profile:
        return None
    failed = (v.diagnostic for each in outcomes for v in each.verdicts if not v.passed)
    checks = defaultdict(set)
    known: list[Damage | Diagnostic] = [*built.damage, *failed]
    for found in known:
        for day in found.days or ():
            checks[found.source, found.topic, day].add(found.check)
    rows = built.profile.rows
    keys = [rows["source"], rows["topic"], rows["day"].cast(pa.int32())]
    marks = (checks.get(key, ()) for key in zip(*(each.to_pylist() for each in keys), strict=True))
    suspect = pa.array([", ".join(sorted(each)) or None for each in marks], pa.string())
    return replace(built.profile, rows=rows.append_column("suspect", suspect))
