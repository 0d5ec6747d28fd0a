"""`causal_impact` against bsts-causalimpact with its horseshoe prior and 1,000 draws: 365 + 28
days, 10 controls and a weekly season. It also gives each side's Monte Carlo error, and the width of
its intervals in the scenario where both are calibrated.

python benchmarks/impact.py
"""

import sys

import numpy as np
import replication  # noqa: F401  # Puts the scenarios on the path.
from peers import report, side_by_side

# isort: split
import scenarios


def ours(frame, start, shuffle=None):
    from measurement import causal_impact

    # Its seed is fixed, but other names put the controls in another order.
    names = np.random.default_rng(shuffle).permutation(frame.columns[1:])
    frame = frame if shuffle is None else frame.set_axis(["y", *names], axis=1)
    row = causal_impact(frame, target="y", start=start, placebos=0).estimates.iloc[0]
    return row.estimate, row.ci_lower, row.ci_upper


def theirs(frame, start, shuffle=None):
    from causal_impact import CausalImpact

    before = frame.index[frame.index < start]
    options = {"prior_type": "horseshoe", "nseasons": 7, "niter": 1000, "seed": shuffle or 0}
    periods = [before[0], before[-1]], [start, frame.index[-1]]
    found = CausalImpact(frame, *periods, model_args=options).summary_stats
    return found["point_effect_mean"], found["ci_lower"], found["ci_upper"]


def main(side=None):
    if not side:
        return side_by_side(__file__, [], ["bsts-causalimpact"])
    analyse, data = {"ours": ours, "theirs": theirs}[side], scenarios.series(0)
    report(side, lambda: analyse(*data)[0], 20)
    repeats = np.array([analyse(*data, shuffle) for shuffle in range(30)])
    print("  Monte Carlo error of the effect and its ends:", repeats.std(0).round(4))
    for before in (365, 112):
        fits = np.array([analyse(*scenarios.series(n, before=before)) for n in range(100)])
        print(f"  mean width after {before} days: {np.nanmean(fits[:, 2] - fits[:, 1]):.3f}")
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
