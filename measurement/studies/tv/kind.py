"""The TV study, as the pipeline sees it."""

import numpy as np

from measurement.errors import InputError
from measurement.stats.intervals import Looks
from measurement.studies.common.details import Detail, Findings
from measurement.studies.common.drafts import TODO
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import ALL, Estimate
from measurement.studies.common.kind import Gathered, Kind, Names
from measurement.studies.common.study import Study
from measurement.studies.tv import health
from measurement.studies.tv.calibration import calibrate
from measurement.studies.tv.campaign import read_campaign
from measurement.studies.tv.comparison import EFFECT, HEADLINE, blank_estimates, compare
from measurement.studies.tv.descriptions import reach, sensitivity_rows, viewing_percentiles
from measurement.studies.tv.fairness import groups_exist
from measurement.studies.tv.households import read_households
from measurement.studies.tv.plan import plan, spec_of
from measurement.studies.tv.returns import Population, with_returns
from measurement.studies.tv.simulator import simulate
from measurement.warehouse.base import Warehouse

_NO_PLACEBO = "No placebo could be run, since this metric has no rows just before the campaign."


def verify(study: Study) -> None:
    study.require_attributes("units")
    for role in ("tv_spots", "tv_viewing"):
        for name, binding in study.bound(role).items():
            for field in ("aired_at", "started_at", "ended_at"):
                column = binding.columns.get(field)
                if column and column.dates_at and "aired_time" not in binding.columns:
                    advice = " Map the time of day as `aired_time`." if role == "tv_spots" else ""
                    raise InputError(f"sources.{name}: {field} holds dates with no times.{advice}")


def names(study: Study) -> Names:
    topics = study.config.needs(study.name).topics
    begun = spec_of(study).start <= study.as_of
    spots = topics["tv_spots"] if begun else set()
    return {("tv_spots", "campaign_id"): spots, ("events", "event"): topics["events"]}


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Findings]:
    spec = spec_of(study)
    campaign, name = read_campaign(study, warehouse), spec.campaign_id or study.name
    if spec.universe and spec.universe < campaign.panel_size:
        raise InputError(
            f"`universe` is {spec.universe:,.0f}, yet the panel alone has {campaign.panel_size:,} "
            "households. Give the number of households that the spend could reach."
        )
    found = (
        list(health.source_checks(feeds, campaign, warehouse)) if spec.start <= study.as_of else []
    )
    waiting = (f"The outcomes run until {spec.last_day}.",)
    effects = blank_estimates(spec.metrics, name, status="immature", reasons=waiting)
    details = [Detail("tv_frequency", campaign.frequency())]
    exposed, controls = campaign.count("exposed"), campaign.count("control")
    shares, impressions = {ALL: np.ones(exposed)}, {}
    if spec.is_over(study.as_of):
        cause = "Check the campaign's dates, and the sources' time zones." * (not exposed)
        found.append(groups_exist(exposed, controls, cause))
    if spec.is_over(study.as_of) and min(exposed, controls) >= 2:
        households = read_households(study, warehouse, campaign)
        sample = households.sample()
        comparison = compare(sample, name, Looks(1 - spec.confidence))
        percentiles, alike = viewing_percentiles(households, comparison)
        doubts, zones = list(health.doubts(feeds, campaign)), health.unzoned(study)
        effects = [
            _noted(row, doubts, row.metric in sample.placebos, zones)
            for row in comparison.estimates
        ]
        found += [*comparison.diagnostics, *alike]
        shares, impressions = shares | dict(sample.segments), households.impressions
        details += [Detail("tv_balance", comparison.balance), Detail("tv_percentiles", percentiles)]
        details.append(Detail("tv_sensitivity", sensitivity_rows(effects), holds_effects=True))
    details.append(Detail("tv_reach", reach(campaign, impressions)))
    population = Population(campaign.panel_size, spec.universe, campaign.spend(), shares)
    estimates = [
        row
        for effect in effects
        for row in with_returns(
            effect, population, is_money=study.config.metrics[effect.metric].aggregate == "sum"
        )
    ]
    return Gathered(
        Findings(estimates, details),
        found,
        health.exclusions(feeds, campaign, warehouse),
    )


def _noted(row: Estimate, doubts: list[str], has_placebo: bool, zones: str | None) -> Estimate:
    if row.method == HEADLINE and not has_placebo:
        doubts = [*doubts, _NO_PLACEBO]
    if zones and row.segment == ALL and (row.numbers.ci_lower or 0) <= 0:
        doubts = [*doubts, zones]
    return row.doubted(doubts)


KIND: Kind[Findings] = Kind(
    evidence="observational",
    placeholder=(EFFECT, HEADLINE),
    verify=verify,
    names=names,
    plan=plan,
    gather=gather,
    simulate=simulate,
    draft=lambda seen: seen.studies("tv_spots", "campaign_id", "tv", **seen.dated(), universe=TODO),
    calibrate=calibrate,
)
