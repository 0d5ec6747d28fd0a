from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from helpers.auctions_by_hand import START, truth, tune
from helpers.marks import simulation, together
from helpers.public_data import published_answers, shared
from helpers.rows import one, pick
from measurement import off_policy
from measurement.errors import InputError
from measurement.stats import clicks
from measurement.studies.auction_tuning import simulator

pytestmark = together("auctions")
ONE = {"lambda_user": 1.5, "lambda_advertiser": 2.5}
NAME = "user=1.5, advertiser=2.5"


@cache
def log():
    return simulator.log(30_000, START, np.random.default_rng(0))


def failed(result):
    return set(pick(result.checks, status="failed").check_name)


@simulation(150_000, quick=50_000)
def test_every_method_holds_the_truth_and_the_recommendation_is_the_best(runs):
    result, true = tune(log()), truth(runs.count)
    rows = result.estimates.query("treatment != 'recommended'")
    values = true.stack()[list(zip(rows.treatment, rows.metric, strict=True))].to_numpy()
    assert len(rows) == 26 * 3 * 4
    assert (values > rows.ci_lower - 2 * rows.std_error).all()
    assert (values < rows.ci_upper + 2 * rows.std_error).all()
    best = one(result.details["auction_optimum"])
    chosen = true.loc[f"user={best.lambda_user:g}, advertiser={best.lambda_advertiser:g}"]
    meets = (true.iloc[:, 1:] >= true.loc["logged"].iloc[1:] * [1, 0.95]).all(axis=1)
    assert meets[chosen.name]
    assert chosen.revenue >= 0.98 * true.revenue[meets].max()
    held_out = one(result.summary(), treatment="recommended", metric="revenue", estimand="value")
    assert (
        held_out.estimate
        != one(result.summary(), treatment=chosen.name, metric="revenue", estimand="value").estimate
    )


def test_a_target_outside_what_was_explored_is_refused():
    grid = {"lambda_user": [1, -3], "lambda_advertiser": 4}
    far = pick(tune(log(), **grid).estimates, treatment="user=-3, advertiser=4")
    assert set(far.status) == {"blocked"}
    assert far.reason.str.contains("outside what was explored").all()
    far = pick(tune(log(), **grid, extrapolate=True).summary(), treatment="user=-3, advertiser=4")
    assert set(zip(far.method, far.status, strict=True)) == {("replay", "warning")}


def test_floors_that_no_setting_meets_give_no_recommendation():
    result = tune(log(), **ONE, floors={"user_satisfaction": "150%"})
    assert set(pick(result.estimates, treatment="recommended").status) == {"blocked"}
    assert "auction_optimum" not in result.details
    assert not one(result.details["auction_frontier"]).meets_floors


@pytest.mark.parametrize(
    ("rules", "check"), [({"space": 5}, "slates_match"), ({"reserve": 0.02}, "prices_match")]
)
def test_wrong_rules_withhold_everything(rules, check):
    result = tune(log(), **ONE, **rules)
    assert check in failed(result)
    assert result.estimates.estimate.isna().all()


def test_a_click_model_that_misses_gives_way_to_the_weights():
    """Ordinary traffic clicks the top ad far more than shuffled traffic would let one expect."""
    rows, rng = log(), np.random.default_rng(0)
    favoured = (
        (rows.position == 1) & rows.position_probability.isna() & (rng.random(len(rows)) < 0.2)
    )
    result = tune(rows.assign(clicked=rows.clicked | favoured), **ONE)
    assert "clicks_calibrated" in failed(result)
    assert set(pick(result.summary(), treatment=NAME).method) == {"snips"}


def test_lambdas_that_follow_the_auction_are_not_taken_for_random():
    rng = np.random.default_rng(0)
    ads = simulator.Candidates.draw(30_000, 6, rng)
    top = ads.user[np.arange(30_000), (ads.bid * ads.predicted).argmax(1)]
    lambdas = np.where((top < np.median(ads.user))[:, None], [6.0, 4], [0.0, 4])
    position, price = ads.sell(lambdas)
    columns = {"bid": ads.bid, "size": ads.size, "click_probability": ads.predicted, "price": price}
    columns |= {
        "user_satisfaction": ads.user,
        "advertiser_satisfaction": ads.converts,
        "position": position,
    }
    rows = log().assign(**{name: cells.ravel() for name, cells in columns.items()})
    rows = rows.assign(
        lambda_user=lambdas[:, 0].repeat(6),
        lambda_advertiser=4,
        randomised=1,
        position_probability=0,
    )
    assert "lambdas_random" in failed(tune(rows, lambda_user=0, lambda_advertiser=4))


def test_the_click_model_is_a_poisson_fit_and_exploration_corrects_position():
    """In ordinary traffic a hidden appeal puts ads first. The second position truly halves
    clicks."""
    rng, count = np.random.default_rng(0), 60_000
    hidden, is_random = rng.random(count) < 0.5, rng.random(count) < 0.3
    chance = np.where(is_random, 0.7 - 0.4 * hidden, 1 - hidden)
    terms = np.zeros((count, clicks.width(2)))
    terms[:, 0], terms[:, 1], terms[:, -1] = 1, rng.normal(size=count), rng.random(count) < chance
    clicked = 1.0 * (rng.random(count) < (0.1 + 0.2 * hidden) * 0.5 ** terms[:, -1])
    outcomes, own = np.column_stack([clicked, clicked]), np.where(terms[:, -1], chance, 1 - chance)
    plain = clicks.ClickModel.fit(terms, clicked, outcomes, np.zeros(count))
    fit = sm.GLM(clicked, terms[:, [0, 1, -1]], sm.families.Poisson()).fit(cov_type="HC0")
    assert plain.slopes[[0, 1, -1]] == pytest.approx(fit.params, abs=1e-5)
    assert np.linalg.norm(plain.slope_noise[-1]) == pytest.approx(fit.bse[-1], rel=1e-4)
    corrected = clicks.ClickModel.fit(terms, clicked, outcomes, own * is_random)
    assert np.exp(plain.slopes[-1]) < 0.3
    assert np.exp(corrected.slopes[-1]) == pytest.approx(0.5, abs=0.06)


