"""The impact study, as the pipeline sees it."""

from collections.abc import Iterator
from dataclasses import replace

from measurement.config.project import key_of
from measurement.stats.structural import Structure
from measurement.studies.common.details import Findings
from measurement.studies.common.drafts import TODO
from measurement.studies.common.feeds import INCLUDED, Feeds
from measurement.studies.common.findings import Diagnostic, Estimate, Exclusion
from measurement.studies.common.kind import Gathered, Kind, Names
from measurement.studies.common.study import Study
from measurement.studies.impact.analysis import analyse
from measurement.studies.impact.calibration import calibrate, forecast
from measurement.studies.impact.marts import Roster, spec_of
from measurement.studies.impact.setting import AVERAGE, STRUCTURAL, Setting, diagnostic
from measurement.studies.impact.simulator import simulate
from measurement.warehouse.base import Warehouse


def names(study: Study) -> Names:
    spec = spec_of(study)
    given = [
        *spec.target,
        *(spec.controls or ()),
        *(spec.spend if isinstance(spec.spend, list) else ()),
    ]
    return {("series", "series"): {name for name in given if not set(name) & set("*?[")}}


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Findings]:
    spec, roster = spec_of(study), Roster.of(study, warehouse)
    waiting = Estimate(metric="", treatment=study.name, estimand=AVERAGE, method=STRUCTURAL)
    why = "It starts on {}." if spec.start > study.as_of else "It has no values from {} on."
    waiting = replace(waiting, status="immature", reasons=(why.format(spec.start),))
    findings = Findings([replace(waiting, metric=name) for name in spec.outcomes])
    counts = _counts(roster) if roster else {}
    found = list(_source_checks(feeds, counts)) if spec.start <= study.as_of else []
    laid_out = roster and roster.timeline()
    if roster and laid_out and spec.start <= study.as_of:
        timeline, grid = laid_out
        start = timeline.place_of(spec.start, "start")
        season = timeline.season if spec.season is None else spec.season
        if start < len(timeline.times) or spec.is_over(study.as_of):
            setting = Setting.of(
                timeline,
                spec.start,
                grid.columns(warehouse.table(roster.select(roster.controls))),
                structure=Structure(season, spec.trend, spec.scale),
                placebos=spec.placebos,
                alpha=1 - spec.confidence,
                treatment=study.name,
                is_final=spec.is_over(study.as_of),
                spend=roster.spend(),
            )
            findings, tests = analyse(roster, setting, grid)
            found += tests
    elif roster and spec.start <= study.as_of:
        detail = "Its series have no values in the study's dates."
        found.append(diagnostic(check="enough_history", observed=0, detail=detail))
    return Gathered(findings, found, list(_exclusions(feeds, counts)))


type Counts = dict[int, tuple[int, int, int]]


def _counts(roster: Roster) -> Counts:
    """By source: the rows used, further copies of them, and the days whose copies disagree."""
    own = roster.rows_of([*roster.targets, *roster.controls, *roster.spends])
    counts = {}
    for key in map(key_of, roster.study.bound("series")):
        ((used, rows, conflicts),) = roster.warehouse.execute(
            f"select count(case when source_key = {key} then 1 end), coalesce(sum(rows_{key}), 0), "
            f"count(case when conflicts then 1 end) {own} and rows_{key} > 0"
        ).rows
        counts[key] = used, int(rows) - used, conflicts
    return counts


def _source_checks(feeds: Feeds, counts: Counts) -> Iterator[Diagnostic]:
    study = feeds.study
    yield from feeds.have_rows()
    yield from feeds.keys("series")
    used = [log for log in feeds.logs("series") if sum(counts.get(key_of(log.name), ()))]
    period = spec_of(study).period("series", study.as_of)
    for log in used:
        conflicts = counts[key_of(log.name)][2]
        detail = (
            f"{conflicts:,} days of a series have rows with different values. Sum them to one row "
            "a day, or map `loaded_at`."
        )
        yield log.diagnostic("conflicting_values", conflicts, detail)
        # By default a few missing days are gaps, which the targets' own check judges.
        if log.source.max_silent_days is not None and not log.was_succeeded(
            used, period, study.as_of
        ):
            yield from log.freshness(period.last, study.as_of)


def _exclusions(feeds: Feeds, counts: Counts) -> Iterator[Exclusion]:
    for log in feeds.logs("series"):
        used, repeated, _ = counts.get(key_of(log.name), (0, 0, 0))
        yield from feeds.exclusions(
            log.name, {INCLUDED: used, "repeated": repeated}, "other_series"
        )


KIND: Kind[Findings] = Kind(
    evidence="observational",
    placeholder=(AVERAGE, STRUCTURAL),
    names=names,
    gather=gather,
    simulate=simulate,
    draft=lambda seen: seen.studies("series", "", "launch", target=TODO, start=TODO),
    calibrate=calibrate,
    forecast=forecast,
    options=("days",),
)
