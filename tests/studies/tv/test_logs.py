"""A campaign small enough to work out by hand, with the faults of real logs."""

from datetime import date, timedelta

import pandas as pd
import pytest

from helpers.marks import ENGINES, SERVERS, slow
from helpers.rows import one, pick
from measurement.warehouse import open_warehouse

# Wednesday 11 March, three days after New York's clocks went forward.
SPOTS = """spot_id,campaign_id,network,aired_at,duration_seconds,cost,feed
s1,tv,ABC,2026-03-11 16:32:00,30,50,
s1,tv,ABC,2026-03-11 16:32:00,30,50,
s2,tv,Night-Owl,2026-03-11 25:30:00,30,30,east
s3,tv,Fox Sports,2026-03-11 02:30:00,30,25,
s4,tv,Nowhere,2026-03-11 12:00:00,30,5,
s3,tv,Fox Sports,2026-03-11 02:30:00,30,-5,
s5,other,ABC,2026-03-11 12:00:00,30,999,
"""
WEDNESDAYS = [date(2026, 3, 11) - timedelta(7 * week) for week in range(1, 13)]
SESSIONS = [
    # 25 of each Wednesday's 60 minutes, logged by two sets whose sessions overlap.
    *(("habit", "abc", f"{day} 16:00", f"{day} 16:20", None, "east") for day in WEDNESDAYS),
    *(("habit", "abc", f"{day} 16:10", f"{day} 16:25", None, "east") for day in WEDNESDAYS),
    *(("always", "abc", f"{day} 15:30", f"{day} 17:30", None, "east") for day in WEDNESDAYS),
    ("rare", "abc", "2026-03-04 16:00", "2026-03-04 17:00", None, "east"),
    ("habit", "abc", "2026-03-11 16:00", "2026-03-11 16:32", None, "east"),
    ("always", "abc", "2026-03-11 16:32:01", "2026-03-11 16:50", None, "east"),
    ("rare", "abc", "2026-03-11 16:40", "2026-03-11 16:50", None, "east"),
    ("live", "abc", "2026-03-11 16:32", "2026-03-11 16:32:05", None, "east"),
    ("split", "abc", "2026-03-11 16:30", "2026-03-11 16:32:06", None, "east"),
    ("split", "abc", "2026-03-11 16:32:06", "2026-03-11 16:40", None, "east"),
    ("replay", "abc", "2026-03-12 20:00", "2026-03-12 20:40", "2026-03-11 16:00", "east"),
    ("too late", "abc", "2026-03-14 20:00", "2026-03-14 20:40", "2026-03-11 16:00", "east"),
    ("left on", "abc", "2026-03-11 08:00", "2026-03-11 23:00", None, "east"),
    ("west", "abc", "2026-03-11 19:30", "2026-03-11 19:35", None, "west"),
    ("west early", "abc", "2026-03-11 16:30", "2026-03-11 16:35", None, "west"),
    ("owl", "night owl", "2026-03-12 01:15", "2026-03-12 01:45", None, "east"),
    ("west owl", "night owl", "2026-03-12 04:15", "2026-03-12 04:45", None, "west"),
    ("fan", "FS1", "2026-03-12 02:15", "2026-03-12 02:45", None, "east"),
    ("early fan", "FS1", "2026-03-11 02:15", "2026-03-11 02:45", None, "east"),
]
SALES = """unit_id,event,occurred_at,value
live,sale,2026-03-11 00:00:00,300
live,sale,2026-03-12 10:00:00,-60
fan,sale,2026-03-14 23:59:59,60
fan,sale,2026-03-15 00:00:00,1000
habit,sale,2026-03-11 09:00:00,10
rare,sale,2026-03-12 09:00:00,40
always,sale,2026-03-12 09:00:00,70
stranger,sale,2026-03-12 09:00:00,500
"""
EXPOSED = {"live", "split", "replay", "west", "owl", "fan"}


def campaign(shop, spots=SPOTS, **settings):
    zone = {"timezone": "America/New_York"}
    shop.settings |= zone
    columns = ["unit_id", "network", "started_at", "ended_at", "broadcast_at", "feed"]
    shop.source("viewing", "tv_viewing", pd.DataFrame(SESSIONS, columns=columns), **zone)
    shop.source("spots", "tv_spots", spots, day_starts_at="06:00", **zone)
    shop.source("sales", "events", SALES, **zone)
    shop.settings["metrics"] = {
        "revenue": {"event": "sale", "aggregate": "sum"},
        "orders": {"event": "sale", "aggregate": "count"},
    }
    shop.settings["studies"]["tv"] = {
        "kind": "tv",
        "start": "2026-03-11",
        "end": "2026-03-11",
        "window_days": 3,
        "metrics": ["revenue", "orders"],
        "universe": 28,
        "playback_days": 2,
        "networks": {"fox sports": "fs1"},
        "feed_delay_hours": {"west": 3},
    } | settings
    return shop


def households(shop):
    marts = open_warehouse(shop.project).marts
    answer = shop.execute(f"select unit_id, status, propensity from {marts}.tv_households")
    return pd.DataFrame(answer.rows, columns=answer.columns).set_index("unit_id")


def exposed(shop):
    return set(pick(households(shop), status="exposed").index)


