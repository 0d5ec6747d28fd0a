import io
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from helpers.advertisers_by_hand import SPEC, analyse, trial
from helpers.marks import simulation, slow
from helpers.public_data import published_answers, shared
from helpers.rows import one, pick
from measurement import causal_forest
from measurement.errors import InputError
from measurement.results.rows import estimate_row
from measurement.stats.pairs import Flips, match
from measurement.studies.advertiser_experiment import simulator
from measurement.studies.advertiser_experiment.page import finding
from measurement.studies.advertiser_experiment.simulator import World
from measurement.studies.auction_tuning import simulator as market


def advertisers(world, seed=0):
    rng = np.random.default_rng(seed)
    return simulator.paired_up(simulator.draw(world, rng), rng)


def test_the_test_and_its_interval_are_those_of_every_swap():
    spend = advertisers(World(28))["during"].to_numpy().reshape(-1, 2)
    flips = Flips.of(spend, None, 0)

    def exact(ratio):
        gaps = (spend[:, 0] - ratio * spend[:, 1],)
        return stats.permutation_test(
            gaps, np.sum, permutation_type="samples", n_resamples=np.inf
        ).pvalue

    assert flips.p_value() == pytest.approx(exact(1), abs=0.02)
    assert [exact(end) for end in flips.interval(0.05)] == pytest.approx([0.05, 0.05], abs=0.012)


def test_pairs_are_alike_in_spend_and_features():
    units = simulator.draw(World(1001), np.random.default_rng(0))
    pairs = match(units.before.to_numpy(), units[["automatic"]].to_numpy(float))
    assert len(set(pairs.ravel())) == 1000
    assert np.median(np.abs(np.diff(np.log(units.before.to_numpy()[pairs])))) < 0.02
    assert np.diff(units.automatic.to_numpy()[pairs]).mean() < 0.02


@simulation(60, quick=15)
def test_pairing_covers_and_beats_independent_coins_and_alike_effects_claim_no_gain(runs):
    rows = pd.DataFrame(
        [row for seed in runs.seeds for row in trial(World(200, responses=(0.2, 0.2)), seed)]
    )
    found = rows.assign(error=rows.error**2).groupby("name").mean()
    assert found.covered.min() > 0.95 - 0.09 * runs.noise
    assert found.error["overall, paired"] < found.error["independent, plain"] / 10
    assert found.share["targeting claims a gain"] <= 2 / 60 * runs.noise


def test_the_policy_finds_who_responds_and_the_loss_is_counted_once():
    units = advertisers(World())
    losses = simulator.DISCOUNT * units.untreated.to_numpy()
    rows, table = analyse(units, losses=losses)
    assert (table["treat"].to_numpy() == units.automatic).mean() > 0.9
    assert rows["policy_gain", "policy", "forest"].numbers.ci_lower > 0
    overall, response, net = (
        rows[name, "discount", "paired"] for name in ("overall", "response", "net_gain")
    )
    assert net.numbers == overall.numbers
    assert response.numbers.estimate - net.numbers.estimate == pytest.approx(losses.mean(), rel=0.1)
    assert "outweighs" in net.reasons[0]
    gross = analyse(
        units, losses=5 * losses, spec=SPEC.model_copy(update={"loss_is_in_metric": False})
    )
    assert "falls short" in gross[0]["net_gain", "discount", "paired"].reasons[0]
    assert gross[1]["treat"].to_numpy().mean() < 0.2


def grow(frame, **options):
    options = {"covariates": ["a", "b", "c"], "trees": 100, **options}
    return causal_forest(frame, treatment="w", outcome="y", **options)


def sample(count=3000, seed=0, chance=lambda a: 0.5):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((count, 3)), columns=["a", "b", "c"])
    frame["w"], frame["effect"] = rng.random(count) < chance(frame.a), 2.0 * (frame.b > 0.5)
    return frame.assign(y=3 * frame.a + frame.w * frame.effect + rng.normal(size=count))


