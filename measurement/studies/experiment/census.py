"""Who is in an experiment, and what became of every row of its sources."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np

from measurement.clock import DAY, SECOND, day_end, day_from_number, day_number
from measurement.config.project import key_of
from measurement.errors import InputError
from measurement.privacy import private, suggest_from_data
from measurement.results.rows import Row
from measurement.sources.profiles import Profile
from measurement.stats.moments import Floats
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import EXCLUDED_DAY, INCLUDED, Exclusion
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study
from measurement.studies.experiment.marts import cluster_sql, stage_sql
from measurement.studies.experiment.plan import closed_by, spec_of
from measurement.studies.experiment.spec import MOST_ARMS, Spec
from measurement.warehouse.base import Warehouse

TWO_ARMS, WINDOW_OPEN = "two_arms", "window_open"
NOT_FRESH, AFTER_ROLLOUT = "exposed_before_start", "after_rollout"
# An arm with fewer units than this, and under 1% of them, is a stray cell.
_FEWEST_UNITS = 10
type Draws = dict[tuple[int, int], Counter[str]]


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
    draws: Draws
    # The clusters with units in more than one arm.
    mixed: int
    # The day of any roll-out that ended a window early, and the windows' mean length in days.
    rollout: tuple[date, float] | None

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
    spec, zone = spec_of(study), study.config.timezone
    stop = day_end(spec.enrolment(study.as_of).last, zone)
    planned = f"assigned_at_us + {spec.window_days * DAY}" if spec.window_days else stop
    groups = warehouse.rows(
        f"""select arm, fate, count(*) as units,
            min(cohort_day) as first_day, max(cohort_day) as last_day {by_source},
            max(case when rolled_out_at_us < {planned} then rolled_out_at_us end) as cut_at,
            sum((least(rolled_out_at_us, {planned}) - assigned_at_us) / {DAY:e}) as days
        from (
            select *, case
                when excluded_because is not null then excluded_because
                when assigned_at_us > {closed_by(study)} and rolled_out_at_us is null
                    then '{WINDOW_OPEN}'
                else '{INCLUDED}' end as fate
            from {warehouse.marts}.exposures where study_key = {study.key}
        ) as units
        group by arm, fate limit {5 * MOST_ARMS + 1}"""
    )
    if len({group["arm"] for group in groups}) > MOST_ARMS:
        raise InputError(f"There are more than {MOST_ARMS} arms. Check the source's `columns.arm`.")
    fresh = [group for group in groups if group["fate"] not in (NOT_FRESH, AFTER_ROLLOUT)]
    days = [group[end] for group in fresh for end in ("first_day", "last_day")]
    timed = days and min(days) >= 0
    enrolled = Period(day_from_number(min(days)), day_from_number(max(days))) if timed else None
    rollout = _rollout([group for group in groups if group["fate"] == INCLUDED], zone)
    draws = _draws(study, warehouse, by_cluster=bool(spec.cluster))
    census = Census(Counter(), Counter(), Counter(), Counter(), enrolled, *draws, rollout)
    for group in groups:
        census.units[group["fate"]] += group["units"]
        if group["fate"] in (INCLUDED, WINDOW_OPEN):
            census.arms[group["arm"]] += group["units"]
        for name, key in keys.items():
            census.rows[name, group["fate"]] += int(group[f"rows_{key}"] or 0)
            census.credited[name, group["fate"]] += group[f"units_{key}"]
    _require_arms(spec, census.arms)
    return census


def _require_arms(spec: Spec, arms: Counter[str]) -> None:
    if len(arms) > 1 and spec.control not in arms:
        hint = suggest_from_data(spec.control, arms)
        raise InputError(f"`control` is {spec.control!r}, which is no arm. {hint}")
    least = min(_FEWEST_UNITS, arms.total() / 100)
    if not spec.allocation and (
        strays := [a for a in arms if arms[a] < least and a != spec.control]
    ):
        told = f"{sum(map(arms.__getitem__, strays)):,} units have an arm that few others have"
        raise InputError(
            private(f"{told}.", f"{told}: {', '.join(map(repr, sorted(strays)))}.")
            + " Correct those rows or, if the arm is real, give the study an `allocation`."
        )


def _rollout(counted: list[Row], zone: str) -> tuple[date, float] | None:
    if not (cuts := [group["cut_at"] for group in counted if group["cut_at"] is not None]):
        return None
    days, units = (sum(float(group[name]) for group in counted) for name in ("days", "units"))
    return datetime.fromtimestamp(cuts[0] / SECOND, ZoneInfo(zone)).date(), days / units


def cohorts(study: Study, warehouse: Warehouse, census: Census) -> Draws:
    """Like `draws`, but of units even where clusters were randomised."""
    return _draws(study, warehouse, by_cluster=False)[0] if spec_of(study).cluster else census.draws


def _draws(study: Study, warehouse: Warehouse, *, by_cluster: bool) -> tuple[Draws, int]:
    rows = f"""select arm, cohort_day, 0 as mixed from {warehouse.marts}.exposures
        where study_key = {study.key} and excluded_because is null"""
    if by_cluster:
        rows = f"""select min(arm) as arm, min(cohort_day) as cohort_day,
                case when min(arm) = max(arm) then 0 else 1 end as mixed
            from {warehouse.marts}.exposures
            left join {warehouse.marts}.unit_attributes using (unit_id)
            where study_key = {study.key} and excluded_because is null
            group by {cluster_sql(study)}"""
    groups = warehouse.execute(
        f"select {stage_sql(study, 'cohort_day')}, cohort_day, arm, count(*), sum(mixed) "
        f"from ({rows}) as drawn group by cohort_day, arm"
    ).rows
    draws: Draws = {}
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
    period, end = spec.enrolment(study.as_of), spec.end or study.as_of
    own = profile.where(lambda tally: tally.topic in (None, spec.experiment_id or study.name))
    yield "other_experiment", profile.usable - own.usable, None
    outside: Counter[str] = Counter()
    excluded = set(map(day_number, study.excluded_days("assignments")))
    for tally in own.tallies:
        day = day_number(period.first) if tally.day is None else tally.day
        if day < day_number(period.first):
            outside["before_start"] += tally.n_rows - tally.missing_keys
        elif day > day_number(period.last):
            late = "after_end" if end < study.as_of else "after_as_of"
            outside[late] += tally.n_rows - tally.missing_keys
        elif day in excluded:
            outside[EXCLUDED_DAY] += tally.n_rows - tally.missing_keys
    yield from ((reason, rows, None) for reason, rows in sorted(outside.items()))
    for fate in (NOT_FRESH, AFTER_ROLLOUT, TWO_ARMS):
        yield fate, census.rows[name, fate], census.credited[name, fate]
    firsts = {fate: census.credited[name, fate] for fate in (WINDOW_OPEN, INCLUDED)}
    yield "repeated", sum(census.rows[name, fate] - firsts[fate] for fate in firsts), None
    yield from ((fate, units, units) for fate, units in firsts.items())
