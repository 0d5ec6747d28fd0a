"""Bias and coverage of the incrementality methods, after the checks have had their say.

python benchmarks/calibration_incrementality.py [RUNS [SETTING...]]
"""

import sys

import numpy as np
from replication import against, replicate, summarise

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.stats.intervals import Looks
from measurement.studies.common.findings import Estimate
from measurement.studies.incrementality import methods
from measurement.studies.incrementality.model import Tests, randomisation_checks
from measurement.studies.incrementality.simulator import World, draw

SETTINGS = {
    "by bid": (World(), {}),
    "by unit": (World(by_unit=True), {}),
    "learned wins": (World(logs_win_probability=False), {}),
    "default kernels": (World(), {"kernel_hours": [2, 12, 48]}),
    "short kernel": (World(), {"kernel_hours": [2]}),
    "no effect": (World(effect=0), {}),
    "300 units": (World(units=300), {}),
    "repeats": (World(repeat_share=0.5), {}),
}


def run(setting, seed):
    import bids_by_hand

    world, changes = setting
    drawn = draw(world, np.random.default_rng(seed))
    model = bids_by_hand.fitted(world, drawn, **changes)
    tests = Tests(Looks.continual(0.05, 1, {1: 1}), is_final=True)
    found = [*randomisation_checks(model.design, model.moments, tests), *model.checks(tests)]
    like = Estimate(metric=model.metric, treatment="", estimand="", method="", status="blocked")
    rows = methods.rows(model.solution, 0, like, Looks(), model.products.clusters - 1)
    rows = gate(rows, judge_directly(share_budget("incrementality", found)))
    return [{"method": row.method, **against(drawn.per_impression, row)} for row in rows]


if __name__ == "__main__":
    chosen = {name: SETTINGS[name] for name in sys.argv[2:] or SETTINGS}
    summarise(replicate(run, chosen, int(*sys.argv[1:2] or [300])), ["setting", "method"])
