"""The study of a KPI's change, as the pipeline sees it."""

from collections.abc import Iterator
from dataclasses import replace

from measurement.clock import day_number
from measurement.config.project import key_of
from measurement.studies.common.details import Findings
from measurement.studies.common.drafts import TODO
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import INCLUDED, Diagnostic, Exclusion
from measurement.studies.common.kind import Gathered, Kind, Plan
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study
from measurement.studies.kpi_change import outputs
from measurement.studies.kpi_change.calibration import calibrate
from measurement.studies.kpi_change.explanation import (
    METHOD,
    blank_rows,
    diagnostic,
    new_segments,
)
from measurement.studies.kpi_change.marts import Traffic, among
from measurement.studies.kpi_change.parts import SUPPLY
from measurement.studies.kpi_change.simulator import simulate
from measurement.studies.kpi_change.spec import Spec
from measurement.warehouse.base import Warehouse

# By source and day: rows, those with a negative volume, and the others' volume.
type Counts = list[tuple[int, int, int, int, float]]


def spec_of(study: Study) -> Spec:
    return study.settings(Spec)


def plan(studies: list[Study], warehouse: Warehouse) -> Plan:
    periods = [spec_of(study).period("traffic", study.as_of) for study in studies]
    days = [day_number(day) for period in periods for day in (period.first, period.last)]
    return Plan({}, {"first_day": min(days, default=0), "last_day": max(days, default=0)})


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Findings]:
    spec, traffic = spec_of(study), f"{warehouse.marts}.kpi_traffic"
    reference, analysis = spec.without(feeds.excluded, study.as_of).days(study.as_of)
    both = f"({among(reference)} or {among(analysis)}) and day <= {day_number(study.as_of)}"
    counts: Counts = warehouse.execute(
        f"""select source_key, day, count(*), count(case when volume < 0 then 1 end),
            sum(case when volume > 0 then volume else 0 end)
        from {traffic} where {both} group by source_key, day"""
    ).rows
    found, exclusions = list(_source_checks(feeds, counts)), list(_exclusions(feeds, counts))
    last = max(days[-1] for days in spec.days(study.as_of))
    blanks = Findings(blank_rows(spec, status="immature", reasons=(f"Its periods end on {last}.",)))
    if study.as_of < last:
        return Gathered(blanks, found, exclusions)
    if spec.rolling and not analysis:
        reasons = ("Its latest days are left out, so there is nothing new to explain.",)
        return Gathered(
            Findings(blank_rows(spec, status="immature", reasons=reasons)), found, exclusions
        )
    busy = {day for _, day, _, _, volume in counts if volume}
    least = min(len(busy & set(map(day_number, days))) for days in (reference, analysis))
    detail = "The reference or the analysis period has no volume. Check the study's dates."
    found.append(diagnostic(check="both_periods", observed=least, detail=detail))
    if not least:
        return Gathered(blanks, found, exclusions)
    explanation = Traffic.of(study, warehouse).explain()
    if not explanation:
        return Gathered(blanks, [*found, new_segments(1)], exclusions)
    found += [*explanation.overlap_checks(), *explanation.backtest(), *outputs.watch(explanation)]
    findings = Findings(outputs.estimates(explanation), outputs.details(explanation))
    return Gathered(findings, found, exclusions)


def _source_checks(feeds: Feeds, counts: Counts) -> Iterator[Diagnostic]:
    study, spec = feeds.study, spec_of(feeds.study)
    whole = spec.period("traffic", study.as_of)
    yield from feeds.have_rows()
    yield from feeds.keys("traffic")
    periods = [Period(days[0], min(days[-1], study.as_of)) for days in spec.days(study.as_of)]
    for name, period in zip(("reference", "analysis"), periods, strict=True):
        checks = feeds.cover("traffic", period)
        yield from (replace(each, subject=f"{each.subject}, {name}") for each in checks)
    read = {
        day for days in spec.without(feeds.excluded, study.as_of).days(study.as_of) for day in days
    }
    yield from replace(feeds, only_days=read).damage("traffic", whole)
    for log in feeds.logs("traffic"):
        own = feeds.read(log, whole)
        yield log.gaps(
            "missing_values", own.total("missing_values"), own.rows, "rows have no value"
        )
        negative = sum(count for key, _, _, count, _ in counts if key == key_of(log.name))
        yield log.gaps("values_in_range", negative, own.rows, "rows have a negative volume")


def _exclusions(feeds: Feeds, counts: Counts) -> Iterator[Exclusion]:
    for log in feeds.logs("traffic"):
        own = [each for each in counts if each[0] == key_of(log.name)]
        rows, negative = (sum(each[place] for each in own) for place in (2, 3))
        fates = {INCLUDED: int(rows - negative), "invalid": int(negative)}
        yield from feeds.exclusions(log.name, fates, "outside_dates")


KIND: Kind[Findings] = Kind(
    evidence="observational",
    placeholder=(SUPPLY, METHOD),
    verify=lambda study: study.require_attributes("traffic", everywhere=True),
    plan=plan,
    gather=gather,
    simulate=simulate,
    draft=lambda seen: seen.studies(
        "traffic",
        "",
        "kpi",
        reference=[TODO] * 2,
        analysis=[TODO] * 2,
        supply=seen.others.get("traffic") or TODO,
    ),
    calibrate=calibrate,
)
