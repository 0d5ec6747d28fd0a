"""`causal_impact` with no backtests, against bsts-causalimpact with its horseshoe prior and 1,000
draws. The sizes are the days before the start; there are 28 after, 10 controls and a weekly season.
"""

import replication  # noqa: F401  # Puts the scenarios on the path.

# isort: split
from helpers import scenarios

PEER = ["bsts-causalimpact"]
SIZES = (112, 365, 3650)


def draw(days, rng):
    return scenarios.series(rng, before=days)


def ours(data):
    from measurement import causal_impact

    frame, start = data

    def analyse():
        row = causal_impact(frame, target="y", start=start, placebos=0).estimates.iloc[0]
        return row.estimate, row.ci_lower, row.ci_upper

    yield "causal_impact", analyse


def theirs(data):
    from causal_impact import CausalImpact

    frame, start = data
    before = frame.index[frame.index < start]
    options = {"prior_type": "horseshoe", "nseasons": 7, "niter": 1000}
    periods = [before[0], before[-1]], [start, frame.index[-1]]

    def analyse():
        found = CausalImpact(frame, *periods, model_args=options).summary_stats
        return found["point_effect_mean"], found["ci_lower"], found["ci_upper"]

    yield "bsts-causalimpact", analyse
