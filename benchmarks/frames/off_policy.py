"""`off_policy` against Vowpal Wabbit's estimators: ips with its interval, and snips."""

import pandas as pd

PEER = ["vw-estimators", "pandas"]
SIZES = (10_000, 1_000_000, 10_000_000)


def draw(count, rng):
    logged = rng.uniform(0.05, 0.5, count)
    target = logged * rng.gamma(16, 1 / 16, count)
    clicked = 1.0 * (rng.random(count) < 0.1 * target / logged)
    return pd.DataFrame({"logged": logged, "target": target.clip(max=1), "clicked": clicked})


def ours(frame):
    from measurement import off_policy

    columns = {"reward": "clicked", "logged_probability": "logged", "target_probability": "target"}

    def analyse():
        rows = off_policy(frame, **columns).estimates.set_index("method")
        return rows.estimate["snips"], rows.ci_lower["ips"], rows.ci_upper["ips"]

    yield "off_policy", analyse


def theirs(frame):
    from estimators.bandits import gaussian, snips

    rows = frame[["logged", "clicked", "target"]].to_numpy().T.tolist()

    def analyse():
        estimator, interval = snips.Estimator(), gaussian.Interval()
        for row in zip(*rows, strict=True):
            estimator.add_example(*row)
            interval.add_example(*row)
        return estimator.get(), *interval.get()

    yield "vw-estimators", analyse
