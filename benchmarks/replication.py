"""Repeats a simulation on every core."""

import os
import sys
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

# For the tests' own working of the marts, which spares each run the warehouse's start-up.
sys.path.append(str(Path(__file__).parent.parent / "tests"))


def replicate(run, settings, runs, first_seed=10_000):
    """`run(setting, seed)` gives a list of dicts. They become rows, with the setting's name."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    jobs = [(name, first_seed + number) for name in settings for number in range(runs)]
    with get_context("spawn").Pool() as pool:
        found = pool.starmap(run, [(settings[name], seed) for name, seed in jobs], chunksize=5)
    return pd.DataFrame(
        {"setting": name, **row}
        for (name, _), rows in zip(jobs, found, strict=True)
        for row in rows
    )


def against(truth, row):
    """An estimate's error and coverage, or gaps if it was withheld."""
    own = row.numbers
    if own.estimate is None:
        return {"withheld": 1}
    found = {"withheld": 0, "truth": truth, "error": own.estimate - truth}
    if own.ci_lower is None:
        return found
    covered = own.ci_lower <= truth <= own.ci_upper
    return found | {"width": own.ci_upper - own.ci_lower, "covered": float(covered)}


def summarise(rows, keys):
    groups = rows.groupby(keys, sort=False)
    table = groups.mean(numeric_only=True)
    if "error" in rows:
        table["rmse"] = groups["error"].apply(lambda errors: (errors**2).mean() ** 0.5)
        table["error_of_bias"] = groups["error"].sem()
    print(table.to_string(float_format="{:.4g}".format), flush=True)
