"""Measures whether a TV study's logs are fit to be read, and accounts for their rows."""

from collections.abc import Iterator
from datetime import timedelta

import pandas as pd

from measurement.config.project import key_of
from measurement.errors import suggest
from measurement.studies.feeds import INCLUDED, Feeds
from measurement.studies.findings import Diagnostic, Exclusion
from measurement.studies.kind import Study
from measurement.studies.numbers import SPEND
from measurement.studies.spec import Period
from measurement.studies.tv.campaign import Campaign, own_rows
from measurement.studies.tv.comparison import diagnostic
from measurement.studies.tv.plan import spec_of
from measurement.warehouse.base import Warehouse

_NAMES_SHOWN = 5


def source_checks(feeds: Feeds, campaign: Campaign, warehouse: Warehouse) -> Iterator[Diagnostic]:
    study, spec = feeds.study, spec_of(feeds.study)
    name, as_of = spec.campaign_id or study.name, study.as_of
    yield from feeds.have_rows()
    yield from feeds.keys("tv_viewing")
    yield from feeds.keys("tv_spots", name)
    yield from feeds.cover("tv_viewing", Period(spec.history_start, min(as_of, spec.end)))
    yield from feeds.metrics(spec, Period(spec.start, min(as_of, spec.last_day)))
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
    lost, known = (
        campaign.airings[~campaign.airings["is_matched"]],
        set(campaign.channels["network"]),
    )
    names = lost["network"].where(~lost["has_network"], lost["network"] + ", feed " + lost["feed"])
    shown = sorted(set(names))[:_NAMES_SHOWN]
    strangers = sorted(lost["network"][~lost["has_network"]])
    hint = suggest(strangers[0], known) if strangers else ""
    return (
        f"{len(lost):,} spots costing {lost['cost'].sum():,.0f} match no viewing: "
        f"{'; '.join(map(repr, shown))}. {hint if hint.startswith('Did') else ''}"
    ).strip()


def _spot_checks(feeds: Feeds, campaign: Campaign) -> Iterator[Diagnostic]:
    airings = campaign.airings
    for log in feeds.logs("tv_spots"):
        own = airings[airings["source_key"] == key_of(log.name)]
        what = "spots have no cost, or a negative one"
        priced = int((own["cost"] >= 0).sum())
        yield log.gaps("missing_costs", len(own) - priced, len(own), what, assumption=SPEND)
        conflicts = int(own["costs_differ"].fillna(False).sum())
        detail = f"{conflicts:,} spots are repeated with other costs. Keep one, or map `loaded_at`."
        yield log.diagnostic("conflicting_costs", conflicts, detail, assumption=SPEND)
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
