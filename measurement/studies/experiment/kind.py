"""The experiment, as the pipeline sees it."""

from collections.abc import Iterator
from datetime import timedelta

from measurement.config.project import key_of
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import ALL
from measurement.studies.common.kind import Gathered, Kind
from measurement.studies.common.study import Study
from measurement.studies.experiment import diagnostics, health
from measurement.studies.experiment.arm_profile import ArmProfile
from measurement.studies.experiment.calibration import calibrate
from measurement.studies.experiment.census import (
    NOT_FRESH,
    WINDOW_OPEN,
    Census,
    exclusions,
    take_census,
)
from measurement.studies.experiment.conclusions import conclude
from measurement.studies.experiment.damage import damage
from measurement.studies.experiment.drafts import draft
from measurement.studies.experiment.features import Feature, column
from measurement.studies.experiment.forecast import forecast
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.layout import Layout
from measurement.studies.experiment.marts import Marts
from measurement.studies.experiment.plan import plan, spec_of
from measurement.studies.experiment.rules import Rules
from measurement.studies.experiment.segments import segmentation
from measurement.studies.experiment.series import read_series
from measurement.studies.experiment.simulator import simulate
from measurement.studies.experiment.summaries import summarise
from measurement.studies.experiment.verification import names, verify
from measurement.warehouse.base import Warehouse


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Inputs]:
    spec = spec_of(study)
    health.require_properties(feeds)
    census = take_census(study, warehouse)
    marts = Marts(study, warehouse, arms := sorted(census.arms) or [spec.control])
    divisions = [
        segmentation(marts.attributes[name].attribute, place, marts.units)
        for place, name in enumerate(spec.segments)
    ]
    units = marts.units.with_keys({each.key: each.codes for each in divisions})
    layout = Layout(arms, census.by_stage(arms), divisions)
    recipes = [marts.recipe(name) for name in spec.metrics]
    rows = {
        name: column(f"rows_{key_of(name)}")
        for role in ("events", "units")
        for name in study.bound(role)
    }
    filtered = health.filtered(study, warehouse)
    totals: list[Feature] = [*rows.values(), *filtered.values()]
    totals += [rows[name].nonzero for name in study.bound("units")]
    found = summarise(recipes, units, layout, marts.events(units), totals)
    used = {
        name: (round(found.totals[own]), round(found.totals.get(own.nonzero, 0)))
        for name, own in rows.items()
    }
    enrolled, last = census.enrolled, spec.period("events", study.as_of).last
    if census.rollout:
        last = census.rollout[0] - timedelta(1)
    by_arm = ArmProfile(feeds, census, warehouse)
    inputs = Inputs(
        summaries=found.metrics,
        control=spec.control,
        treatments=sorted(set(spec.allocation or census.arms) - {spec.control}) or [ALL],
        alpha=1 - spec.confidence,
        running=_is_running(study, census),
        planned_units=spec.planned_units,
        control_theta=spec.theta == "control",
        is_rolled_out=census.rollout is not None,
        doubts=tuple(_doubts(census)),
        waiting_for=_waiting_for(study, census),
        rules=Rules(**{name: getattr(spec, name) for name in Rules.model_fields}),
        lower_is_better=tuple(each.name for each in recipes if each.metric.good == "down"),
        attributes=layout.attributes,
        daily=list(read_series(study, units, layout, found.metrics, enrolled, last))
        if enrolled
        else [],
        details=[found.caps_table(), *by_arm.details()],
    )
    checks = []
    if not spec.start or spec.start <= study.as_of:
        checks = [
            *feeds.have_rows(),
            *health.enrolment(study, census, feeds.logs("assignments")),
            *health.events(feeds, census, used),
            *damage(feeds, census, by_arm),
            *health.filters(feeds, census, {k: found.totals[v] for k, v in filtered.items()}),
            *health.attributes(feeds, census, marts.attributes),
            *diagnostics.moved_covariates(inputs),
            *diagnostics.moved_segments(inputs, found.segment_shares),
        ]
    return Gathered(inputs, checks, exclusions(feeds, census, used))


def _doubts(census: Census) -> Iterator[str]:
    if census.rollout:
        yield (
            "The log shows a roll-out on {}, so every window ends there. The effect is over the "
            "{:.1f} days that a unit was observed on average.".format(*census.rollout)
        )
    if (returning := census.units[NOT_FRESH]) > census.units.total() / 100:
        yield (
            f"{returning:,} units were first exposed before `start` and are left out, so this "
            "describes only the units that were new."
        )


def _is_running(study: Study, census: Census) -> bool:
    spec = spec_of(study)
    if census.rollout:
        # A test that was stopped on its interim results keeps the intervals that allow for that.
        return not spec.end or census.rollout[0] <= spec.end
    if spec.end:
        return study.as_of < spec.end or census.units[WINDOW_OPEN] > 0
    timed = any("assigned_at" in each.columns for each in study.bound("assignments").values())
    return bool(timed or spec.start or spec.events(study.config))


def _waiting_for(study: Study, census: Census) -> str:
    spec = spec_of(study)
    if spec.start and study.as_of < spec.start:
        return f"The study starts on {spec.start}."
    if still_open := census.units[WINDOW_OPEN]:
        return f"Too few windows have closed: those of {still_open:,} units are still open."
    return f"Each arm needs at least two {'clusters' if spec.cluster else 'units'}."


KIND = Kind(
    evidence="randomised",
    placeholder=("overall", "unadjusted"),
    inputs_type=Inputs,
    verify=verify,
    names=names,
    plan=plan,
    gather=gather,
    estimate=conclude,
    simulate=simulate,
    draft=draft,
    calibrate=calibrate,
    forecast=forecast,
    options=("days", "arrival"),
)
