"""2,000 advertisers, whose spend a discount raises by 11%. The headline is that effect: by `paired`
for `pre_period_balance`, and by `causal_forest`, with no pairs, for `overlap`.
"""

from functools import partial

import numpy as np

from checks.table import Fault, gated, outcome
from measurement import causal_forest
from measurement.studies.advertiser_experiment.analysis import blank
from measurement.studies.advertiser_experiment.paired import SUITE, balance, paired
from measurement.studies.advertiser_experiment.simulator import (
    DAYS,
    DISCOUNT,
    World,
    draw,
    paired_up,
)

SHARE = 1


def in_pairs(fault, seed):
    rng = np.random.default_rng(seed)
    units = paired_up(draw(World(), rng), rng)
    truth = (units.treated - units.untreated).mean()
    outcomes = (fault(units) if fault else units)[["before", "during"]].to_numpy()
    row = paired(blank("spend", "discount"), outcomes, 0.05, seed)
    return outcome(gated(SUITE, [row], [balance("spend", outcomes, seed)]), truth)


def early(days, units):
    lift = (1 + np.where(units.automatic, *World().responses)) * (1 - DISCOUNT) - 1
    return units.assign(before=units.before * (1 + lift * days / DAYS * (units.arm == "discount")))


def larger_treated(units):
    units = units.sort_values(["pair_id", "before"], ascending=[True, False])
    return units.assign(during=units.treated.where(np.arange(len(units)) % 2 == 0, units.untreated))


def unpaired(sure, seed):
    """Automatic bidders are likelier to be treated, and the largest `sure` of all always are."""
    rng = np.random.default_rng(seed)
    units = draw(World(), rng)
    chance = np.where(units.before.rank(pct=True) > 1 - sure, 1, 0.3 + 0.4 * units.automatic)
    is_treated = rng.random(len(units)) < chance
    frame = units.assign(arm=is_treated, spend=units.treated.where(is_treated, units.untreated))
    covariates = ["before", "automatic", "tenure"]
    result = causal_forest(frame, treatment="arm", outcome="spend", covariates=covariates)
    return outcome(result, (units.treated - units.untreated).mean(), estimand="overall")


HEALTHY = {"None, in pairs": partial(in_pairs, None), "None, in a forest": partial(unpaired, 0)}
FAULTS = [
    Fault(
        "pre_period_balance",
        "The discount began 4 days before `start`",
        partial(in_pairs, partial(early, 4)),
    ),
    Fault("pre_period_balance", "It began 7 days before", partial(in_pairs, partial(early, 7))),
    Fault(
        "pre_period_balance",
        "The larger of each pair is treated",
        partial(in_pairs, larger_treated),
    ),
    Fault("overlap", "The largest tenth are always treated", partial(unpaired, 0.1)),
    Fault("overlap", "The largest quarter are", partial(unpaired, 0.25)),
]
