"""The experiment, as the pipeline sees it."""

from measurement.checks.suites import share_budget
from measurement.sources.profiles import Profile
from measurement.studies.details import Findings
from measurement.studies.experiment import diagnostics, health, marts, methods
from measurement.studies.experiment.census import WINDOW_OPEN, Census, exclusions, take_census
from measurement.studies.experiment.comparison import Inputs
from measurement.studies.experiment.plan import plan, spec_of
from measurement.studies.experiment.simulator import simulate
from measurement.studies.experiment.verification import names, verify
from measurement.studies.feeds import Feeds
from measurement.studies.findings import ALL
from measurement.studies.kind import Gathered, Kind, Study
from measurement.warehouse.base import Warehouse


def gather(study: Study, warehouse: Warehouse, profiles: dict[str, Profile]) -> Gathered[Inputs]:
    spec, feeds = spec_of(study), Feeds(study, profiles)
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
    found = []
    if not spec.start or spec.start <= study.as_of:
        found += feeds.have_rows()
        tests = [
            *health.enrolment(study, census, feeds.logs("assignments")),
            *health.events(feeds, census, used),
            *health.attributes(feeds, census, surveyed),
            *diagnostics.moved_covariates(inputs),
        ]
        found += share_budget("experiment", tests, spec.false_alarm_budget)
    return Gathered(inputs, found, exclusions(feeds, census, used))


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
    names=names,
    plan=plan,
    gather=gather,
    estimate=lambda inputs: Findings(methods.estimate(inputs)),
    simulate=simulate,
)
