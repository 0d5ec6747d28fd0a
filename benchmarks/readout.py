"""`readout` against tea-tasting: CUPED on 10 metrics, each with its own covariate.

python benchmarks/readout.py [UNITS]

The peer is installed by uv in an environment of its own, and needs Python 3.12 or later.
If uv does not find one, set PEER_PYTHON to its path.
"""

import os
import subprocess
import sys
import time

import numpy as np
import pandas as pd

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


def report(name, arm_type, analyse):
    times = []
    for _ in range(6):
        started = time.perf_counter(), time.process_time()
        effect = analyse()
        times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = np.median(times[1:], axis=0)
    print(
        f"{name:24} {arm_type:8} arms  {wall:.3f} s  {cpu:.3f} CPU s  "
        f"first {times[0][0]:.2f} s  effect {effect:.6f}"
    )


def ours(frame, arm_type):
    from measurement import readout

    options = {
        "control": frame.arm.min(),
        "covariates": {name: [f"pre_{name}"] for name in METRICS},
    }
    report(
        "readout",
        arm_type,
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
            f"tea-tasting, {name}",
            arm_type,
            lambda data=data: experiment.analyze(data)["y0"].effect_size,
        )


def main(count="10000000", side=None):
    if side:
        for arm_type in ("integer", "text"):
            {"ours": ours, "theirs": theirs}[side](units(int(count), arm_type), arm_type)
        return
    from timing import ENVIRONMENT

    peer = [os.environ.get("UV", "uv"), "run", "--quiet", "--no-project", "--isolated"]
    peer += ["--no-python-downloads", "--python", os.environ.get("PEER_PYTHON", ">=3.12")]
    peer += [word for package in PEER for word in ("--with", package)]
    for python, side in (([sys.executable], "ours"), ([*peer, "python"], "theirs")):
        subprocess.run([*python, __file__, count, side], env=ENVIRONMENT, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