def evaluate(frame, **options):
    return off_policy(
        frame, reward="reward", logged_probability="logged", target_probability="target", **options
    )


@pytest.mark.parametrize(("logger", "target"), [("bts", "random"), ("random", "bts")])
def test_open_bandit(logger, target):
    rows, answers = (
        pd.read_csv(shared("reference/open_bandit_all.csv.gz")),
        published_answers("open_bandit_all"),
    )
    rows = pick(rows, policy=logger).rename(
        columns={"click": "reward", "propensity_score": "logged"}
    )
    result = evaluate(rows.assign(target=rows.bts_share if target == "bts" else 1 / 80))
    for method in ("ips", "snips"):
        row, answer = (
            one(result.estimates, method=method, estimand="value"),
            answers[f"{method}_{target}_from_{logger}"],
        )
        assert (row.estimate, row.std_error) == pytest.approx((answer["value"], answer["se"]))
    size = answers[f"ips_{target}_from_{logger}"]["effective_n"]
    assert one(result.details["weights"]).effective_sample_size == pytest.approx(size)


def test_a_policy_on_hillstrom():
    rows, answer = (
        pd.read_csv(shared("reference/hillstrom.csv.gz")),
        published_answers("hillstrom")["policy_by_history"],
    )
    sent = np.where((rows.womens == 1) & (rows.mens == 0), "Womens E-Mail", "Mens E-Mail")
    result = evaluate(rows.assign(reward=rows.visit, logged=1 / 3, target=rows.segment == sent))
    row = one(result.estimates, method="ips", estimand="value")
    assert (row.estimate, row.std_error) == pytest.approx((answer["value"], answer["se"]))


def test_the_intervals_allow_for_what_was_never_explored():
    """The target takes an action that the log never does, and that always pays."""
    rewards = np.random.default_rng(0).random(50_000) < 0.1
    frame = pd.DataFrame({"reward": rewards, "logged": 1.0})
    rows = evaluate(frame.assign(target=0.96)).estimates
    assert ((rows.ci_lower < 0.096) & (rows.ci_upper > 0.136)).all()
    assert set(evaluate(frame.assign(target=0.7)).estimates.status) == {"blocked"}
    with pytest.raises(InputError, match="above 0"):
        evaluate(frame.assign(logged=0, target=1))


def test_logged_is_all_traffic_and_a_setting_that_earns_less_is_not_recommended(monkeypatch):
    def mostly_fixed(count, rng):
        is_random = rng.random(count) < 0.3
        drawn = np.array([3, 9]) * np.exp(rng.normal(0, 0.5, (count, 2)))
        return np.where(is_random[:, None], drawn, [0.5, 2]).round(4), is_random

    monkeypatch.setattr(simulator, "random_lambdas", mostly_fixed)
    auctions = simulator.log(30_000, START, np.random.default_rng(0))
    floors = {"user_satisfaction": "90%"}
    rows = tune(auctions, lambda_user=[3], lambda_advertiser=[9], floors=floors).estimates
    replayed, weighted = (
        one(rows, treatment="logged", metric="revenue", method=name, estimand="value")
        for name in ("replay", "snips")
    )
    assert weighted.estimate == pytest.approx(replayed.estimate, rel=0.03)
    advice = one(rows, treatment="recommended", metric="revenue", estimand="gain", is_headline=True)
    assert "Keep the logged" in advice.reason


def test_ties_do_not_favour_the_logged_winners(monkeypatch):
    draw = simulator.Candidates.draw

    def tied(count, width, rng):
        ads = draw(count, width, rng)
        own = {"user": 0.15 * ads.satisfies, "converts": 0.15 * ads.sells}
        bids = np.where(rng.random(ads.bid.shape) < 0.7, 1.0, 2.0)
        return replace(ads, bid=bids, predicted=np.full(ads.bid.shape, 0.15), **own)

    monkeypatch.setattr(simulator.Candidates, "draw", tied)
    rng = np.random.default_rng(0)
    auctions = simulator.log(30_000, START, rng)
    rows = tune(auctions, lambda_user=[0], lambda_advertiser=[0], extrapolate=True).estimates
    found = pick(rows, treatment="user=0, advertiser=0", method="replay").estimate
    assert list(found) == pytest.approx(tied(100_000, 6, rng).expected(np.zeros(2)), rel=0.05)


def test_weights_with_a_heavy_tail_widen_the_interval():
    covered = []
    for seed in range(40):
        action = np.random.default_rng(seed).normal(size=5000)
        rows = pd.DataFrame({"r": action**2 - 5, "p": np.exp(-(action**2) / 2)})
        rows["q"] = np.exp(-((action / 1.5) ** 2) / 2) / 1.5
        found = off_policy(rows, reward="r", logged_probability="p", target_probability="q")
        row = one(found.estimates, method="snips", estimand="value")
        covered.append(row.ci_lower <= 1.5**2 - 5 <= row.ci_upper and row.status == "warning")
    assert np.mean(covered) >= 0.9
