"""Damage to series, traffic and bids, and days that are left out of them."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from helpers import feeds
from helpers.marks import GROUPED_ENGINES, on_spark, slow, thorough
from helpers.rows import one, pick
from measurement.studies import load_kind

DATES = {"start": "2026-03-01", "end": "2026-03-14"}
LEFT_OUT = {"excluded_days": [["2026-03-06", "2026-03-07"]]}


def sales(name, days=None, factor=1, columns="target"):
    """Each day's spend of 100 brings 200."""
    rng, dates = np.random.default_rng(0), pd.date_range("2025-12-01", "2026-03-14", name="date")
    common = 1000 + 100 * np.sin(np.arange(len(dates)) * np.pi / 3.5)
    wide = pd.DataFrame(
        {n: common + rng.normal(0, 10, len(dates)) for n in ("target", "c1", "c2")}, dates
    )
    wide["spend"] = 100.0 * (dates >= DATES["start"])
    wide["target"] += 2 * wide.spend
    if days:
        wide.loc[days, columns] *= factor
    return wide.add_prefix(f"{name} ").reset_index().melt("date", var_name="series")


def campaign(name, users=5000, by_unit=False, delay=1.0, seed=0):
    """An impression costs 1 and causes 0.2 orders of 10."""
    rng = np.random.default_rng(seed)
    who = rng.integers(0, users, 4 * users)
    submitted = (rng.random(users) < 0.5)[who] if by_unit else rng.random(len(who)) < 0.5
    won, when = submitted & (rng.random(len(who)) < 0.6), feeds.moments(rng, len(who), 0, 13)
    bids = pd.DataFrame({"opportunity_id": range(len(who)), "campaign_id": name, "unit_id": who})
    bids = bids.assign(occurred_at=when, submitted=submitted, submit_probability=0.5)
    bids = bids.assign(win_probability=0.6, won=won, cost=1.0 * won)
    caused = won & (rng.random(len(who)) < 0.2)
    lags = pd.to_timedelta(rng.exponential(delay, caused.sum()), "D").floor("s")
    times = (when[caused] + lags).append(feeds.moments(rng, users, -14, 13))
    units = np.r_[who[caused], rng.integers(0, users, users)]
    orders = pd.DataFrame({"unit_id": units, "event": name, "occurred_at": times, "value": 10.0})
    return bids, orders[orders.occurred_at < "2026-03-15"]


def add_campaign(shop, name, bids, orders, study=None, **of_orders):
    shop.source(f"{name}_bids", "bids", bids)
    shop.source(f"{name}_orders", "events", orders, **of_orders)
    shop.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
    shop.settings["studies"][name] = {
        "kind": "incrementality",
        "metrics": [name],
        **DATES,
        **(study or {}),
    }


SERIES = {
    "zeros": sales("zeros", slice("2026-03-06", "2026-03-07"), 0),
    "cents": sales("cents", slice("2026-03-10", None), 100, "c1"),
    "dip": sales("dip", "2026-03-09", 0.4),
    "holiday": sales("holiday", "2026-03-09", 0.4, ["target", "c1", "c2"]),
    "all_zero": sales("all_zero", slice("2026-03-06", "2026-03-07"), 0, ["target", "c1", "c2"]),
    "no_spend": sales("no_spend", slice("2026-03-06", "2026-03-08"), 0, "spend"),
    "half_day": sales("half_day", "2026-03-14", 0.5),
    "left_out": sales("left_out", slice("2026-03-06", "2026-03-07"), 0),
}


@pytest.fixture(
    scope="module", params=[*GROUPED_ENGINES[:2], pytest.param("spark", marks=[on_spark, thorough])]
)
def results(request, new_shop):
    shop = new_shop(request.param)
    for name, rows in SERIES.items():
        shop.source(name, "series", rows, **LEFT_OUT if name == "left_out" else {})
        own = {"target": f"{name} target", "controls": f"{name} c*", "spend": f"{name} spend"}
        shop.settings["studies"][name] = {"kind": "impact", **DATES, **own, "placebos": 0}
    bids, orders = campaign("unlogged")
    won = bids.won & (bids.index % 2 == 0)
    add_campaign(shop, "unlogged", bids.assign(won=won, cost=1.0 * won), orders)
    bids, orders = campaign("costs")
    notices = bids.assign(cost=bids.cost * np.where(bids.occurred_at.dt.day == 9, 100, 1))
    add_campaign(
        shop, "costs", pd.concat([bids.assign(won=False, cost=0), notices[bids.won]]), orders
    )
    hours = pd.date_range(end="2026-03-14 11:00", periods=40 * 24, freq="h")
    volume = np.random.default_rng(0).poisson(500, len(hours))
    traffic = {"date": hours.date, "device": "web", "volume": volume}
    shop.source(
        "traffic", "traffic", pd.DataFrame(traffic | {"value": volume * (hours.hour / 500)})
    )
    shop.settings["studies"]["kpi"] = {
        "kind": "kpi_change",
        "rolling": {"weeks": 4},
        "supply": "device",
    }
    assert shop.run("2026-03-14") == 3
    views = "estimates checks alerts runs exclusions".split()
    return SimpleNamespace(**{name: shop.read(name) for name in views})


