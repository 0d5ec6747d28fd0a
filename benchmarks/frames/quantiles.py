"""A 90th percentile and its interval, against tea-tasting's bootstrap of 1,000 draws."""

import pandas as pd

PEER = ["tea-tasting", "polars", "pandas", "pyarrow"]
SIZES = (10_000, 100_000, 1_000_000)


def draw(count, rng):
    arm = rng.integers(0, 2, count)
    return pd.DataFrame({"arm": arm, "y": rng.lognormal(0, 1.4, count) * (1 + 0.02 * arm)})


def ours(frame):
    from measurement import readout

    def analyse():
        found = readout(
            frame, arm="arm", control=0, metrics={"y": {"column": "y", "quantile": 0.9}}
        )
        return found.estimates.loc[0, ["estimate", "ci_lower", "ci_upper"]].to_numpy(float)

    yield "readout", analyse


def theirs(frame):
    import polars
    import tea_tasting

    data = polars.from_pandas(frame)
    test = tea_tasting.Experiment({"y": tea_tasting.Quantile("y", 0.9, n_resamples=1000)}, "arm")

    def analyse():
        found = test.analyze(data)["y"]
        return found.effect_size, found.effect_size_ci_lower, found.effect_size_ci_upper

    yield "tea-tasting", analyse
