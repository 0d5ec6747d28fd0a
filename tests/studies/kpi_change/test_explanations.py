from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.marks import SERVERS, simulation, slow
from helpers.rows import one, pick
from helpers.traffic_by_hand import START, explained
from measurement.checks.suites import judge_directly, share_budget
from measurement.studies.kpi_change import outputs
from measurement.studies.kpi_change.simulator import SUPPLY, World, draw, truth

# Both devices' rates rise by a tenth, and the KPI falls from 8.4 to 5.72.
SIMPSON = """date,device,volume,value
2026-03-01,desktop,800,8000
2026-03-01,mobile,200,400
2026-03-08,desktop,480,5280
2026-03-08,mobile,720,1584
"""
EVERYTHING = World(rows_per_day=1500, new_country=0.1, demand=0.5, rollout=0.5, lift=0.03)
LATER = {"demand": "bid_level", "system": "ranker"}


def numbers(found):
    return {row.estimand: row.numbers for row in outputs.estimates(found)}


def tables(found):
    return {each.table: each.rows.to_pandas() for each in outputs.details(found)}


def failures(found):
    checks = share_budget("kpi_change", [*found.overlap_checks(), *found.backtest()])
    return {each.diagnostic.check for each in judge_directly(checks) if not each.passed}


@pytest.mark.parametrize("engine", SERVERS)
def test_simpson_s_paradox_by_hand(new_shop, engine):
    shop = new_shop(engine)
    shop.source("searches", "traffic", SIMPSON)
    periods = {"reference": ["2026-03-01"] * 2, "analysis": ["2026-03-08"] * 2}
    shop.settings["studies"]["dip"] = {"kind": "kpi_change", "supply": ["device"], **periods}
    assert shop.run("2026-03-08") == 0
    rows = shop.read("estimates").set_index("estimand")
    assert rows.estimate.to_dict() == pytest.approx(
        {"total_change": -2.68, "supply": -3.2, "unexplained": 0.52}, rel=1e-9
    )
    assert "-3.2 comes from supply (most of all device=mobile)" in rows.reason["total_change"]
    parts = shop.read("kpi_parts")
    assert one(parts, part="volume").value_effect == pytest.approx(200 * 8.4)
    assert parts.value_effect.sum() == pytest.approx(6864 - 8400)


def test_small_features_are_post_stratified_exactly():
    rows = draw(World(rows_per_day=300), np.random.default_rng(0))
    before, after = (
        own.groupby(["device", "country"])[["volume", "value"]].sum()
        for _, own in rows.groupby(rows.day >= 0)
    )
    expected = np.average(before.value / before.volume, weights=after.volume)
    expected -= before.value.sum() / before.volume.sum()
    found = explained(rows, supply=["device", "country"])
    assert numbers(found)["supply"].estimate == pytest.approx(expected, rel=1e-9)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.permutations(SUPPLY), st.floats(-4, 4))
def test_parts_add_up_whatever_the_order_and_the_units(seed, order, power):
    rows = draw(World(**vars(EVERYTHING) | {"rows_per_day": 150}), np.random.default_rng(seed))
    found = explained(rows, **LATER)
    parts, segments = (tables(found)[name] for name in ("kpi_parts", "kpi_segments"))
    sums = rows.groupby(rows.day >= 0)[["volume", "value"]].sum()
    assert parts.effect.sum() == pytest.approx((sums.value / sums.volume).diff()[True])
    by_part = [each.groupby("part").effect.sum() for each in (parts, segments)]
    together = one(parts, feature="(features together)", estimand="supply").effect
    assert by_part[1]["supply"] + together == pytest.approx(by_part[0]["supply"])
    assert by_part[1]["system"] == pytest.approx(by_part[0]["system"])
    other = rows.sample(frac=1, random_state=0).assign(value=lambda x: x.value * 10**power)
    again = tables(explained(other, supply=order, **LATER))["kpi_parts"]
    for column in ("effect", "std_error"):
        np.testing.assert_allclose(again[column] / 10**power, parts[column], rtol=1e-6, atol=1e-12)


