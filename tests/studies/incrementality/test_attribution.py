"""Whole runs, and the tables that they publish."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers import bids_by_hand
from helpers.marks import ENGINES_WITH_SPARK_SPARED, slow
from helpers.rows import one, pick
from measurement.report.site import pages
from measurement.studies.incrementality.simulator import SEED, World, draw, simulate
from measurement.warehouse import open_warehouse

LAST_DAY = date(2026, 3, 31)
STRONG = World(units=3000, effect=0.15)


def simulated(shop, world=STRONG, edit=None, **settings):
    (shop.folder / "data").mkdir()
    shop.settings |= simulate(shop.folder / "data", LAST_DAY, world).settings
    shop.settings["studies"]["retargeting"] |= settings
    if edit:
        file = shop.folder / "data/bids.parquet"
        edit(pd.read_parquet(file).drop_duplicates()).to_parquet(file, index=False)
    return shop


def headline(shop, estimand="per_impression", segment="all", metric="web_orders"):
    rows = shop.read("estimates", "is_headline")
    return one(rows, metric=metric, estimand=estimand, segment=segment)


def test_credit_adds_up_every_way(shop):
    assert simulated(shop).run(LAST_DAY) == 0
    drawn = draw(STRONG, np.random.default_rng(SEED))
    by_hand = bids_by_hand.fitted(STRONG, drawn).solution.contrasts["gmm"]
    assert headline(shop).estimate == pytest.approx(by_hand.estimate[0])
    assert (
        headline(shop, segment="format=video").ci_lower
        > headline(shop, segment="format=banner").ci_upper
    )

    for metric in ("web_orders", "web_revenue"):
        conversions, shares, impressions, totals = (
            shop.read(f"attribution_{name}", f"metric = '{metric}'")
            for name in ("conversions", "shares", "impressions", "totals")
        )
        total = headline(shop, "incremental_total", metric=metric).estimate
        assert conversions.share.between(0, 1).all()
        assert len(impressions) == drawn.bids.won.sum()
        pd.testing.assert_series_equal(
            shares.groupby("event_id").share.sum(),
            conversions.query("share != 0").set_index("event_id").share.sort_index(),
        )
        assert impressions.realised.sum() == pytest.approx(conversions.credit.sum())
        assert impressions.expected.sum() == pytest.approx(total)
        assert (impressions.realised + impressions.residual).sum() == pytest.approx(total, rel=0.05)
        assert impressions.last_touch.sum() == pytest.approx(
            conversions.last_touch_share @ conversions.value
        )
        assert impressions.last_touch.sum() > total
        parts = np.where(totals.date.notna(), "day", totals.segment.str.split("=").str[0])
        columns = ["expected", "realised", "residual", "last_touch"]
        for _, own in totals.groupby(parts):
            assert own[columns].sum().to_dict() == pytest.approx(
                impressions[columns].sum().to_dict()
            )
            assert own.spend.sum() == pytest.approx(drawn.bids.cost.sum())

    row, draws = (
        headline(shop),
        shop.read("bid_value_draws", "metric = 'web_orders' and segment = 'all'"),
    )
    assert draws.value.mean() == pytest.approx(row.estimate, abs=row.std_error / 3)
    assert draws.value.std() == pytest.approx(row.std_error, rel=0.2)
    assert (
        one(shop.read("bid_values"), metric="web_orders", segment="all").rpm == 1000 * row.estimate
    )
    holdout = one(shop.read("attribution_tests"), metric="web_orders", test="holdout_lift")
    realised = shop.read("attribution_conversions", "metric = 'web_orders'").credit.sum()
    assert holdout.statistic == pytest.approx(realised, abs=3 * holdout.std_error)


@pytest.mark.parametrize("engine", ENGINES_WITH_SPARK_SPARED)
@slow
def test_learned_wins_bands_and_wide_attributes_and_only_the_latest_rows_are_kept(new_shop, engine):
    def edit(bids):
        site = "it's site " + (bids.opportunity_id % 20 + 20 * (bids.format == "video")).astype(str)
        return bids.assign(site=site, height=bids.opportunity_id % 101)

    world = World(units=3000, effect=0.3, logs_win_probability=False)
    settings = {"attributes": ["site", "height"], "metrics": ["web_orders"]}
    shop = simulated(new_shop(engine), world, edit, **settings)
    if engine != "spark":
        assert shop.run("2026-03-25") == 0
        assert headline(shop).interval_kind == "sequential"
        with open_warehouse(shop.project) as warehouse:
            assert "so far, up to 2026-03-25" in pages(warehouse)[0].finding
    assert shop.run(LAST_DAY) == 0
    row = headline(shop)
    assert row.estimate == pytest.approx(0.297, abs=3 * row.std_error)
    values = shop.read("bid_values")
    assert values.segment.str.startswith("height=under 33.").sum() == 1
    assert values.impressions[values.segment.str.startswith("height")].sum() == row.n_treated
    sites = pick(values, method="hausman")
    is_video = sites.segment.str.extract(r"(\d+)")[0].astype(int) >= 20
    assert len(sites) == 40
    assert sites.value[is_video].mean() > 1.3 * sites.value[~is_video].mean()
    with open_warehouse(shop.project) as warehouse:
        stored = f"{warehouse.store}.attribution_impressions"
        assert warehouse.execute(f"select count(*) from {stored}").rows == [(row.n_treated,)]
        warehouse.keep_runs(stored, ["another"])
        assert warehouse.execute(f"select count(*) from {stored}").rows == [(0,)]


def test_bids_with_no_holdout_are_left_out_and_coarse_clocks_do_no_harm(shop):
    def edit(bids):
        is_video = bids.format == "video"
        bids = bids.assign(submit_probability=np.where(is_video, 1, 0.7))
        return bids[bids.submitted | ~is_video].assign(occurred_at=bids.occurred_at.dt.floor("h"))

    file = simulated(shop, edit=edit, attributes=[]).folder / "data/web_orders.parquet"
    pd.read_parquet(file).assign(occurred_at=lambda x: x.occurred_at.dt.floor("h")).to_parquet(file)
    assert shop.run(LAST_DAY) == 0
    row = headline(shop)
    assert row.estimate == pytest.approx(0.15 * 0.75, abs=3 * row.std_error)
    assert "had a submit_probability of 1" in row.reason


def test_a_retargeting_event_marks_the_impressions_after_it(shop):
    simulated(shop, retargeting={"event": "look", "hours": 1}, attributes=[], repeat_hours=0)
    bids = pd.read_parquet(shop.folder / "data/bids.parquet").drop_duplicates()
    looks = bids.query("format == 'video'")[["unit_id", "occurred_at"]]
    shop.source("looks", "events", looks, constants={"event": "look"})
    assert shop.run(LAST_DAY) == 0
    pairs = bids[bids.won].merge(looks, on="unit_id")
    after = (pairs.occurred_at_x - pairs.occurred_at_y).dt.total_seconds().between(0, 3599)
    yes, no = (headline(shop, segment=f"retargeted={each}") for each in ("yes", "no"))
    assert yes.n_treated == pairs[after].opportunity_id.nunique()
    assert yes.estimate > no.estimate


@slow
def test_a_faulty_log_gives_no_numbers_and_no_credit(shop):
    settings = simulated(shop, World(units=500)).settings
    bids = pd.read_parquet(shop.folder / "data/bids.parquet").drop_duplicates()
    study = settings["studies"].pop("retargeting")
    del settings["sources"]["bids"]
    faults = {
        "holdout_wins": bids.assign(won=bids.won | (bids.opportunity_id % 500 == 0)),
        "values_in_range": bids.assign(submit_probability=70),
        "both_arms": bids[bids.submitted],
        "instrument_strength": bids.assign(won=bids.won & (bids.won.cumsum() < 3)),
        "starts_with_campaign": bids,
        "ids_name_opportunities": bids.assign(opportunity_id=bids.opportunity_id % 3),
    }
    for check, rows in faults.items():
        shop.source(check, "bids", rows.assign(campaign_id=check))
        settings["studies"][check] = dict(study)
    settings["studies"]["starts_with_campaign"] |= {"randomised_by": "unit", "start": "2026-03-15"}
    assert shop.run(LAST_DAY) == 3
    for check in faults:
        assert f"{check} failed" in shop.outcomes[check].reason
    for view in ("attribution_impressions", "attribution_totals", "bid_values", "bid_value_draws"):
        assert shop.read(view).empty
