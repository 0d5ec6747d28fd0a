"""Who is in an experiment, and what became of every row of its sources."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from measurement.clock import day_from_number, day_number
from measurement.config.project import key_of
from measurement.errors import InputError, suggest
from measurement.sources.profiles import Profile
from measurement.stats.moments import Floats
from measurement.studies.common.feeds import INCLUDED, Feeds
from measurement.studies.common.findings import Exclusion
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study
from measurement.studies.experiment.marts import cluster_sql, stage_sql
from measurement.studies.experiment.plan import closed_by, spec_of
from measurement.studies.experiment.spec import MOST_ARMS
from measurement.warehouse.base import Warehouse

TWO_ARMS, WINDOW_OPEN = "two_arms", "window_open"


@dataclass(frozen=True)
class Census:
    # Units in exactly one arm, whether or not their windows have closed.
    arms: Counter[str]
    units: Counter[str]
    # By (source, fate): rows, and the units that are credited to the source.
    rows: Counter[tuple[str, str]]
    credited: Counter[tuple[str, str]]
    # The days of the first and the last unit's assignment, if they have times.
    enrolled: Period | None
    # What was randomised, be it units or clusters: by stage and first day, those in each arm.
    draws: dict[tuple[int, int], Counter[str]]
    # The clusters with units in more than one arm.
    mixed: int

    def by_stage(self, arms: Sequence[str]) -> Floats:
        counts = np.zeros((1 + max((stage for stage, _ in self.draws), default=0), len(arms)))
        for (stage, _), own in self.draws.items():
            counts[stage] += [own[arm] for arm in arms]
        return counts


def take_census(study: Study, warehouse: Warehouse) -> Census:
    keys = {name: key_of(name) for name in study.bound("assignments")}
    by_source = "".join(
        f", sum(rows_{key}) as rows_{key}"
        f", count(case when credited_source = {key} then 1 end) as units_{key}"
        for key in keys.values()
    )
    groups = warehouse.rows(
        f"""select arm, fate, count(*) as units,
            min(cohort_day) as first_day, max(cohort_day) as last_day {by_source}
        from (
            select *, case
                when in_two_arms then '{TWO_ARMS}'
                when assigned_at_us > {closed_by(study)} then '{WINDOW_OPEN}'
                else '{INCLUDED}' end as fate
            from {warehouse.marts}.exposures where study_key = {study.key}
        ) as units
        group by arm, fate limit {3 * MOST_ARMS + 1}"""
    )
    if len({group["arm"] for group in groups}) > MOST_ARMS:
        raise InputError(f"There are more than {MOST_ARMS} arms. Check the source's `columns.arm`.")
    days = [group[end] for group in groups for end in ("first_day", "last_day")]
    timed = days and min(days) >= 0
    enrolled = Period(day_from_number(min(days)), day_from_number(max(days))) if timed else None
    census = Census(Counter(), Counter(), Counter(), Counter(), enrolled, *_draws(study, warehouse))
    for group in groups:
        census.units[group["fate"]] += group["units"]
        if group["fate"] != TWO_ARMS:
            census.arms[group["arm"]] += group["units"]
        for name, key in keys.items():
            census.rows[name, group["fate"]] += int(group[f"rows_{key}"] or 0)
            census.credited[name, group["fate"]] += group[f"units_{key}"]
    control = spec_of(study).control
    if len(census.arms) > 1 and control not in census.arms:
        raise InputError(
            f"`control` is {control!r}, which is no arm. {suggest(control, census.arms)}"
        )
    return census


def _draws(study: Study, warehouse: Warehouse) -> tuple[dict[tuple[int, int], Counter[str]], int]:
    rows = f"""select arm, cohort_day, 0 as mixed from {warehouse.marts}.exposures
        where study_key = {study.key} and not in_two_arms"""
    if spec_of(study).cluster:
        rows = f"""select min(arm) as arm, min(cohort_day) as cohort_day,
                case when min(arm) = max(arm) then 0 else 1 end as mixed
            from {warehouse.marts}.exposures
            left join {warehouse.marts}.unit_attributes using (unit_id)
            where study_key = {study.key} and not in_two_arms group by {cluster_sql(study)}"""
    groups = warehouse.execute(
        f"select {stage_sql(study, 'cohort_day')}, cohort_day, arm, count(*), sum(mixed) "
        f"from ({rows}) as drawn group by cohort_day, arm"
    ).rows
    draws: dict[tuple[int, int], Counter[str]] = {}
    for stage, day, arm, count, _ in sorted(groups):
        draws.setdefault((stage, day), Counter())[arm] = count
    return draws, int(sum(mixed for *_, mixed in groups))


def exclusions(
    feeds: Feeds, census: Census, used: Mapping[str, tuple[int, int]]
) -> list[Exclusion]:
    """`used` has, for each source of events or units, the rows read and the units with any."""
    study, found = feeds.study, []
    for name, profile in feeds.profiles.items():
        rows, units = used.get(name, (0, 0))
        match study.config.sources[name].role:
            case "assignments":
                fates = list(_assignment_fates(study, name, profile, census))
            case "events":
                found += feeds.exclusions(name, {INCLUDED: rows}, "outside_windows")
                continue
            case "identities":
                continue
            case _:
                others = profile.usable - rows
                fates = [("not_analysed", others, None), ("repeated", rows - units, None)]
                fates.append((INCLUDED, units, units))
        fates.insert(0, ("missing_key", profile.total("missing_keys"), None))
        found += [Exclusion(name, *fate) for fate in fates if fate[1] or fate[0] == INCLUDED]
    return found


type Fate = tuple[str, int, int | None]


def _assignment_fates(study: Study, name: str, profile: Profile, census: Census) -> Iterator[Fate]:
    spec = spec_of(study)
    period, end = spec.period("assignments", study.as_of), spec.end or study.as_of
    own = profile.where(lambda tally: tally.topic in (None, spec.experiment_id or study.name))
    yield "other_experiment", profile.usable - own.usable, None
    outside: Counter[str] = Counter()
    for tally in own.tallies:
        day = day_number(period.first) if tally.day is None else tally.day
        if day < day_number(period.first):
            outside["before_start"] += tally.n_rows - tally.missing_keys
        elif day > day_number(period.last):
            late = "after_end" if end < study.as_of else "after_as_of"
            outside[late] += tally.n_rows - tally.missing_keys
    yield from ((reason, rows, None) for reason, rows in sorted(outside.items()))
    yield TWO_ARMS, census.rows[name, TWO_ARMS], census.credited[name, TWO_ARMS]
    firsts = {fate: census.credited[name, fate] for fate in (WINDOW_OPEN, INCLUDED)}
    yield "repeated", sum(census.rows[name, fate] - firsts[fate] for fate in firsts), None
    yield from ((fate, units, units) for fate, units in firsts.items())
