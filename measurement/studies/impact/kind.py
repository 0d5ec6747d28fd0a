"""The impact study, as the pipeline sees it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from measurement.checks.damage import AGED_OUT
from measurement.checks.gate import waived
from measurement.checks.suites import judge_directly
from measurement.clock import day_from_number
from measurement.config.project import key_of
from measurement.studies.common.details import Findings
from measurement.studies.common.drafts import TODO
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import INCLUDED, Diagnostic, Estimate, Exclusion
from measurement.studies.common.kind import Gathered, Kind, Names
from measurement.studies.common.logs import not_on
from measurement.studies.common.numbers import SPEND
from measurement.studies.common.study import Study
from measurement.studies.impact.analysis import analyse
from measurement.studies.impact.calibration import calibrate, forecast
from measurement.studies.impact.damage import Inspector, last_step, without_silence
from measurement.studies.impact.marts import Roster, Steps, spec_of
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
    roster = Roster.of(study, warehouse)
    steps = roster.steps() if roster else None
    if not roster or not steps or not (last := last_step(roster, steps)):
        return _gather(feeds, roster, steps)
    verdict = waived(
        judge_directly([last])[0], study.config.sources[str(last.source)].waivers, study.as_of
    )
    if verdict.status == "failed":
        study = replace(study, as_of=day_from_number(last.days[-1] - 1))
        roster, feeds = replace(roster, study=study), replace(feeds, study=study)
    found = _gather(feeds, roster, roster.steps() if verdict.status == "failed" else steps)
    read_until = study.as_of if verdict.status == "failed" else None
    return replace(found, diagnostics=[*found.diagnostics, last], read_until=read_until)


def _gather(feeds: Feeds, roster: Roster | None, steps: Steps | None) -> Gathered[Findings]:
    study, spec = feeds.study, spec_of(feeds.study)
    waiting = Estimate(metric="", treatment=study.name, estimand=AVERAGE, method=STRUCTURAL)
    why = "It starts on {}." if spec.start > study.as_of else "It has no whole step from {} on."
    waiting = replace(waiting, status="immature", reasons=(why.format(spec.start),))
    findings = Findings([replace(waiting, metric=name) for name in spec.outcomes])
    counts = _counts(roster, steps) if roster else {}
    found = list(_source_checks(feeds, counts)) if spec.start <= study.as_of else []
    if roster and steps and spec.start <= study.as_of:
        timeline, flight = steps.timeline, steps.flight
        if flight.first < len(timeline.times):
            steps, silences = without_silence(roster, steps)
            controls = steps.grid.columns(roster.warehouse.table(roster.select(roster.controls)))
            inspector = Inspector.of(roster, steps, controls)
            found += [*silences, *inspector.of_controls(controls)]
            if roster.spends:
                found += inspector.of_spend(
                    roster.spends[0], roster.totals(roster.spends, steps, "total")
                )
            setting = Setting.of(
                timeline,
                flight,
                controls,
                structure=timeline.structure(spec.season, spec.trend, spec.scale),
                placebos=spec.placebos,
                alpha=1 - spec.confidence,
                treatment=study.name,
                is_final=spec.is_over(study.as_of) and len(timeline.times) == flight.stop,
                spend=roster.spend(steps),
                left_out=sum(step >= flight.first for step in steps.grid.excluded),
            )
            setting.require_cycles(spec.season)
            findings, tests = analyse(roster, setting, steps.grid, inspector)
            found += tests
    elif roster and spec.start <= study.as_of:
        detail = "Its series have no values in the study's dates."
        found.append(diagnostic(check="enough_history", observed=0, detail=detail))
    return Gathered(findings, found, list(_exclusions(feeds, counts)))


type Counts = dict[int, Counter[str]]


def _counts(roster: Roster, steps: Steps | None) -> Counts:
    """By source, what became of its rows, and the days and the copies that are unclear."""
    own = roster.rows_of([*roster.targets, *roster.controls, *roster.spends])
    spends = ", ".join(map(roster.warehouse.literal, ["", *roster.spends]))
    is_spend, is_read = f"series in ({spends})", f"day < {steps.edges[-1]}" if steps else "true"
    is_kept = not_on("day", roster.study.excluded_days())
    counts = {}
    for key in map(key_of, roster.study.bound("series")):
        used = f"case when {is_spend} then parts_{key} when source_key = {key} then 1 else 0 end"
        sums = {
            INCLUDED: f"{is_read} then {used}",
            "repeated": f"{is_read} then rows_{key} - {used}",
            "outside_dates": f"not ({is_read}) then rows_{key}",
            "conflicts": f"{is_read} and conflicts and not {is_spend} then 1",
            "spend_copies": f"{is_read} and {is_spend} then copies",
            "other_copies": f"{is_read} and not {is_spend} then copies",
        }
        listed = ", ".join(f"coalesce(sum(case when {sql} end), 0)" for sql in sums.values())
        (found,) = roster.warehouse.execute(
            f"select {listed} {own} and {is_kept} and rows_{key} > 0"
        ).rows
        counts[key] = Counter(dict(zip(sums, map(int, found), strict=True)))
    return counts


def _source_checks(feeds: Feeds, counts: Counts) -> Iterator[Diagnostic]:
    study = feeds.study
    yield from feeds.have_rows()
    yield from feeds.keys("series")
    used = [log for log in feeds.logs("series") if counts.get(key_of(log.name), Counter()).total()]
    period = spec_of(study).period("series", study.as_of)
    period = replace(period, last=min(period.last, spec_of(study).end or period.last))
    in_use = replace(feeds, profiles={log.name: log.profile for log in used})
    yield from in_use.damage("series", period, spared=[AGED_OUT])
    yield from in_use.aged_out("series", replace(period, first=spec_of(study).start))
    for log in used:
        own = counts[key_of(log.name)]
        conflicts = own["conflicts"]
        detail = (
            f"{conflicts:,} days of a series have rows with different values. Sum them to one row "
            "a day, or map `loaded_at`. If it is no control, such as a spend, list the `controls`."
        )
        yield log.diagnostic("conflicting_values", conflicts, detail)
        if own["spend_copies"] and not own["other_copies"]:
            detail = (
                f"{own['spend_copies']:,} rows of spend have an exact twin, and could be copies or "
                "further spend. Remove the copies, or add a column that tells the rows apart."
            )
            yield log.diagnostic("spend_is_clear", own["spend_copies"], detail, assumption=SPEND)
        # By default a few missing days are gaps, which the targets' own check judges.
        if log.source.max_silent_days is not None and not log.was_succeeded(
            used, period, study.as_of
        ):
            yield from log.freshness(period.last, study.as_of)


def _exclusions(feeds: Feeds, counts: Counts) -> Iterator[Exclusion]:
    for log in feeds.logs("series"):
        own = counts.get(key_of(log.name), Counter())
        fates = {fate: own[fate] for fate in (INCLUDED, "repeated", "outside_dates")}
        yield from feeds.exclusions(log.name, fates, "other_series")


KIND: Kind[Findings] = Kind(
    evidence="observational",
    placeholder=(AVERAGE, STRUCTURAL),
    names=names,
    gather=gather,
    simulate=simulate,
    draft=lambda seen: seen.studies("series", "", "launch", target=TODO, start=TODO, end=TODO),
    calibrate=calibrate,
    forecast=forecast,
    options=("days",),
)
