"""`instrumental_variables` against linearmodels: 10 endogenous regressors, 12 instruments,
5 controls, and errors clustered on a tenth as many units as rows."""

import pandas as pd

PEER = ["linearmodels"]
SIZES = (10_000, 100_000, 1_000_000)
X, Z, W = ([f"{letter}{n}" for n in range(k)] for letter, k in (("x", 10), ("z", 12), ("w", 5)))


def draw(count, rng):
    columns = {name: rng.normal(size=count) for name in Z + W}
    unit = rng.integers(0, count // 10, count)
    hidden = rng.normal(size=count // 10)[unit]
    for number, name in enumerate(X):
        moved = columns[Z[number]] + 0.3 * columns[Z[number + 2]]
        columns[name] = moved + 0.2 * columns["w0"] + hidden + rng.normal(size=count)
    y = sum(columns[name] for name in X + W) + hidden + rng.normal(size=count)
    return pd.DataFrame(columns | {"y": y, "unit": unit}, copy=False)


def ours(frame):
    from measurement import instrumental_variables as fit

    options = {"outcome": "y", "endogenous": X, "instruments": Z, "controls": W, "cluster": "unit"}
    yield "instrumental_variables", lambda: fit(frame, **options).estimates.estimate[1]


def theirs(frame):
    from linearmodels import IV2SLS

    def analyse():
        model = IV2SLS(frame.y, frame[W].assign(one=1.0), frame[X], frame[Z])
        return model.fit(cov_type="clustered", clusters=frame.unit).params["x0"]

    yield "linearmodels", analyse