@pytest.mark.parametrize("engine", SERVERS)
def test_a_campaign_by_hand(new_shop, engine):
    shop = campaign(new_shop(engine))
    assert shop.run("2026-03-14") == 3
    found = households(shop)
    assert set(pick(found, status="exposed").index) == EXPOSED
    assert pick(found, status="control").propensity.to_dict() == pytest.approx(
        {"habit": 300 / 720, "always": 1, "rare": 60 / 720}
    )

    rows = pick(shop.read("estimates"), segment="all")
    ipw = one(rows, metric="revenue", method="ipw", estimand="effect_on_exposed")
    baseline = (10 * 5 / 7 + 40 / 11) / (5 / 7 + 1 / 11)
    assert ipw.estimate == pytest.approx(300 / 6 - baseline)
    assert "propensity of 1 are trimmed: 1" in ipw.reason
    assert "1 spots costing 5 match no viewing at the time: 'Nowhere'" in ipw.reason
    # 13 households' viewing counts, and the three spots that match it cost 100.
    roas = one(rows, metric="revenue", method="ipw", estimand="roas")
    assert roas.estimate == pytest.approx(ipw.estimate * 6 * 28 / 13 / 100)
    orders = one(rows, metric="orders", method="naive", estimand="effect_on_exposed")
    assert orders.estimate == pytest.approx(2 / 6 - 1)
    headlines = rows[rows.is_headline]
    assert set(zip(headlines.method, headlines.status, strict=True)) == {("calibrated", "blocked")}
    assert shop.read("tv_sensitivity").empty

    fates = shop.read("exclusions").set_index(["source", "reason"]).n_rows
    assert fates["spots"].to_dict() == {
        "included": 4,
        "repeated": 1,
        "unmatched_network": 1,
        "other_campaign": 1,
    }
    assert (fates["viewing", "capped"], fates["viewing", "late_playback"]) == (1, 1)
    assert fates["sales"].to_dict() == {"included": 6, "outside_dates": 1, "outside_panel": 1}
    reach = one(shop.read("tv_reach"), segment="all")
    assert (reach.spots, reach.spend, reach.households, reach.frequency) == (3, 100, 6, 1)


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_settings_and_late_rows_rebuild_the_marts(new_shop, engine):
    shop = campaign(new_shop(engine), min_overlap_seconds=10, max_session_hours=9)
    shop.run("2026-03-13")
    assert set(shop.read("estimates").status) == {"immature"}
    assert exposed(shop) == EXPOSED - {"live"} | {"left on"}

    shop.source("homes", "units", "unit_id,zone\nwest,west\nsplit,east\nowl,east\nnever,east\n")
    viewing = pd.read_csv(shop.folder / "viewing.csv").drop(columns="feed")
    viewing.to_csv(shop.folder / "viewing.csv", index=False)
    shop.settings["studies"]["tv"] |= {"panel": "homes", "feed_column": "zone"}
    shop.run("2026-03-13")
    assert exposed(shop) == {"west", "split", "owl"}
    assert one(shop.read("tv_reach"), segment="all").reach == 3 / 4

    viewing[viewing.unit_id != "split"].to_csv(shop.folder / "viewing.csv", index=False)
    shop.run("2026-03-13")
    assert exposed(shop) == {"west", "owl"}


@pytest.mark.parametrize("engine", ENGINES)
def test_broadcast_times_in_a_table_and_in_two_columns(new_shop, engine):
    shop = campaign(new_shop(engine))
    warehouse = open_warehouse(shop.project)
    table = f"{warehouse.results}_raw.spots"
    shop.execute(f"create schema {warehouse.results}_raw")
    shop.execute(
        f"""create table {table} as select 's2' as spot_id, 'tv' as campaign_id, 30 as cost,
        'Night Owl' as network, '2026-03-11 25:30' as aired_at, 30 as duration_seconds"""
    )
    shop.settings["sources"]["table"] = {
        "role": "tv_spots",
        "table": table,
        "timezone": "America/New_York",
        "constants": {"feed": "east"},
    }
    header = "Spot ID;Network;Air Date;Air Time;Duration Seconds;Cost\n"
    shop.source(
        "spots",
        "tv_spots",
        header + "s1;ABC;11.03.2026;4:32 PM;30;50,00\ns3;FS1;11.03.2026;02:30:00;30;20,00\n",
        columns={"aired_at": "Air Date", "aired_time": "Air Time"},
        constants={"campaign_id": "tv"},
        timezone="America/New_York",
        day_starts_at="06:00",
    )
    shop.run("2026-03-13")
    assert exposed(shop) == EXPOSED


def test_unmatched_spend_and_unclear_costs_are_named(shop):
    spots = SPOTS.replace("Fox Sports", "FS 11") + "s1,tv,ABC,2026-03-11 16:32:00,30,55,\n"
    campaign(shop, spots).run("2026-03-14")
    failed = shop.read("checks", "status = 'failed'").set_index("check_name").detail
    assert "'FS 11'; 'Nowhere'. Did you mean 'FS1'?" in failed["networks_match"]
    assert "1 spots are repeated with other costs" in failed["conflicting_costs"]
    assert shop.read("estimates").estimate.isna().all()


def test_spots_with_no_time_of_day_are_refused(shop):
    spots = "spot_id,campaign_id,network,aired_at,duration_seconds,cost\ns,tv,ABC,2026-03-11,30,1\n"
    assert campaign(shop, spots).run("2026-03-14") == 2
    assert "aired_time" in shop.outcomes["tv"].reason
