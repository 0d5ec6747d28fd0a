"""Finds and compares rows of the results."""

import pandas as pd

KEY = ["study", "metric", "treatment", "segment", "estimand", "method"]


def pick(table, **values):
    for name, value in values.items():
        table = table[table[name] == value]
    return table


def one(table, **values):
    if "estimand" in table:
        values = {"estimand": "overall"} | values
    (row,) = pick(table, **values).itertuples()
    return row


def assert_same_estimates(first, second, ignoring=("run_id",)):
    first, second = (
        table.drop(columns=list(ignoring)).sort_values(KEY).reset_index(drop=True)
        for table in (first, second)
    )
    assert len(first)
    pd.testing.assert_frame_equal(first, second, rtol=1e-9, atol=1e-13, check_dtype=False)
