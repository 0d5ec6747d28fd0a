"""Coverage of quantiles, caps, segments, clusters and ramps, and the errors of decisions.

python benchmarks/calibration_features.py [RUNS [WORD]]    # WORD chooses among the settings
"""

import sys

from replication import replicate, summarise

# isort: split
from helpers.experiment_worlds import WORLDS, at_the_margin, many_comparisons

OTHERS = {
    "5 arms, 20 metrics, bonferroni": many_comparisons,
    "5 arms, 20 metrics, holm": lambda seed: many_comparisons(seed, "holm"),
    "margin and heterogeneity": at_the_margin,
}


def run(name, seed):
    if name in WORLDS:
        return WORLDS[name].trial(seed)
    return [{"rate": rate, "share": 1.0 * seen} for rate, seen in OTHERS[name](seed).items()]


def main(runs="4000", word=""):
    for names, keys in ((WORLDS, ["segment", "estimand", "method"]), (OTHERS, ["rate"])):
        if chosen := {name: name for name in names if word in name}:
            summarise(replicate(run, chosen, int(runs)), ["setting", *keys])


if __name__ == "__main__":
    main(*sys.argv[1:])
