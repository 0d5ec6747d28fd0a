"""Runs an experiment on simulated advertisers, with no warehouse."""

import numpy as np

from measurement.studies.advertiser_experiment import simulator
from measurement.studies.advertiser_experiment.analysis import Pairs
from measurement.studies.advertiser_experiment.spec import Spec

DATES = {"start": "2026-03-01", "end": "2026-03-14", "pre_days": simulator.DAYS}
SPEC = Spec(kind="advertiser_experiment", metrics=["spend"], trees=200, **DATES)


def analyse(units, seed=0, losses=None, spec=SPEC):
    outcomes = {"spend": units[["before", "during"]].to_numpy()}
    features = units[["automatic", "tenure"]].to_numpy(float)
    rows, table = Pairs(spec, "discount", outcomes, features, losses, seed).analyse()
    return {(row.estimand, row.treatment, row.method): row for row in rows}, table


def trial(world, seed):
    rng = np.random.default_rng(seed)
    units = simulator.paired_up(simulator.draw(world, rng), rng)
    (rows, table), effects = analyse(units, seed), (units.treated - units.untreated).to_numpy()
    policy, size = (effects * table["treat"].to_numpy()).mean(), units.untreated.mean()
    truths = {
        ("overall", "discount", "paired"): effects.mean(),
        ("overall", "discount", "forest"): effects.mean(),
        ("policy_value", "policy", "forest"): policy,
    }
    found = [
        {"name": f"{key[0]}, {key[2]}", "error": (own.estimate - value) / size}
        | {"covered": 1.0 * (own.ci_lower <= value <= own.ci_upper)}
        for key, value in truths.items()
        if (own := rows[key].numbers).ci_lower is not None
    ]
    # The same advertisers with independent coins: plainly, and with the ratio to their prior spend.
    is_treated = rng.random(len(units)) < 0.5
    spend = units.treated.where(is_treated, units.untreated)
    residuals = spend - units.before * spend.sum() / units.before.sum()
    for name, values in (("independent, plain", spend), ("independent, adjusted", residuals)):
        gap = values[is_treated].mean() - values[~is_treated].mean()
        found.append({"name": name, "error": (gap - effects.mean()) / size})
    gain = rows["policy_gain", "policy", "forest"].numbers.ci_lower or 0
    return [*found, {"name": "targeting claims a gain", "share": 1.0 * (gain > 0)}]
