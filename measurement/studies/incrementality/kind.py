"""The incrementality study, as the pipeline sees it."""

from collections import Counter
from dataclasses import replace

from measurement.errors import InputError
from measurement.studies.common.details import Findings
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.kind import Gathered, Kind, Names
from measurement.studies.common.study import Study
from measurement.studies.incrementality import health, methods
from measurement.studies.incrementality.analysis import EFFECT, analyse, like_row, with_returns
from measurement.studies.incrementality.calibration import calibrate, forecast
from measurement.studies.incrementality.export import exporter
from measurement.studies.incrementality.marts import Marts
from measurement.studies.incrementality.plan import plan, spec_of
from measurement.studies.incrementality.simulator import simulate
from measurement.warehouse.base import Warehouse


def verify(study: Study) -> None:
    study.require_attributes("bids")
    dated = [
        [name for name, each in study.bound(role).items() if each.columns["occurred_at"].dates_at]
        for role in ("bids", "events")
    ]
    if dated[0] and len(dated[1]) == len(study.bound("events")):
        raise InputError(
            f"sources.{dated[0][0]}: neither the bids nor the events have times of day, so an "
            "ad's effect cannot be timed. Export occurred_at with its time."
        )


def names(study: Study) -> Names:
    topics = study.config.needs(study.name).topics
    campaign = topics["bids"] if spec_of(study).start <= study.as_of else set()
    return {("bids", "campaign_id"): campaign, ("events", "event"): topics["events"]}


def gather(study: Study, warehouse: Warehouse, feeds: Feeds) -> Gathered[Findings]:
    spec, marts = spec_of(study), Marts(study, warehouse)
    bids, events = marts.bid_counts(), marts.event_counts()
    counts = sum(bids.values(), Counter[str]())
    found = list(health.source_checks(feeds, bids, events)) if spec.start <= study.as_of else []
    if spec.is_over(study.as_of):
        detail = (
            f"It has {counts['withheld']:,} withheld bids and {counts['impressions']:,} wins. "
            "Check its dates, and that the log has the bids that were not submitted."
        )
        least = min(counts["withheld"], counts["impressions"])
        found.append(methods.diagnostic(check="both_arms", observed=least, detail=detail))
    if counts["withheld"] and counts["impressions"]:
        conversions = Counter[int]()
        for _, key, _, rows in events:
            conversions[key] += rows
        findings = analyse(study, marts, counts, conversions, found)
    else:
        why = "It needs both wins and withheld bids."
        why = f"It starts on {spec.start}." if spec.start > study.as_of else why
        waiting = replace(like_row(study, ""), reasons=(why,))
        blanks = (methods.blank_rows(replace(waiting, metric=name)) for name in spec.metrics)
        findings = Findings(
            [e for rows in blanks for row in rows for e in with_returns(study, row, 0, 0)]
        )
    return Gathered(findings, found, health.exclusions(feeds, bids, events))


KIND: Kind[Findings] = Kind(
    evidence="randomised",
    placeholder=(EFFECT, "gmm"),
    verify=verify,
    names=names,
    plan=plan,
    gather=gather,
    simulate=simulate,
    draft=lambda seen: seen.studies("bids", "campaign_id", "ads", **seen.dated()),
    calibrate=calibrate,
    forecast=forecast,
    options=("days", "holdout"),
    exporter=exporter,
)
