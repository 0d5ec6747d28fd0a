"""Simulated campaigns, through the warehouse and by hand."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers import tv_by_hand
from helpers.marks import simulation, slow
from helpers.rows import one, pick
from measurement.report.site import pages
from measurement.stats.intervals import Looks
from measurement.studies.tv.comparison import compare
from measurement.studies.tv.page import charts
from measurement.studies.tv.simulator import SEED, World, draw, simulate
from measurement.warehouse import open_warehouse

LAST_DAY = date(2026, 3, 31)


def simulated(shop, world):
    (shop.folder / "data").mkdir()
    shop.settings |= simulate(shop.folder / "data", LAST_DAY, world).settings
    return shop


def by_hand(world, seed):
    drawn = draw(world, np.random.default_rng(seed))
    found = compare(tv_by_hand.households(drawn).sample(), "tv", Looks())
    numbers = {row.method: row.numbers for row in found.estimates}
    return numbers, drawn.effects[drawn.impressions > 0].mean(), found.diagnostics


@slow
def test_the_marts_give_what_numpy_does_and_the_parts_add_up(shop):
    simulated(shop, World())
    shop.settings["metrics"]["buyers"] = {"event": "store_sale", "aggregate": "any"}
    study = shop.settings["studies"]["spring_tv"]
    shop.settings["studies"]["panel only"] = {
        key: value for key, value in study.items() if key != "universe"
    } | {"campaign_id": "spring_tv"}
    shop.settings["studies"]["buyers"] = study | {"campaign_id": "spring_tv", "metrics": ["buyers"]}
    assert shop.run(LAST_DAY) == 0
    every = shop.read("estimates")
    rows, (expected, _, _) = pick(every, study="spring_tv"), by_hand(World(), SEED)
    for method, numbers in expected.items():
        row = one(rows, method=method, segment="all", estimand="effect_on_exposed")
        assert (row.estimate, row.std_error) == pytest.approx((numbers.estimate, numbers.std_error))
    assert set(rows.evidence) == {"observational"}

    totals = pick(rows, method="calibrated", estimand="incremental_total")
    sums = totals.groupby(totals.segment.str.split("=").str[0]).estimate.sum()
    assert sums.to_dict() == pytest.approx(
        dict.fromkeys(["all", "network", "daypart", "creative"], sums["all"])
    )
    percentiles = shop.read("tv_percentiles", "study = 'spring_tv'")
    assert one(percentiles, method="naive", percentile=50).ratio > 1.15
    assert one(percentiles, method="calibrated", percentile=50).ratio == pytest.approx(1, abs=0.05)

    headlines = pick(every, is_headline=True, segment="all")
    assert "Set `universe`" in one(headlines, study="panel only", estimand="roas").reason
    spend = one(shop.read("tv_reach"), study="buyers", segment="all").spend
    gained, cost = (
        one(headlines, study="buyers", estimand=name)
        for name in ("incremental_total", "cost_per_incremental")
    )
    assert (cost.estimate, cost.ci_lower, cost.ci_upper) == pytest.approx(
        (spend / gained.estimate, spend / gained.ci_upper, spend / gained.ci_lower)
    )

    with open_warehouse(shop.project) as warehouse:
        found = {page.name: page for page in pages(warehouse)}
        (chart,) = (e for e in charts(found["spring_tv"].results) if "by segment" in e.title)
        assert " in all" in found["spring_tv"].finding
        assert "among the panel's households alone" in found["panel only"].finding
    returns = (
        pick(rows, is_headline=True, estimand="roas")
        .query("segment != 'all'")
        .dropna(subset="estimate")
    )
    best_first = returns.sort_values("estimate", ascending=False)
    assert [row["label"] for row in chart.rows] == list(best_first.segment)
    assert [row["value"] for row in chart.rows] == pytest.approx(list(best_first.estimate))


@slow
def test_a_campaign_that_every_heavy_viewer_saw_is_blocked(shop):
    assert simulated(shop, World(households=3000, spots=3000)).run(LAST_DAY) == 3
    rows = shop.read("estimates")
    assert rows.estimate.isna().all()
    assert rows.reason.str.contains("too little overlap").all()


def test_a_day_missing_from_the_viewing_blocks_the_study(shop):
    file = simulated(shop, World(households=1000)).folder / "data/tv_viewing.parquet"
    viewing = pd.read_parquet(file)
    viewing[viewing.started_at.dt.date != date(2026, 3, 10)].to_parquet(file)
    assert shop.run(LAST_DAY) == 3
    assert "no rows from 2026-03-10 to 2026-03-10" in shop.outcomes["spring_tv"].reason


@slow
def test_turnover_and_a_renamed_network_do_not_deflate_the_return(shop):
    file = simulated(shop, World()).folder / "data/tv_viewing.parquet"
    study = shop.settings["studies"]["spring_tv"]
    del study["panel"]
    shop.settings["studies"]["mapped"] = study | {
        "campaign_id": "spring_tv",
        "networks": {"Arts HD": "Arts"},
    }
    shop.settings["studies"]["delayed"] = shop.settings["studies"]["mapped"] | {
        "feed_delay_hours": {"west": 3}
    }
    viewing = pd.read_parquet(file)
    leavers = viewing[viewing.started_at < "2026-02-25"].assign(
        unit_id=lambda x: "left" + x.unit_id
    )
    viewing.loc[(viewing.network == "Arts") & (viewing.started_at > "2026-03-01"), "network"] += (
        " HD"
    )
    pd.concat([viewing, leavers]).to_parquet(file)
    shop.run(LAST_DAY)
    assert "match no viewing at the time: 'ARTS'" in shop.outcomes["spring_tv"].reason
    assert "the feed 'west', which no viewing has" in shop.outcomes["delayed"].reason
    reach = one(shop.read("tv_reach"), study="mapped", segment="all")
    assert reach.reach == pytest.approx(reach.households / World().households, rel=0.06)


@simulation(30, quick=6)
def test_the_headline_removes_the_bias_that_the_other_methods_keep(runs):
    found = [by_hand(World(), 200 + seed) for seed in runs.seeds]
    errors = pd.DataFrame(
        {method: each.estimate - truth for method, each in numbers.items()}
        for numbers, truth, _ in found
    )
    assert errors.naive.mean() > 8 / runs.noise
    assert errors.ipw.mean() < -8 / runs.noise
    assert abs(errors.calibrated.mean()) < 3 * errors.calibrated.sem()


def test_the_placebo_catches_targeting_that_the_covariates_miss():
    _, _, diagnostics = by_hand(replace(World(), households=20_000, hidden_targeting=0.6), 1)
    assert next(each for each in diagnostics if each.check == "placebo").observed < 0.007
