"""Measures whether the bid and event logs are fit to be read, and accounts for their rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from math import ceil

from measurement.config.project import key_of
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import INCLUDED, Diagnostic, Exclusion
from measurement.studies.common.logs import OF_VALUES
from measurement.studies.common.numbers import SPEND
from measurement.studies.common.spec import Period
from measurement.studies.incrementality.methods import diagnostic
from measurement.studies.incrementality.plan import spec_of

BidCounts = Mapping[int, Counter[str]]
EventCounts = Sequence[tuple[int, int, int, int]]


def source_checks(feeds: Feeds, bids: BidCounts, events: EventCounts) -> Iterator[Diagnostic]:
    study, spec = feeds.study, spec_of(feeds.study)
    name, period = spec.campaign_id or study.name, spec.period("bids", study.as_of)
    yield from feeds.have_rows()
    yield from feeds.topic_occurs("campaign_occurs", "bids", name)
    yield from feeds.keys("bids", name)
    # The weeks before the start only sharpen the estimate, and damage there cannot bias it.
    yield from feeds.metrics(spec, period)
    flight = Period(period.first, min(period.last, spec.end or period.last))
    yield from feeds.spend_damage("bids", flight, name)
    if spec.retargeting and spec.retargeting.event not in spec.events(study.config):
        yield from feeds.event(spec.retargeting.event, summed=False)
        yield from feeds.damage(
            "events", flight, spec.retargeting.event, (*OF_VALUES, "loaded_once")
        )
    logs = feeds.logs("bids", name)
    for log in logs:
        if not log.was_succeeded(logs, period, study.as_of):
            yield from log.freshness(min(period.last, spec.end or period.last), study.as_of)
        own = bids.get(key_of(log.name), Counter())
        what = "rows have a flag that is not true or false, or a chance that cannot be"
        yield log.gaps(
            "values_in_range",
            own["invalid"],
            own["invalid"] + own["not_randomised"] + own[INCLUDED],
            what,
        )
        what = "wins have no cost, or a negative one"
        yield log.gaps("missing_costs", own["unpriced"], own["impressions"], what, assumption=SPEND)
        if lost := own["conflicting"]:
            detail = (
                f"In the source {log.name}, {lost:,} rows share an opportunity_id with a different "
                "bid for the same unit. Map it to a column that names one opportunity."
            )
            yield log.diagnostic("ids_name_opportunities", lost / (lost + own[INCLUDED]), detail)
    if not bids:
        return
    counts, used = sum(bids.values(), Counter[str]()), Counter[int]()
    for _, event, rows, _ in events:
        used[event] += rows
    yield from feeds.ids_match(spec, used)
    yield diagnostic(
        check="holdout_wins",
        observed=counts["holdout_wins"],
        detail=f"{counts['holdout_wins']:,} bids won though they were not submitted. Check how "
        "wins are joined to opportunities, and that no other bidder serves the campaign.",
    )
    if spec.randomised_by == "unit":
        days = timedelta(ceil(3 * max(spec.kernel_hours) / 24))
        before = Period(spec.start - days, spec.start - timedelta(1))
        earlier = sum(log.profile.about(name).during(before).usable for log in logs)
        yield diagnostic(
            check="starts_with_campaign",
            observed=earlier / max(earlier + counts[INCLUDED], 1),
            detail=f"{earlier:,} bids came just before `start`, and their effect on the same units "
            "would be credited to later ones. Move `start` back to the campaign's first day.",
        )


def exclusions(feeds: Feeds, bids: BidCounts, events: EventCounts) -> list[Exclusion]:
    found = []
    for log in feeds.logs("bids"):
        own = bids.get(key_of(log.name), Counter())
        reasons = (INCLUDED, "invalid", "not_randomised", "repeated", "conflicting")
        fates = {reason: own[reason] for reason in reasons}
        found += feeds.exclusions(log.name, fates, "outside_dates")
    for log in feeds.logs("events"):
        used = sum(rows for source, _, rows, _ in events if source == key_of(log.name))
        found += feeds.exclusions(log.name, {INCLUDED: used}, "no_opportunity")
    return found
