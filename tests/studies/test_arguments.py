"""The DataFrame functions give the same numbers whatever a column is called, or stored as."""

import numpy as np
import pandas as pd
import pytest

import measurement
from measurement.studies.common.columns import encode

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": rng.normal(size=400), "z": rng.normal(size=400)})
FRAME["group"] = np.arange(400) // 2
FRAME["w"], FRAME["shown"] = FRAME.group % 2 == 0, rng.random(400) < 0.5
FRAME["p"], FRAME["stage"] = rng.uniform(0.3, 0.7, 400), FRAME.group // 150
FRAME["y"], FRAME["dose"] = FRAME.x + FRAME.w + rng.normal(size=400), FRAME.z + FRAME.x
CAUSE = {"treatment": "w", "outcome": "y", "covariates": "x", "propensity": "p"}
CALLS = {
    "readout": {"arm": "w", "metrics": "y", "covariates": "x", "triggered": "shown"}
    | {"cluster": "group", "stage": "stage", "primary": "y"},
    "weighted_effect": CAUSE,
    "causal_forest": CAUSE | {"cluster": "group"},
    "instrumental_variables": {"outcome": "y", "endogenous": "dose", "instruments": "z"}
    | {"controls": "w", "cluster": "group"},
    "off_policy": {"reward": "shown", "logged_probability": "p", "target_probability": "p"},
}
MORE = {"readout": {"control": False}, "causal_forest": {"trees": 20}}


def numbers(function, frame, names=None):
    arguments = {key: (names or {}).get(name, name) for key, name in CALLS[function].items()}
    rows = getattr(measurement, function)(frame, **arguments, **MORE.get(function, {})).estimates
    assert rows.estimate.notna().any()
    return rows[["estimate", "std_error"]]


@pytest.mark.parametrize("function", CALLS)
def test_any_column_may_be_named_0(function):
    expected = numbers(function, FRAME)
    for name in set(CALLS[function].values()):
        found = numbers(function, FRAME.rename(columns={name: 0}), {name: 0})
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("storage", ["category", "boolean", "bool[pyarrow]", "Int8", object])
@pytest.mark.parametrize("function", CALLS)
def test_flags_may_be_stored_in_any_way(function, storage):
    found = numbers(function, FRAME.astype({"w": storage, "shown": storage}))
    pd.testing.assert_frame_equal(found, numbers(function, FRAME))


def test_a_column_s_name_never_displaces_a_flag():
    frame = pd.DataFrame({"a": ["x", "y"] * 5, "a=y": range(10)})
    assert [list(each[:2]) for each in encode(frame, list(frame)).values()] == [[0, 1], [0, 1]]
