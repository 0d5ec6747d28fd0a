"""`causal_forest` against econml's honest forest, with 500 trees and 20 covariates.

python benchmarks/forest.py [ROWS]

The errors are of the effects on the rows themselves, each from the trees that left it out.
"""

import sys
import time

import numpy as np
import pandas as pd
from peers import side_by_side


def designs(rows):
    """Wager and Athey's smooth effect; and a step, under a baseline that varies."""
    rng = np.random.default_rng(0)
    x, treated, noise = rng.random((rows, 20)), rng.integers(0, 2, rows), rng.normal(size=rows)
    smooth = (1 + 1 / (1 + np.exp(-20 * (x[:, :2] - 1 / 3)))).prod(1)
    yield "smooth", x, treated, (treated - 0.5) * smooth + noise, smooth
    step = 0.5 * (x[:, 0] > 0.5) + 0.5 * x[:, 1]
    yield "step", x, treated, 2 * np.sin(3 * x[:, 2]) + 2 * x[:, 3] + treated * step + noise, step


def ours(x, treated, y):
    from measurement import causal_forest

    frame = pd.DataFrame(x).add_prefix("x")
    own = frame.assign(treated=treated, y=y)
    return causal_forest(own, treatment="treated", outcome="y", covariates=list(frame)).unit_effects


def theirs(x, treated, y):
    from econml.grf import CausalForest

    return CausalForest(500, random_state=0).fit(x, treated, y).oob_predict(x)[:, 0]


def main(rows="20000", side=None):
    if not side:
        return side_by_side(__file__, [rows], ["econml"])
    fit = {"ours": ours, "theirs": theirs}[side]
    for name, x, treated, y, truth in designs(int(rows)):
        fit(x[:500], treated[:500], y[:500])
        started = time.perf_counter(), time.process_time()
        error = np.sqrt(np.mean((fit(x, treated, y) - truth) ** 2))
        wall, cpu = time.perf_counter() - started[0], time.process_time() - started[1]
        print(f"{side:7} {name:7} {wall:.2f} s  {cpu:.2f} CPU s  RMSE {error:.4f}", flush=True)
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
