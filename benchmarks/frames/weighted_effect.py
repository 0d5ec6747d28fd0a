"""`weighted_effect` against DoubleML: the effect on the treated, with its interval."""

import pandas as pd

PEER = ["doubleml"]
SIZES = (10_000, 100_000, 1_000_000)
NAMES = [f"x{number}" for number in range(20)]


def draw(count, rng):
    frame = pd.DataFrame({name: rng.gamma(4, 0.5, count) - 2 for name in NAMES})
    index = frame[NAMES] @ rng.normal(0, 0.2, len(NAMES))
    frame["treated"] = (rng.logistic(size=count) < index - 0.7).astype(int)
    return frame.assign(y=2 * index + frame.treated + rng.normal(size=count))


def ours(frame):
    from measurement import weighted_effect

    def analyse():
        result = weighted_effect(frame, treatment="treated", outcome="y", covariates=NAMES)
        return result.summary().estimate[0]

    yield "weighted_effect", analyse


def theirs(frame):
    import doubleml
    from sklearn.linear_model import LinearRegression, LogisticRegression

    data = doubleml.DoubleMLData(frame, "y", "treated", NAMES)
    for folds in (2, 5):

        def analyse(folds=folds):
            learners = LinearRegression(), LogisticRegression()
            model = doubleml.DoubleMLIRM(data, *learners, score="ATTE", n_folds=folds).fit()
            return model.confint().to_numpy().mean()

        yield f"DoubleML, {folds} folds", analyse
