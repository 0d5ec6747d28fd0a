"""Bias and coverage of a KPI's parts, for planted changes, and how often a watch alerts.

python benchmarks/calibration_kpi_change.py [RUNS]
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
from replication import against, replicate, summarise

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.studies.kpi_change import outputs
from measurement.studies.kpi_change.simulator import World, draw, truth

NOTHING = World(rows_per_day=1000, supply=0, lift=0)
SETTINGS = {
    "nothing": NOTHING,
    "supply": replace(NOTHING, supply=1),
    "demand": replace(NOTHING, demand=0.5),
    "system": replace(NOTHING, rollout=0.5),
    "all together": replace(NOTHING, supply=1, demand=0.5, rollout=0.5, lift=0.03),
    "Simpson's paradox": replace(NOTHING, supply=1, lift=0.05),
    "new segment": replace(NOTHING, supply=1, new_country=0.1),
    "full rollout": replace(NOTHING, rollout=1),
    "autocorrelated days": replace(NOTHING, supply=1, autocorrelation=0.5),
}
true_parts = cache(truth)


def run(world, seed):
    import traffic_by_hand

    rows = draw(world, np.random.default_rng(seed))
    found = traffic_by_hand.explained(rows, demand="bid_level", system="ranker")
    checks = share_budget("kpi_change", [*found.overlap_checks(), *found.backtest()])
    return [
        {"estimand": row.estimand, "warned": float("backtest" in " ".join(row.reasons))}
        | against(true_parts(world)[row.estimand], row)
        for row in gate(outputs.estimates(found), judge_directly(checks))
    ]


def watch(world, seed):
    import traffic_by_hand

    rows = draw(replace(world, reference_days=56), np.random.default_rng(seed))
    found = traffic_by_hand.explained(rows, traffic_by_hand.START, rolling={})
    return [{"alerts": float(not judge_directly(outputs.watch(found))[0].passed)}]


if __name__ == "__main__":
    runs = int(*sys.argv[1:] or [200])
    summarise(replicate(run, SETTINGS, runs), ["setting", "estimand"])
    summarise(
        replicate(watch, {name: SETTINGS[name] for name in ("nothing", "supply")}, runs), "setting"
    )
