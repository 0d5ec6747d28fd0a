"""Measures whether a TV study's logs are fit to be read, and accounts for their rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

import pandas as pd

from measurement.config.project import key_of
from measurement.errors import suggest
from measurement.privacy import suggest_from_data
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import INCLUDED, Diagnostic, Exclusion
from measurement.studies.common.numbers import SPEND
from measurement.studies.common.spec import Period
from measurement.studies.common.study import Study
from measurement.studies.tv.campaign import Campaign, own_rows
from measurement.studies.tv.fairness import diagnostic
from measurement.studies.tv.plan import spec_of
from measurement.studies.tv.spec import bare
from measurement.warehouse.base import Warehouse

_NAMES_SHOWN = 5
_TIMES = {"tv_spots": "aired_at", "tv_viewing": "started_at"}


def source_checks(feeds: Feeds, campaign: Campaign, warehouse: Warehouse) -> Iterator[Diagnostic]:
    study, spec = feeds.study, spec_of(feeds.study)
    name, as_of = spec.campaign_id or study.name, study.as_of
    yield from feeds.have_rows()
    yield from feeds.keys("tv_viewing")
    yield from feeds.keys("tv_spots", name)
    yield from feeds.cover("tv_viewing", Period(spec.history_start, min(as_of, spec.end)))
    yield from feeds.metrics(
        spec, Period(spec.start, min(as_of, spec.last_day)), spec.period("events", as_of)
    )
    flight = Period(spec.start, min(as_of, spec.end))
    yield from feeds.spend_damage("tv_spots", flight, name)
    yield from feeds.damage("tv_viewing", replace(flight, first=spec.history_start))
    yield from feeds.attributes(warehouse, _analysed(study, warehouse))
    if campaign.households:
        outcomes = own_rows(study, warehouse, "tv_outcomes")
        used = warehouse.execute(
            f"select event_key, sum(n_rows) from {outcomes} as own "
            f"where unit_id in (select unit_id from {own_rows(study, warehouse, 'tv_households')} "
            "as households) group by event_key"
        )
        yield from feeds.ids_match(spec, dict(used.rows))
    for log in feeds.logs("tv_viewing"):
        own = campaign.channels[campaign.channels["source_key"] == key_of(log.name)]
        backwards = own["n_rows"][own["fate"] == "ends_before_start"].sum()
        what = "sessions end before they start"
        yield log.gaps("sessions_in_order", int(backwards), int(own["n_rows"].sum()), what)
    # The first spots may air some days after the start.
    if as_of >= min(spec.end, spec.start + timedelta(7)):
        yield from feeds.topic_occurs("campaign_occurs", "tv_spots", name)
    if len(campaign.airings) and len(campaign.channels):
        yield from _spot_checks(feeds, campaign)


def unmatched(campaign: Campaign) -> str:
    """Names the networks and feeds that aired spots and have no viewing."""
    lost = campaign.airings[~campaign.airings["is_matched"]]
    known = set(campaign.channels["network"])
    names = lost["network"].where(
        ~lost["has_network"], lost["network"] + ", feed " + lost["feed"].fillna("").astype(str)
    )
    shown = sorted(set(names))[:_NAMES_SHOWN]
    strangers = sorted(lost["network"][~lost["has_network"]])
    hint = suggest(strangers[0], known - {strangers[0]}) if strangers else ""
    return (
        f"{len(lost):,} spots costing {lost['cost'].sum():,.0f} match no viewing at the time: "
        f"{'; '.join(map(repr, shown))}. {hint if hint.startswith('Did') else ''}"
    ).strip()


def doubts(feeds: Feeds, campaign: Campaign) -> Iterator[str]:
    """What a reader should know of the logs, though it does not stop the study."""
    study, matched = feeds.study, campaign.matched
    if len(matched) < len(campaign.airings):
        yield f"{unmatched(campaign)} They and their cost are left out."
    if unpriced := int(matched["cost"].isna().sum()):
        yield f"{unpriced:,} spots have no cost, and count as free."
    if campaign.gone:
        yield (
            f"{campaign.gone:.0%} of the regular viewers are silent throughout the campaign, so "
            "that share of the panel is taken to have left it."
        )
    if twins := int(
        matched.duplicated(["network_key", "feed", "aired_us", "creative", "cost"]).sum()
    ):
        yield f"{twins:,} spots differ from another only in their id, and count as well."
    spec = spec_of(study)
    name, read = spec.campaign_id or study.name, Period(spec.history_start, spec.last_day)
    near = sum(feeds.read(log, read, name).usable for log in feeds.logs("tv_spots"))
    if (outside := near - len(campaign.rows)) > 0:
        yield (
            f"{outside:,} of its spots aired in the history or after `end`. Their cost is left "
            "out, though they may have moved the outcomes."
        )


def unzoned(study: Study) -> str | None:
    """Logs whose clocks disagree show no effect, however well the campaign worked."""
    sources = study.config.sources
    zones = {name: sources[name].timezone for role in _TIMES for name in study.bound(role)}
    silent = [
        name
        for role, field in _TIMES.items()
        for name, binding in study.bound(role).items()
        if not zones[name] and binding.columns[field].storage not in ("instant", "integer")
    ]
    if not silent or not set(zones.values()) - {None, "UTC"}:
        return None
    return (
        f"Times with no offset in {silent[0]} are read as UTC. If they are not, set its `timezone`."
    )


def _spot_checks(feeds: Feeds, campaign: Campaign) -> Iterator[Diagnostic]:
    airings = campaign.airings
    for log in feeds.logs("tv_spots"):
        own = airings[airings["source_key"] == key_of(log.name)]
        unpriced = int(own["cost"].isna().sum())
        yield log.gaps("missing_costs", unpriced, len(own), "spots have no cost", assumption=SPEND)
        conflicts = int(own["costs_differ"].fillna(False).sum())
        detail = f"{conflicts:,} spots are repeated with other costs. Keep one, or map `loaded_at`."
        yield log.diagnostic("conflicting_costs", conflicts, detail, assumption=SPEND)
    for feed in spec_of(feeds.study).feed_delay_hours:
        known = set(campaign.channels["feed"]) - {""}
        yield diagnostic(
            check="feed_occurs",
            subject=feed,
            observed=sum(bare(name) == bare(feed) for name in known),
            detail=f"`feed_delay_hours` names the feed {feed!r}, which no viewing has. Give the "
            f"viewing a `feed`, or the study a `feed_column`. {suggest_from_data(feed, known)}",
        )
    lost = ~airings["is_matched"]
    costs = airings["cost"].fillna(0).clip(lower=0)
    yield diagnostic(
        check="networks_match",
        observed=float(costs[lost].sum() / costs.sum() if costs.sum() else lost.mean()),
        detail=f"{unmatched(campaign)} Map names with `networks`. For feeds, give the viewing a "
        "`feed` column, or the study a `feed_column`.",
    )


def exclusions(feeds: Feeds, campaign: Campaign, warehouse: Warehouse) -> list[Exclusion]:
    study, found = feeds.study, []
    events = pd.DataFrame(
        warehouse.execute(
            f"""select source_key, status, sum(n_rows)
            from {own_rows(study, warehouse, "tv_outcomes")} as outcomes
            inner join {own_rows(study, warehouse, "tv_households")} as households using (unit_id)
            group by source_key, status"""
        ).rows,
        columns=["source_key", "fate", "n_rows"],
    ).replace({"fate": dict.fromkeys(["exposed", "control"], INCLUDED)})
    spots = campaign.rows.assign(n_rows=1, fate=INCLUDED)
    spots.loc[~spots["is_matched"], "fate"] = "unmatched_network"
    spots.loc[spots["place"] > 1, "fate"] = "repeated"
    tables = {
        "events": (events, "outside_panel"),
        "tv_spots": (spots, "outside_dates"),
        "tv_viewing": (campaign.channels, "outside_dates"),
    }
    for role, (rows, rest) in tables.items():
        for log in feeds.logs(role):
            own = rows[rows["source_key"] == key_of(log.name)].groupby("fate")["n_rows"].sum()
            found += feeds.exclusions(log.name, {str(k): int(n) for k, n in own.items()}, rest)
    return found + feeds.unit_exclusions(warehouse, _analysed(study, warehouse))


def _analysed(study: Study, warehouse: Warehouse) -> str:
    households = own_rows(study, warehouse, "tv_households")
    return f"select unit_id from {households} as own where status <> 'not_eligible'"