def test_no_effect_depends_on_its_own_pair_s_outcomes():
    frame = sample().assign(pair=np.arange(3000) // 2)
    changed = frame.assign(y=frame.y + 100 * (frame.pair == 7))
    moved = grow(frame, cluster="pair").unit_effects != grow(changed, cluster="pair").unit_effects
    assert not moved[[14, 15]].any()
    assert moved.mean() > 0.9


def test_effects_ignore_the_order_of_rows_and_units_of_measure():
    frame = sample()
    effects = grow(frame).unit_effects
    other = grow(frame.assign(y=frame.y * 1e6, a=frame.a * 1e3 - 7).sample(frac=1, random_state=0))
    assert other.unit_effects.sort_index().to_numpy() / 1e6 == pytest.approx(effects.to_numpy())
    assert np.sqrt(((effects - frame.effect) ** 2).mean()) < 0.25


def test_a_treatment_that_covariates_foretell_is_adjusted_for_or_refused():
    row = one(grow(sample(chance=lambda a: 0.15 + 0.7 * a)).estimates)
    assert (row.evidence, row.status) == ("observational", "warning")
    assert row.estimate == pytest.approx(1, abs=3 * row.std_error)
    assert grow(sample(chance=lambda a: a > 0.5)).unit_effects.isna().all()
    with pytest.raises(InputError, match="at least 40"):
        grow(sample(60))


@pytest.mark.parametrize("name", ["mens", "womens"])
def test_hillstrom_agrees_with_grf(name):
    rows, answers = (
        pd.read_csv(shared("reference/hillstrom.csv.gz")),
        published_answers("hillstrom"),
    )
    rows = rows[rows.segment.isin([f"{name.title()} E-Mail", "No E-Mail"])]
    columns = ["recency", "history", "mens", "womens", "newbie", "area_type", "channel"]
    result = grow(
        rows.assign(w=rows.segment != "No E-Mail", y=rows.visit), covariates=columns, trees=500
    )
    row, answer = one(result.estimates), answers[f"{name}_causal_forest_ate"]
    assert row.estimate == pytest.approx(answer["value"], abs=answer["se"] / 3)
    assert row.std_error == pytest.approx(answer["se"], rel=0.02)
    means = result.unit_effects.groupby(rows.womens).mean()
    assert list(means) == pytest.approx(
        list(answer["mean_oob_effect_by_womens"].values()), abs=0.005
    )
    slope = answers[f"{name}_causal_forest_heterogeneity"]
    assert one(result.details["heterogeneity"]).slope == pytest.approx(
        slope["value"], abs=2 * slope["se"]
    )


@slow
def test_a_plan_is_reproducible_and_its_file_runs_the_study(shop):
    rng = np.random.default_rng(0)
    auctions = market.log(20_000, date(2026, 2, 22), rng)
    # Negative ids start like formulas, and must come through the plan's CSV as they are.
    auctions["advertiser_id"] *= -1
    paid = auctions[auctions.clicked].rename(columns={"advertiser_id": "unit_id", "price": "value"})
    charges = paid[["unit_id", "occurred_at", "value"]].assign(event="charge")
    weeks = [
        charges.assign(occurred_at=charges.occurred_at + pd.Timedelta(weeks=n)) for n in (0, 1)
    ]
    shop.source("auctions", "auctions", auctions)
    shop.source(
        "charges",
        "events",
        pd.concat([weeks[0], weeks[1].eval("value = value * (1 + unit_id % 3)")]),
    )
    shop.settings["sources"]["pairs"] = {"role": "pairs", "file": "pairs.csv"}
    shop.settings["metrics"] = {"spend": {"event": "charge", "aggregate": "sum"}}
    study = {
        "kind": "advertiser_experiment",
        "start": "2026-03-01",
        "end": "2026-03-07",
        "pre_days": 7,
    }
    study |= {
        "metrics": ["spend"],
        "trees": 100,
        "advertisers": 100,
        "treatment": market.RULES | {"discount": 0.1},
    }
    shop.settings["studies"]["test"] = study
    plans = [
        shop.command("plan", "test", "--format", "csv", "--as-of", day)
        for day in ("2026-02-28", "2026-03-05")
    ]
    assert plans[0].returncode == 0, plans[0].stderr
    assert plans[0].stdout == plans[1].stdout
    pairs = pd.read_csv(io.StringIO(plans[0].stdout))
    assert set(pairs.groupby("pair_id").arm.agg(frozenset)) == {frozenset({"treated", "control"})}
    assert 7 * pairs.daily_loss.sum() == pytest.approx(0.1 * pairs.prior_spend.sum(), rel=0.1)
    assert pairs.prior_spend.median() > charges.groupby("unit_id").value.sum().quantile(0.75)

    (shop.folder / "pairs.csv").write_text(plans[0].stdout)
    assert shop.run("2026-03-07") == 0
    assert len(shop.read("advertiser_effects")) == 100
    pairs[1:].to_csv(shop.folder / "pairs.csv", index=False)
    assert shop.run("2026-03-07") == 3
    assert one(pick(shop.read("checks"), status="failed")).check_name == "broken_pairs"
    assert shop.read("advertiser_effects").empty


def test_losses_for_the_treated_alone_do_not_give_the_arm_away():
    units = advertisers(World())
    losses, key = 0.08 * units.before.to_numpy(), ("overall", "discount", "forest")
    both, one_sided = (
        analyse(units, losses=own)[0][key].numbers
        for own in (losses, losses * (units.arm == "discount").to_numpy())
    )
    assert one_sided.estimate == pytest.approx(both.estimate, abs=both.std_error / 2)


def test_a_history_that_foretells_nothing_costs_no_precision():
    rng = np.random.default_rng(0)
    during, before = (rng.random((500, 2)) < rate for rate in ([0.36, 0.3], 0.005))
    plain, adjusted = (Flips.of(during * 1.0, own, 0) for own in (None, before * 1.0))
    assert adjusted.error == pytest.approx(plain.error, rel=0.02)


def confounded_by_many(rng):
    columns = rng.normal(size=(400, 20))
    cause = columns.sum(1) / 20**0.5
    return columns, rng.logistic(size=400) < 0.6 * cause, 3 * cause + rng.normal(size=400)


def confounded_by_a_rare_zero(rng):
    flag = rng.random(10_000) > 0.012
    return flag, rng.random(10_000) < np.where(flag, 0.3, 0.9), rng.normal(20 * flag)


def with_no_event_in_a_small_arm(rng):
    is_treated = np.arange(3000) < 60
    return rng.random(3000), is_treated, (rng.random(3000) < 0.03) & ~is_treated


@pytest.mark.parametrize(
    "draw", [confounded_by_many, confounded_by_a_rare_zero, with_no_event_in_a_small_arm]
)
def test_the_forest_finds_no_effect_where_there_is_none(draw):
    columns, is_treated, outcome = draw(np.random.default_rng(0))
    frame = pd.DataFrame(columns).add_prefix("x")
    rows = frame.assign(t=is_treated, y=outcome)
    found = causal_forest(rows, treatment="t", outcome="y", covariates=list(frame), trees=100)
    assert one(found.estimates, estimand="overall").p_value > 0.01


def test_a_discount_with_a_net_loss_is_said_not_to_have_paid():
    units, spec = advertisers(World()), SPEC.model_copy(update={"loss_is_in_metric": False})
    found = analyse(units, losses=5 * simulator.DISCOUNT * units.untreated.to_numpy(), spec=spec)
    rows = [estimate_row(row, spec.kind, "") for row in found[0].values() if row.method == "paired"]

    def standing(estimand="overall", **_):
        return [row for row in rows if row["estimand"] == estimand]

    assert standing()[0]["ci_lower"] > 0
    assert "it did not pay: the net gain is -" in finding(SimpleNamespace(standing=standing))
