"""One run, in which each experiment reads its own damaged or healthy copy of the orders."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from helpers import feeds
from helpers.marks import GROUPED_ENGINES, slow
from helpers.public_data import shared
from helpers.rows import one, pick

STUDY = {"start": "2026-03-01", "end": "2026-03-10", "window_days": 5, "pre_days": 7}
LOG = feeds.assignments(units=1500)
ORDERS = feeds.purchases(units=1500, days=15, count=8000).merge(LOG[["unit_id", "arm"]])
DAY = (ORDERS.occurred_at - feeds.START).dt.days + 1
ONE_ARM = ORDERS[(DAY != 8) | (ORDERS.arm == "new")]
AT_MOST_500 = {
    "type": "expect_column_values_to_be_between",
    "kwargs": {"column": "largest", "max_value": 500},
}


def scaled(where, factor):
    return ORDERS.assign(value=ORDERS.value * np.where(where, factor, 1))


def with_value(value):
    return ORDERS.assign(value=ORDERS.value.mask(ORDERS.index == DAY.eq(8).idxmax(), value))


# By study: its rows, the check that they fail, the days that it names, and the metrics that stand.
DAMAGED = {
    "gap": (ORDERS[~DAY.isin([7, 8])], "no_outage", "2026-03-07 to 2026-03-08", []),
    "one_arm": (ONE_ARM, "arms_logged", "2026-03-08", []),
    "trickle": (ORDERS[(DAY < 11) | (ORDERS.index % 50 == 0)], "no_collapse", "2026-03-11 to", []),
    "twice": (pd.concat([ORDERS, ORDERS[DAY == 6]]), "loaded_once", "2026-03-06", ["any"]),
    "cents": (scaled(DAY >= 9, 100), "same_unit", "2026-03-09 to 2026-03-15", ["any", "count"]),
    "some_cents": (
        scaled((DAY >= 9) & (ORDERS.index % 20 == 0), 100),
        "same_unit",
        "2026-03-09",
        ["any", "count"],
    ),
    "negated": (scaled(DAY == 9, -1), "same_unit", "2026-03-09", ["any", "count"]),
    "zeros": (scaled(DAY == 4, 0), "values_present", "2026-03-04", ["any", "count"]),
    "absurd": (with_value(4111111111111111), "no_absurd_value", "2026-03-08", ["any", "count"]),
}
WITH_IDS = ORDERS.assign(event_id=ORDERS.index)
OTHERS = {
    "clean": (ORDERS, {}),
    "same_ids": (pd.concat([WITH_IDS, WITH_IDS[DAY == 6]]), {}),
    "new_ids": (pd.concat([ORDERS] * 2).assign(event_id=range(2 * len(ORDERS))), {}),
    "early_gap": (ORDERS[DAY != -1], {}),
    "real": (ORDERS[DAY != 8], {"real_days": "2026-03-08"}),
    "excluded": (ONE_ARM, {"excluded_days": [["2026-03-08", "2026-03-08"]]}),
    "half_day": (ORDERS[ORDERS.occurred_at < "2026-03-15 10:00"], {}),
    "no_day_left": (ORDERS, {"excluded_days": [["2026-03-01", "2026-03-15"]]}),
    "own": (with_value(600), {"expectations": "suite.json"}),
    "own_warning": (with_value(600), {"expectations": [AT_MOST_500 | {"severity": "warning"}]}),
}


@pytest.fixture(scope="module", params=GROUPED_ENGINES)
def results(request, new_shop):
    shop = new_shop(request.param)
    shop.source("log", "assignments", LOG)
    # As Great Expectations saves a suite.
    saved = AT_MOST_500 | {"id": "5a1f6c1e-0000-4000-8000-000000000000", "meta": {}}
    (shop.folder / "suite.json").write_text(json.dumps({"name": "own", "expectations": [saved]}))
    shop.settings["owners"] = {"data": {}}
    for name, (rows, settings) in ({k: (v[0], {}) for k, v in DAMAGED.items()} | OTHERS).items():
        shop.source(
            name, "events", rows.drop(columns="arm").assign(event=name), owner="data", **settings
        )
        forms = ["sum", "count", "any"] if name in DAMAGED else ["sum"]
        metrics = {f"{name} {form}": {"event": name, "aggregate": form} for form in forms}
        shop.settings["metrics"] |= metrics
        shop.study(name, list(metrics), **STUDY, series=[])
    shop.source("backup", "events", ORDERS.drop(columns="arm").assign(event="copied"))
    shop.source("copied", "events", ORDERS.drop(columns="arm").assign(event="copied"))
    shop.settings["metrics"]["copied"] = {"event": "copied", "aggregate": "sum"}
    shop.study("copied", ["copied"], **STUDY)
    assert shop.run("2026-03-15") == 3
    views = "estimates checks alerts runs exclusions source_profiles arm_profiles".split()
    return SimpleNamespace(shop=shop, **{name: shop.read(name) for name in views})


def headline(results, study):
    return one(results.estimates, metric=f"{study} sum", is_headline=True)


def by_hand(rows, last_day="2026-03-15"):
    """The difference in revenue, among the units whose windows have closed by that day."""
    window = pd.Timedelta(days=5)
    units = LOG[LOG.assigned_at + window <= pd.Timestamp(last_day) + pd.Timedelta(days=1)]
    rows = rows.merge(units)
    inside = rows[rows.occurred_at.between(rows.assigned_at, rows.assigned_at + window, "left")]
    means = inside.groupby("arm").value.sum() / units.arm.value_counts()
    return means["new"] - means["old"]


@pytest.mark.parametrize("study", DAMAGED)
def test_damage_withholds_just_what_rests_on_it_and_its_owner_gets_one_alert(results, study):
    _, check, days, standing = DAMAGED[study]
    own = pick(results.estimates, study=study)
    assert set(own.metric[own.estimate.notna()]) == {f"{study} {form}" for form in standing}
    assert check in set(pick(results.checks, study=study, status="failed", source=study).check_name)
    alert = one(results.alerts, name=study)
    assert (alert.scope, alert.owner) == ("source", "data")
    assert all(words in alert.body for words in (days, "usual", "`excluded_days`"))
    marked = pick(results.source_profiles, source=study).dropna(subset="suspect")
    assert str(marked.day.min()) == days[:10]


def test_the_profile_is_the_source_s_own_figures(results):
    days = pick(results.source_profiles, source="twice").set_index("day")
    rows = DAMAGED["twice"][0].assign(day=lambda own: own.occurred_at.dt.date)
    expected = rows.groupby("day").agg(
        n_rows=("value", "size"), n_units=("unit_id", "nunique"), largest=("value", "max")
    )
    distinct = rows.drop_duplicates().groupby("day").value
    expected = expected.assign(
        median=distinct.median(), repeat_share=1 - distinct.size() / expected.n_rows
    )
    for name, cells in expected.items():
        assert list(days[name][cells.index]) == pytest.approx(list(cells))
    assert one(results.source_profiles, source="zeros", zero_share=1).day.day == 4
    last = pick(results.source_profiles, source="half_day").sort_values("day").iloc[-1]
    assert last.day_covered == pytest.approx(10 / 24, abs=0.03)
    arms = pick(results.arm_profiles, study="one_arm").set_index(["treatment", "day"]).n_rows
    by_arm = ONE_ARM.groupby(["arm", ONE_ARM.occurred_at.dt.date]).size()
    assert arms[arms > 0].to_dict() == by_arm.to_dict()


def test_a_long_number_is_stored_nowhere(results):
    stored = [results.source_profiles, results.arm_profiles, results.alerts, results.checks]
    assert not any("111111" in each.to_csv(float_format="%.0f") for each in stored)


def test_copies_are_harmless_only_if_their_ids_show_them(results):
    assert headline(results, "same_ids").estimate == pytest.approx(
        headline(results, "clean").estimate
    )
    assert {headline(results, name).status for name in ("clean", "same_ids", "real")} == {"ok"}
    assert not {"clean", "same_ids", "real", "excluded"} & set(results.alerts.name)
    assert "loaded_once failed" in headline(results, "new_ids").reason
    assert "loaded_once failed" in one(results.estimates, study="copied", is_headline=True).reason


def test_damage_before_the_start_withholds_only_the_methods_that_read_it(results):
    row = headline(results, "early_gap")
    assert (row.method, row.estimate) == ("unadjusted", pytest.approx(by_hand(ORDERS)))
    assert one(results.estimates, study="early_gap", method="cuped").status == "blocked"


def test_an_excluded_day_goes_from_every_arm(results):
    row = one(results.estimates, study="excluded", method="unadjusted")
    assert row.estimate == pytest.approx(by_hand(ORDERS[DAY != 8]))
    assert "2026-03-08 are left out" in row.reason
    fates = pick(results.exclusions, study="excluded", source="excluded")
    assert one(fates, reason="excluded_day").n_rows == ((DAY == 8) & (ORDERS.arm == "new")).sum()
    assert fates.n_rows.sum() == len(ONE_ARM)
    assert headline(results, "no_day_left").status == "blocked"


def test_a_partly_loaded_last_day_is_not_read(results):
    row = one(results.estimates, study="half_day", method="unadjusted")
    assert row.estimate == pytest.approx(by_hand(ORDERS, "2026-03-14"))
    assert (row.status, row.interval_kind) == ("warning", "sequential")
    assert "read up to the day before" in row.reason
    assert str(one(results.runs, study="half_day").read_until) == "2026-03-14"
    assert one(results.alerts, name="half_day").scope == "last_day"


def test_an_owner_s_expectation_withholds_and_alerts_like_ours(results):
    assert [headline(results, name).status for name in ("own", "own_warning")] == [
        "blocked",
        "warning",
    ]
    assert "on 2026-03-08: largest is 600" in one(results.alerts, name="own").body


def test_validate_names_a_faulty_expectation(shop):
    faulty = AT_MOST_500 | {"kwargs": {"column": "value", "max_value": 500}}
    feeds.stock(shop).settings["sources"]["orders"]["expectations"] = [faulty]
    shop.settings["sources"]["log"]["expectations"] = "lost.json"
    done = shop.command("validate")
    assert done.returncode == 2
    assert "no column 'value'" in done.stderr
    assert "there is no file lost.json" in done.stderr


@slow
def test_a_real_year_with_its_christmas_has_no_suspect_day_until_one_is_lost(shop):
    rows = pd.read_csv(shared("reference/grocery_baskets.csv.gz"))
    columns = {"unit_id": "household", "occurred_at": "at"}
    log = pd.DataFrame({"unit_id": rows.household.unique()})
    shop.source(
        "log",
        "assignments",
        log.assign(arm=np.random.default_rng(0).choice(["old", "new"], len(log))),
    )
    for name, own in {
        "whole": rows,
        "lost": rows[~rows["at"].str.startswith("2017-12-13")],
    }.items():
        shop.source(name, "events", own, columns=columns, constants={"event": name})
        shop.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
        shop.study(name, [name], start="2017-12-04", end="2017-12-31", pre_days=28)
    for day in ("2017-12-25", "2017-12-26", "2017-12-31"):
        shop.run(day)
        assert {name: each.status for name, each in shop.outcomes.items()} == {
            "whole": "published",
            "lost": "blocked",
        }
    marked = shop.read("source_profiles", "suspect is not null")
    assert list(zip(marked.source, marked.day.astype(str), strict=True)) == [("lost", "2017-12-13")]


@slow
def test_a_large_source_is_sampled_by_unit_and_its_damage_is_still_found(shop):
    log, orders = feeds.assignments(units=100_000), feeds.purchases(100_000, 15, 1_200_000)
    is_lost = (orders.occurred_at.dt.day == 8) & orders.unit_id.isin(log.unit_id[log.arm == "old"])
    rows = pd.concat([orders[~is_lost], orders[orders.occurred_at.dt.day == 4]])
    feeds.stock(shop).source("log", "assignments", log)
    shop.source("orders", "events", rows)
    assert shop.run("2026-03-15") == 3
    days = shop.read("source_profiles", "source = 'orders'").set_index("day")
    by_day = rows.groupby(rows.occurred_at.dt.date).unit_id
    assert (days.n_rows.to_dict(), set(days.sampled_share)) == (by_day.size().to_dict(), {0.25})
    assert days.n_units.to_dict() == pytest.approx(by_day.nunique().to_dict(), rel=0.05)
    marks = {day.day: checks for day, checks in days.suspect.dropna().items()}
    assert marks == {4: "loaded_once", 8: "arms_logged, no_outage"}
