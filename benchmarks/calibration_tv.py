"""Bias and coverage of the TV methods, after the checks have had their say.

python benchmarks/calibration_tv.py [RUNS]
"""

import sys

import numpy as np
from replication import against, replicate, summarise

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.stats.intervals import Looks
from measurement.studies.tv.comparison import compare
from measurement.studies.tv.simulator import World, draw

SETTINGS = {
    "60 spots": World(spots=60),
    "150 spots": World(),
    "400 spots": World(spots=400),
    "1,000 spots": World(spots=1000),
    "no effect": World(effect=0),
    "hidden targeting": World(hidden_targeting=0.5),
}


def run(world, seed):
    import tv_by_hand

    drawn = draw(world, np.random.default_rng(seed))
    found = compare(tv_by_hand.households(drawn).sample(), "tv", Looks())
    rows = gate(found.estimates, judge_directly(share_budget("tv", found.diagnostics)))
    exposed = drawn.impressions > 0
    truth = drawn.effects[exposed].mean()
    return [{"method": row.method, "reach": exposed.mean(), **against(truth, row)} for row in rows]


if __name__ == "__main__":
    summarise(replicate(run, SETTINGS, int(*sys.argv[1:] or [500])), ["setting", "method"])
