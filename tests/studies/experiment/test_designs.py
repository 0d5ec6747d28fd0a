"""What can go wrong with ramps, clusters, filters and plans, through the daily run."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers import feeds, planned_shop
from helpers.marks import simulation, slow
from helpers.rows import one, pick
from measurement.errors import InputError
from measurement.pipeline import bench
from measurement.studies.common.trials import Request

REVENUE = feeds.METRICS["revenue"]


def test_each_faulty_design_is_blocked_by_its_own_check(shop):
    rng, log = np.random.default_rng(0), feeds.assignments(3000)
    late = log.assigned_at >= "2026-03-06"
    ramped = log.assign(arm=np.where(rng.random(3000) < np.where(late, 0.7, 0.3), "new", "old"))
    logs = {"undeclared": ramped, "declared": ramped, "mixed": log, "misspelt": log}
    feeds.stock(shop).source(
        "log", "assignments", pd.concat(logs, names=["experiment_id"]).reset_index(0)
    )
    shop.source("orders", "events", feeds.purchases(3000).assign(country="US"))
    shop.source("users", "units", log[["unit_id"]].assign(team=np.arange(3000) // 10))
    shop.settings["metrics"]["us"] = REVENUE | {"where": {"country": "us"}}
    common = shop.settings["studies"].pop("checkout")
    stages = {"allocation": {"old": 7, "new": 3}, "ramp": {"2026-03-06": {"old": 3, "new": 7}}}
    changes = {"declared": stages, "mixed": {"cluster": "team"}, "misspelt": {"metrics": ["us"]}}
    shop.settings["studies"] = {name: common | changes.get(name, {}) for name in logs}
    assert shop.run("2026-03-15") == 3
    failed = pick(shop.read("checks"), status="failed").groupby("study").check_name.agg(set)
    assert failed.pop("mixed") >= {"clusters_in_one_arm"}
    assert failed.to_dict() == {
        "undeclared": {"daily_sample_ratio"},
        "misspelt": {"filter_matches"},
    }
    decided = shop.read("experiment_decisions").set_index("study").decision.notna()
    assert list(decided[decided].index) == list(shop.read("series").study.unique()) == ["declared"]


@slow
def test_novelty_shows_by_day_and_a_late_link_restates_the_result(shop):
    log = feeds.assignments()
    extra = pick(log, arm="new").assign(
        event="purchase", value=50.0, unit_id=lambda own: "c" + own.unit_id
    )
    extra["occurred_at"] = extra.assigned_at + pd.Timedelta(hours=2)
    feeds.stock(shop).source("orders", "events", pd.concat([feeds.purchases(), extra]))
    links = pd.DataFrame({"anonymous_id": "c" + log.unit_id, "unit_id": log.unit_id})
    for rows in (links[:1], links):
        shop.source("links", "identities", rows)
        assert shop.run("2026-03-15") == 0
    assert "links has 599 more rows" in one(shop.read("restatements"), metric="revenue").detail
    days = pick(shop.read("series"), metric="revenue", quantity="effect_by_day").sort_values("day")
    assert list(days.value) == pytest.approx([50, 0, 0], abs=3)


@pytest.mark.parametrize(
    ("metric", "study", "words"),
    [
        (REVENUE | {"from_day": 7, "to_day": 14}, {}, "`window_days` of at least 14"),
        (REVENUE | {"aggregate": "distinct"}, {}, "`of`"),
        (REVENUE | {"aggregate": "any", "cap": 3}, {}, "needs no"),
        (REVENUE | {"quantile": 0.5}, {"series": "own"}, "no quantile"),
        (REVENUE, {"ramp": {"2026-03-03": {"old": 1, "new": 1}}}, "needs `allocation`"),
        (REVENUE, {"primary": ["revenue"]}, "not in `metrics`"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(shop, metric, study, words):
    feeds.stock(shop, **study).settings["metrics"]["own"] = metric
    shop.settings["studies"]["checkout"]["metrics"] = ["own"]
    with pytest.raises(InputError, match=words):
        shop.run("2026-03-15")


@simulation(300, quick=50)
@slow
def test_a_plan_foretells_the_power_and_calibration_confirms_it(shop, runs):
    planned_shop.stock(shop, np.random.default_rng(0), {"old": 1, "new": 1})
    lift = planned_shop.true_lifts(0.08)["bought"]
    plan = planned_shop.planned(shop, "bought", lift)
    simulated = np.mean([planned_shop.real_test(seed, 0.08, 0.5)["bought"] for seed in runs.seeds])
    # Three standard errors of the simulation itself.
    assert plan["power"] == pytest.approx(simulated, abs=0.08 * runs.noise)
    assert plan["variance_reduction"] > 0.1
    options = [
        "--arrival",
        "visit",
        "--days",
        "10",
        "--as-of",
        "2026-03-31",
        "--trials",
        runs.count,
    ]
    done = shop.command("calibrate", "bought", "--lift", f"{lift:%}", "--format", "json", *options)
    (row,) = json.loads(done.stdout)
    assert row["power"] == pytest.approx(plan["power"], abs=0.08 * runs.noise)
    assert row["false_alarm_lower"] < 0.05 < row["false_alarm_upper"]
    assert one(shop.read("calibrations"), study="bought").coverage == row["coverage"]
    assert row["coverage"] > 0.95 - 0.04 * runs.noise
    assert "--holdout does not apply" in shop.command("plan", "bought", "--holdout", "5%").stderr


def test_bare_dates_keep_their_day_across_a_clock_change(shop):
    log = feeds.assignments(200).assign(assigned_at="2026-10-25")
    visits = {"2026-10-25": 200, "2026-10-26": 20, "2026-10-31": 100}
    rows = pd.concat(
        log[:count].assign(event="visit", occurred_at=day) for day, count in visits.items()
    )
    shop.source("log", "assignments", log)
    shop.source("visits", "events", rows[["unit_id", "event", "occurred_at"]])
    counted = {"event": "visit", "aggregate": "count"}
    metrics = {"visits": counted, "next_day": counted | {"from_day": 1, "to_day": 2}}
    shop.settings |= {"timezone": "Europe/Berlin", "metrics": metrics}
    shop.study("test", list(metrics), end="2026-10-25", window_days=7)
    shop.run("2026-11-01")
    rows = shop.read("estimates").set_index("metric")
    totals = (rows.baseline + rows.estimate) * rows.n_treated + rows.baseline * rows.n_control
    assert totals.to_dict() == pytest.approx({"visits": 320, "next_day": 20})


@slow
def test_a_plan_counts_the_cost_of_a_ramp(shop):
    stages = {"allocation": {"old": 19, "new": 1}, "ramp": {"2026-03-05": {"old": 1, "new": 1}}}
    log, rng = feeds.assignments(4000), np.random.default_rng(0)
    log["arm"] = np.where(
        rng.random(4000) < np.where(log.assigned_at < "2026-03-05", 0.05, 0.5), "new", "old"
    )
    feeds.stock(shop, **stages).source("log", "assignments", log)
    shop.source("orders", "events", feeds.purchases(4000, count=60_000))
    shop.run("2026-03-15")
    plan = pd.DataFrame(
        bench.plan(shop.project, "checkout", date(2026, 3, 15), Request())["precision"]
    )
    real = one(shop.read("estimates"), metric="revenue", is_headline=True).std_error
    assert one(plan, metric="revenue", days=10).std_error == pytest.approx(real, rel=0.2)
