"""`readout` against tea-tasting: CUPED on 10 metrics, each with its own covariate.

python benchmarks/readout.py [UNITS]
"""

import sys

import numpy as np
import pandas as pd
from peers import report, side_by_side

METRICS = [f"y{number}" for number in range(10)]
# Ibis writes SQL that DuckDB rejects with a later sqlglot.
PEER = ["tea-tasting", "polars", "pandas", "pyarrow", "ibis-framework[duckdb]", "sqlglot<29"]


def units(count, arm_type):
    rng = np.random.default_rng(0)
    treated = rng.integers(0, 2, count)
    columns = {
        "arm": treated if arm_type == "integer" else pd.Series(["a", "b"]).take(treated).array
    }
    for name in METRICS:
        columns[f"pre_{name}"] = rng.gamma(2, size=count)
        columns[name] = columns[f"pre_{name}"] + rng.normal(0.01 * treated, 1)
    return pd.DataFrame(columns)


def ours(frame, arm_type):
    from measurement import readout

    options = {
        "control": frame.arm.min(),
        "covariates": {name: [f"pre_{name}"] for name in METRICS},
    }
    report(
        f"readout, {arm_type} arms",
        lambda: readout(frame, arm="arm", metrics=METRICS, **options).estimates.estimate[1],
    )


def theirs(frame, arm_type):
    import ibis
    import polars
    import pyarrow
    import tea_tasting

    experiment = tea_tasting.Experiment(
        {name: tea_tasting.Mean(name, f"pre_{name}") for name in METRICS}, "arm"
    )
    backends = {
        "polars": lambda: polars.from_pandas(frame),
        "polars lazy": lambda: polars.from_pandas(frame).lazy(),
        "DuckDB": lambda: ibis.duckdb.connect().create_table("units", pyarrow.table(frame)),
        "Arrow": lambda: pyarrow.table(frame),
    }
    for name, convert in backends.items():
        data = convert()
        report(
            f"tea-tasting, {name}, {arm_type} arms",
            lambda data=data: experiment.analyze(data)["y0"].effect_size,
        )


def main(count="10000000", side=None):
    if side:
        for arm_type in ("integer", "text"):
            {"ours": ours, "theirs": theirs}[side](units(int(count), arm_type), arm_type)
        return
    side_by_side(__file__, [count], PEER)


if __name__ == "__main__":
    main(*sys.argv[1:])
