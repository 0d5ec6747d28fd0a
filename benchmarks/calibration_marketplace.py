"""Coverage of an auction's values and its recommendation, and of experiments on advertisers.

python benchmarks/calibration_marketplace.py [RUNS [auctions|advertisers]]
"""

import sys

import numpy as np
from replication import replicate, summarise

# isort: split
from helpers import advertisers_by_hand
from helpers.auctions_by_hand import START, truth, tune
from measurement.studies.advertiser_experiment.simulator import DISCOUNT, World
from measurement.studies.auction_tuning import simulator

ADVERTISERS = {
    "1,000 pairs": World(),
    "50 pairs, more skewed": World(100, skew=2),
    "all gain alike": World(responses=(0.2, 0.2)),
    "no effect": World(responses=(DISCOUNT / (1 - DISCOUNT),) * 2),
}


def auctions(count, seed):
    result, true = tune(simulator.log(count, START, np.random.default_rng(seed))), truth(2_000_000)
    found = [
        {
            "estimand": "any check fails",
            "method": "",
            "share": (result.checks.status != "passed").any(),
        }
    ]
    for optimum in result.details.get("auction_optimum", true[:0]).itertuples():
        chosen = true.loc[f"user={optimum.lambda_user:g}, advertiser={optimum.lambda_advertiser:g}"]
        meets = (true.iloc[:, 1:] >= true.loc["logged"].iloc[1:] * [1, 0.95]).all(axis=1)
        shares = {
            "floors truly met": meets[chosen.name],
            "share of the best revenue": chosen.revenue / true.revenue[meets].max(),
            "within 2% of the best": chosen.revenue >= 0.98 * true.revenue[meets].max(),
        }
        found += [{"estimand": name, "method": "", "share": each} for name, each in shares.items()]
        true = true.T.assign(recommended=chosen).T
    rows = result.estimates.dropna(subset="ci_lower")
    for row in rows[(rows.treatment != "recommended") | rows.is_headline].itertuples():
        value = true[row.metric][row.treatment] - true[row.metric]["logged"] * (
            row.estimand == "gain"
        )
        name = row.estimand + ", recommended" * (row.treatment == "recommended")
        error = (row.estimate - value) / true[row.metric]["logged"]
        covered = 1.0 * (row.ci_lower <= value <= row.ci_upper)
        found.append({"estimand": name, "method": row.method, "covered": covered, "error": error})
    return [row | {"share": float(row.get("share", "nan"))} for row in found]


def advertisers(world, seed):
    return advertisers_by_hand.trial(world, seed)


def main(runs="300", part=None):
    if part != "advertisers":
        sizes = {"40,000 auctions": 40_000}
        summarise(replicate(auctions, sizes, int(runs)), ["setting", "estimand", "method"])
    if part != "auctions":
        summarise(replicate(advertisers, ADVERTISERS, 2 * int(runs)), ["setting", "name"])


if __name__ == "__main__":
    main(*sys.argv[1:])
