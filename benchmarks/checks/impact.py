"""365 + 28 days, with ten wandering controls of which three matter, and noise of standard deviation
1. The headline is the average effect, which is 2 a day.
"""

from functools import partial

import numpy as np

from checks.table import Fault, outcome
from helpers import scenarios
from measurement import causal_impact

SHARE, BEFORE, EFFECT = 1, 365, 2
DAY = np.arange(-BEFORE, scenarios.AFTER)


def study(fault, seed):
    frame, start = scenarios.series(seed, before=BEFORE)
    frame["y"] += EFFECT * (DAY >= 0)
    if fault:
        frame = fault(frame, np.random.default_rng([seed, 1]))
    return outcome(causal_impact(frame, target="y", start=start), EFFECT, estimand="average")


def twin(frame, rng):
    return frame.assign(twin=frame.x0 + rng.normal(0, 0.01, len(DAY)) + 5 * (DAY >= 0))


def step(days, frame, _):
    return frame.assign(y=frame.y + 10 * (-days <= DAY))


def new_pull(change, frame, _):
    """With no step on the day that it changes."""
    pull = frame[["x0", "x1", "x2"]] @ [1, 0.5, -0.3]
    since = pull - pull.iloc[BEFORE // 2 - 7 : BEFORE // 2 + 7].mean()
    return frame.assign(y=frame.y + change * since * (DAY >= -BEFORE // 2))


def spill(size, frame, _):
    return frame.assign(x0=frame.x0 + size * (DAY >= 0))


def broken(fault, *sizes):
    return partial(study, partial(fault, *sizes))


HEALTHY = {"None": partial(study, None)}
FAULTS = [
    Fault("converged", "A copy of the main control parts from it by 5 at the start", broken(twin)),
    Fault("backtest", "The target stepped up by 10, two weeks before the start", broken(step, 14)),
    Fault(
        "stable_relation", "The controls' pull grows by half in mid-history", broken(new_pull, 0.5)
    ),
    Fault("stable_relation", "It doubles", broken(new_pull, 1)),
    Fault(
        "controls_unaffected", "The main control gains as much as the target", broken(spill, EFFECT)
    ),
    Fault("controls_unaffected", "It gains three times as much", broken(spill, 3 * EFFECT)),
]