@simulation(12, quick=4)
def test_planted_changes_are_recovered_together(runs):
    planted = truth(EVERYTHING, 350_000)
    found = [
        numbers(explained(draw(EVERYTHING, np.random.default_rng(n)), **LATER)) for n in runs.seeds
    ]
    for name in ("total_change", "supply", "unexplained", "demand", "system"):
        errors = [(each[name].estimate - planted[name]) / each[name].std_error for each in found]
        assert abs(np.mean(errors)) < runs.noise
        assert np.std(errors) < 1 + 0.5 * runs.noise


def test_the_segments_behind_a_change_come_first():
    rows = draw(World(supply=0, new_country=0.1), np.random.default_rng(0))
    rows = rows[(rows.day < 0) | (rows.country != "US")]
    segments = tables(explained(rows))["kpi_segments"]
    countries = pick(segments, feature="country").set_index("segment")
    assert countries.index[0] == "US"
    assert (countries.analysis_share["US"], countries.is_new["IN"]) == (0, True)
    assert set(segments.nsmallest(3, "effect").feature) == {"country"}


def test_large_segments_with_few_rows_outliers_and_numeric_ids_keep_their_effect():
    weekly = pd.DataFrame(
        [
            (day, name, n, n * rate)
            for day in (-21, -14, -7, 0, 7)
            for name, rate, n in (("a", 1, 100), ("b", 3, 100 + 200 * (day >= 0)))
        ],
        columns=["day", "shop", "volume", "value"],
    )
    assert numbers(explained(weekly, supply="shop"))["supply"].estimate == pytest.approx(0.5)
    rows = draw(World(), np.random.default_rng(0))
    clean = numbers(explained(rows, supply=["query", "query_length"]))["supply"].estimate
    rows.loc[0, "query_length"] = 1e12
    rows["query"] = rows["query"].str[1:].astype(int) % 500
    untidy = numbers(explained(rows, supply=["query", "query_length"]))["supply"].estimate
    assert untidy == pytest.approx(clean, rel=0.01)


def test_a_watch_on_a_growing_kpi_still_sees_a_fall():
    days = np.arange(-56, 1)
    value = 1.01 ** (days / 7) * np.where(days, 1, 0.8) + np.random.default_rng(0).normal(
        0, 0.005, 57
    )
    rows = pd.DataFrame({"day": days, "shop": "a", "volume": 1, "value": value})
    (check,) = outputs.watch(explained(rows, START, supply="shop", rolling={}))
    assert check.observed < 0.001


def test_each_check_catches_its_fault():
    rows = draw(World(rows_per_day=500, supply=0, lift=0), np.random.default_rng(0))
    after, is_mobile = rows.day >= 0, rows.device == "mobile"
    assert failures(explained(rows)) == set()
    renamed = rows.assign(device=rows.device.mask(after & is_mobile, "Mobile"))
    assert failures(explained(renamed)) == {"overlap"}
    # In the reference a country gives the device away.
    tied = rows[after & is_mobile | ~after & (is_mobile == (rows.country == "US"))]
    assert "balance" in failures(explained(tied))
    rare = rows[(after == is_mobile) | (rows.index % 400 == 0)]
    assert "effective_share" in failures(explained(rare, supply="device"))
    stepped = rows.assign(value=rows.value * np.where(rows.day >= -14, 1.15, 1))
    assert failures(explained(stepped)) == {"backtest"}


@slow
def test_a_watch_alerts_once_in_a_sentence_and_withholds_nothing(shop, webhook):
    rows = draw(World(rows_per_day=500, supply=2.5, reference_days=57), np.random.default_rng(0))
    rows["date"] = pd.Timestamp(START) + pd.to_timedelta(rows.pop("day"), "D")
    shop.source("searches", "traffic", rows)
    shop.settings["owners"] = {"ads": {"notify": [webhook.url]}}
    study = {"kind": "kpi_change", "rolling": {}, "supply": SUPPLY, "kpi": "RPS", "owner": "ads"}
    shop.settings["studies"]["watch"] = study
    for offset in (-1, 0, 1):
        assert shop.run(START + timedelta(offset)) == 0
        assert len(webhook.messages) == (offset >= 0)
    assert "on 2026-03-02, against a forecast of" in str(webhook.messages[0])
    assert "comes from supply (most of all device=" in str(webhook.messages[0])
    assert shop.read("estimates").estimate.notna().all()
