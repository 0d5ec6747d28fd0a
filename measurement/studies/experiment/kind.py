"""The experiment, as the pipeline sees it."""

from measurement.checks.source_health import Health
from measurement.sources.profiles import Profile
from measurement.studies.experiment import diagnostics, health, marts, methods
from measurement.studies.experiment.census import WINDOW_OPEN, Census, exclusions, take_census
from measurement.studies.experiment.comparison import Inputs
from measurement.studies.experiment.plan import plan, spec_of
from measurement.studies.experiment.simulator import simulate
from measurement.studies.experiment.verification import misspellings, verify
from measurement.studies.findings import ALL
from measurement.studies.kind import Gathered, Kind, Study
from measurement.warehouse.base import Warehouse


def gather(study: Study, warehouse: Warehouse, profiles: dict[str, Profile]) -> Gathered[Inputs]:
    spec, sources = spec_of(study), study.config.sources
    census = take_census(study, warehouse)
    surveyed = marts.survey_attributes(study, warehouse)
    designs = marts.designs(study, surveyed, list(census.arms.values()))
    summaries, used = marts.summarise(study, warehouse, designs)
    inputs = Inputs(
        summaries=summaries,
        control=spec.control,
        treatments=sorted(set(spec.allocation or census.arms) - {spec.control}) or [ALL],
        alpha=1 - spec.confidence,
        running=_is_running(study, census),
        planned_units=spec.planned_units,
        control_theta=spec.theta == "control",
        waiting_for=_waiting_for(study, census),
    )

    def logs(role: str) -> list[Health]:
        own = (name for name in profiles if sources[name].role == role)
        return [Health(name, sources[name], profiles[name]) for name in own]

    found = []
    if not spec.start or spec.start <= study.as_of:
        found += [Health(name, sources[name], each).has_rows() for name, each in profiles.items()]
        tests = [
            *health.enrolment(study, census, logs("assignments")),
            *health.events(study, census, logs("events"), used),
            *health.attributes(study, census, logs("units"), surveyed),
            *diagnostics.moved_covariates(inputs),
        ]
        found += diagnostics.share_budget(tests, spec.false_alarm_budget)
    return Gathered(inputs, found, exclusions(study, profiles, census, used))


def _is_running(study: Study, census: Census) -> bool:
    spec = spec_of(study)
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
    return "Each arm needs at least two units."


KIND = Kind(
    evidence="randomised",
    placeholder=("overall", "unadjusted"),
    inputs_type=Inputs,
    verify=verify,
    misspellings=misspellings,
    plan=plan,
    gather=gather,
    estimate=methods.estimate,
    simulate=simulate,
)