def headline(results, study, estimand):
    return one(results.estimates, study=study, estimand=estimand, segment="all", is_headline=True)


@pytest.mark.parametrize(
    ("study", "source", "check", "days"),
    [
        ("zeros", "zeros", "no_outage", "2026-03-06 to 2026-03-07"),
        ("cents", "cents", "same_unit", "2026-03-10 to 2026-03-14"),
        ("dip", "dip", "no_outage", "2026-03-09"),
        ("no_spend", "no_spend", "no_outage", "2026-03-06 to 2026-03-08"),
        ("unlogged", "unlogged_bids", "wins_logged", "2026-03-01 to 2026-03-14"),
        ("costs", "costs_bids", "same_unit", "2026-03-09"),
    ],
)
def test_damage_is_named_and_no_return_is_published(results, study, source, check, days):
    assert headline(results, study, "roas").status == "blocked"
    failed = pick(results.checks, study=study, source=source, status="failed")
    assert set(failed.check_name) == {check}
    assert days in one(results.alerts, name=source).body


def test_damaged_costs_leave_the_effect_standing(results):
    row = headline(results, "costs", "per_impression")
    assert row.ci_lower < 2 < row.ci_upper


def test_a_dip_that_the_controls_share_is_published(results):
    assert headline(results, "holiday", "cumulative").status == "ok"


@pytest.mark.parametrize(("study", "days"), [("half_day", 13), ("left_out", 12), ("all_zero", 12)])
def test_days_go_from_the_spend_as_well_as_the_outcome(results, study, days):
    total, roas = (headline(results, study, name) for name in ("cumulative", "roas"))
    assert total.estimate / roas.estimate == pytest.approx(100 * days)
    assert roas.ci_lower < 2 < roas.ci_upper
    assert roas.status == "warning"


def test_half_a_day_is_no_fall_in_a_kpi(results):
    row = headline(results, "kpi", "total_change")
    assert row.ci_lower < 0 < row.ci_upper
    assert str(one(results.runs, study="kpi").read_until) == "2026-03-13"


@slow
def test_leaving_days_out_does_not_bias_the_return_of_slow_ads(shop):
    for name in ("bid", "unit"):
        bids, orders = campaign(name, users=250_000, by_unit=name == "unit")
        orders = orders[~orders.occurred_at.between("2026-03-06", "2026-03-08", "left")]
        study = {"randomised_by": name, "kernel_hours": [8, 24]}
        add_campaign(shop, name, bids, orders, study, **LEFT_OUT)
    assert shop.run("2026-03-14") == 0
    for row in shop.read(
        "estimates", "estimand = 'roas' and is_headline and segment = 'all'"
    ).itertuples():
        assert row.estimate == pytest.approx(2, abs=0.08)
    spent = shop.read("attribution_totals", "date is not null").groupby("date").spend.sum()
    assert [day.day for day in spent.index[spent == 0]] == [6, 7]


@slow
@pytest.mark.parametrize(
    ("kind", "role", "time"),
    [
        ("experiment", "assignments", "assigned_at"),
        ("tv", "tv_viewing", "started_at"),
        ("tv", "events", "occurred_at"),
        ("kpi_change", "traffic", "date"),
        ("auction_tuning", "auctions", "occurred_at"),
        ("advertiser_experiment", "events", "occurred_at"),
    ],
)
def test_each_role_s_outage_is_withheld_until_its_day_is_left_out(shop, kind, role, time):
    (folder := shop.folder / "data").mkdir()
    simulation = load_kind(kind).simulate(folder, date(2026, 3, 31))
    shop.settings |= simulation.settings
    source = next(each for each in shop.settings["sources"].values() if each["role"] == role)
    name, study = next(iter(shop.settings["studies"].items()))
    file, time = shop.folder / source["file"], source.get("columns", {}).get(time, time)
    rows = pd.read_parquet(file)
    day = pd.Timestamp(study.get("start") or study["analysis"][0]) + pd.Timedelta(days=5)
    rows = rows[pd.to_datetime(rows[time]).dt.date != day.date()]
    rows.to_parquet(file)
    assert shop.run("2026-03-31", name) == 3
    assert "no_outage failed" in shop.outcomes[name].reason
    source["excluded_days"] = day.date()
    assert shop.run("2026-03-31", name) == 0, shop.outcomes[name].reason
    assert (
        f"{day.date()} are left out"
        in shop.read("estimates", "is_headline and estimate is not null").reason[0]
    )
    fates = shop.read("exclusions")
    assert (fates.n_rows >= 0).all()
