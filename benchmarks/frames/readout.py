"""`readout` against tea-tasting: CUPED on 10 metrics, each with its own covariate.

The peer's Arrow backend is left out, as by far its slowest.
"""

import pandas as pd

# Ibis writes SQL that DuckDB rejects with a later sqlglot.
PEER = ["tea-tasting", "polars", "pandas", "pyarrow", "ibis-framework[duckdb]", "sqlglot<29"]
SIZES = (10_000, 1_000_000, 10_000_000)
METRICS = [f"y{number}" for number in range(10)]


def draw(count, rng):
    treated = rng.integers(0, 2, count)
    columns = {"arm": pd.Series(["a", "b"]).take(treated).array}
    for name in METRICS:
        columns[f"pre_{name}"] = rng.gamma(2, size=count)
        columns[name] = columns[f"pre_{name}"] + rng.normal(0.01 * treated, 1)
    return pd.DataFrame(columns, copy=False)


def ours(frame):
    from measurement import readout

    options = {"control": "a", "covariates": {name: [f"pre_{name}"] for name in METRICS}}
    yield (
        "readout",
        lambda: readout(frame, arm="arm", metrics=METRICS, **options).estimates.estimate[1],
    )


def theirs(frame):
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
    }
    for name, convert in backends.items():
        data = convert()
        yield f"tea-tasting, {name}", lambda data=data: experiment.analyze(data)["y0"].effect_size
