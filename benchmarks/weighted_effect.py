"""`weighted_effect` against DoubleML: the effect on the treated, with its interval.

python benchmarks/weighted_effect.py [ROWS]
"""

import sys

import numpy as np
import pandas as pd
from peers import report, side_by_side

NAMES = [f"x{number}" for number in range(20)]


def units(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.gamma(4, 0.5, count) - 2 for name in NAMES})
    index = frame[NAMES] @ rng.normal(0, 0.2, len(NAMES))
    frame["treated"] = (rng.logistic(size=count) < index - 0.7).astype(int)
    return frame.assign(y=2 * index + frame.treated + rng.normal(size=count))


def ours(frame):
    from measurement import weighted_effect

    def analyse():
        result = weighted_effect(frame, treatment="treated", outcome="y", covariates=NAMES)
        return result.summary().estimate[0]

    report("weighted_effect", analyse)


def theirs(frame):
    import doubleml
    from sklearn.linear_model import LinearRegression, LogisticRegression

    data = doubleml.DoubleMLData(frame, "y", "treated", NAMES)
    for folds in (5, 2):

        def analyse(folds=folds):
            learners = LinearRegression(), LogisticRegression()
            model = doubleml.DoubleMLIRM(data, *learners, score="ATTE", n_folds=folds).fit()
            return model.confint().to_numpy().mean()

        report(f"DoubleML, {folds} folds", analyse, 2)


def main(count="1000000", side=None):
    if side:
        {"ours": ours, "theirs": theirs}[side](units(int(count)))
    else:
        side_by_side(__file__, [count], ["doubleml"])


if __name__ == "__main__":
    main(*sys.argv[1:])
