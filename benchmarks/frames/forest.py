"""`causal_forest` against econml's honest forest, with 500 trees and 20 covariates.

The answer is the root mean squared error of the effects on the rows themselves, each from the trees
that left it out: on Wager and Athey's smooth effect, and on a step under a baseline that varies.
"""

import numpy as np
import pandas as pd

PEER = ["econml"]
SIZES = (500, 2000, 20_000)


def draw(rows, rng):
    x, treated, noise = rng.random((rows, 20)), rng.integers(0, 2, rows), rng.normal(size=rows)
    smooth = (1 + 1 / (1 + np.exp(-20 * (x[:, :2] - 1 / 3)))).prod(1)
    step = 0.5 * (x[:, 0] > 0.5) + 0.5 * x[:, 1]
    baseline = 2 * np.sin(3 * x[:, 2]) + 2 * x[:, 3]
    designs = {
        "smooth": ((treated - 0.5) * smooth + noise, smooth),
        "step": (baseline + treated * step + noise, step),
    }
    return x, treated, designs


def errors(name, fit, data):
    x, treated, designs = data
    for design, (y, truth) in designs.items():

        def analyse(y=y, truth=truth):
            return np.sqrt(np.mean((fit(x, treated, y) - truth) ** 2))

        yield f"{name}, {design}", analyse


def ours(data):
    from measurement import causal_forest

    def fit(x, treated, y):
        frame = pd.DataFrame(x).add_prefix("x")
        own = frame.assign(treated=treated, y=y)
        return causal_forest(
            own, treatment="treated", outcome="y", covariates=list(frame)
        ).unit_effects

    return errors("causal_forest", fit, data)


def theirs(data):
    from econml.grf import CausalForest

    def fit(x, treated, y):
        return CausalForest(500).fit(x, treated, y).oob_predict(x)[:, 0]

    return errors("econml", fit, data)
