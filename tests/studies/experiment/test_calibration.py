"""A quick share of benchmarks/calibration.py, whose full run the docs report."""

import runpy
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT
from helpers.marks import simulation, together

study = runpy.run_path(str(ROOT / "benchmarks" / "calibration.py"))
pytestmark = together("calibration")
WORLD, true_effects = study["MIDDLE"], cache(study["true_effects"])


@pytest.mark.parametrize("treated_share", [0.5, 0.1])
@simulation(300, quick=40)
def test_every_method_is_unbiased_and_covers(treated_share, runs):
    world, truth = (
        replace(WORLD, treated_share=treated_share),
        true_effects(WORLD, max(runs.count // 30, 3)),
    )
    rows = pd.DataFrame(
        [row for seed in runs.seeds for row in study["one_readout"](world, "session", seed)]
    )
    rows["true"] = truth[list(zip(rows.metric, rows.estimand, strict=True))].to_numpy()
    rows = rows.eval("covers = ci_lower <= true <= ci_upper").eval(
        "z = (estimate - true) / std_error"
    )
    methods = rows.groupby(["metric", "estimand", "method"])
    assert methods.ngroups == 21
    # Three and a half standard errors of the simulation itself.
    assert ((methods.covers.mean() - 0.95).abs() <= 0.045 * runs.noise).all()
    assert (methods.z.mean().abs() < 3.5 / np.sqrt(runs.count)).all()
    errors = rows[rows.estimand == "overall"].pivot(
        index=["run", "metric"], columns="method", values="std_error"
    )
    assert (errors.diluted_vr <= errors.unadjusted).all()
    assert (errors.diluted_vr <= errors.dilution).xs("success_rate", level="metric").all()
    # For the other metrics the formula can be nearly as good, and then one run's two estimated
    # errors can cross. What must hold is the order of the variances themselves.
    variances = methods.estimate.var().xs("overall", level="estimand").unstack()
    if runs.noise == 1:
        assert (variances.diluted_vr <= variances[["unadjusted", "dilution"]].min(axis=1)).all()


@simulation(100, quick=10)
def test_an_a_a_test_read_daily_is_seldom_significant_or_blocked(runs):
    lives = [study["one_life"](replace(WORLD, effect=0), seed) for seed in runs.seeds]
    assert sum("significant while running" in life for life in lives) <= 5 / runs.noise
    assert sum("any check fails" in life for life in lives) <= 2 / runs.noise


def test_a_leak_into_untriggered_sessions_is_caught():
    world = replace(WORLD, leak=0.15)
    for seed in range(10):
        verdicts = study["verdicts_of"](*study["looks"](world, seed), world)
        assert "untriggered_complement" in {e.diagnostic.check for e in verdicts if not e.passed}
