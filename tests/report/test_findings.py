"""Each study's one sentence agrees with its numbers and its decision."""

import re

import numpy as np
import pandas as pd
import pytest

from helpers.marks import together
from helpers.rows import one
from measurement.report.site import pages
from measurement.warehouse import open_warehouse

pytestmark = together("findings")
# By arm, the exact effect on each metric. Its mean is 10, and its error 0.045.
EFFECTS = {
    "arms": {"small": {"revenue": 0.4}, "large": {"revenue": 1.4}, "bad": {"revenue": -1.6}},
    "harmed": {"new": {"revenue": 0.8, "wait": 0.5}},
    "withheld": {"new": {"revenue": 0.8, "wait": 0.8}},
    "borderline": {"b": {"revenue": 0.095}, "c": {}},
}


@pytest.fixture(scope="module")
def shop(new_shop):
    shop, noise = new_shop(), np.random.default_rng(0).normal(size=1000)
    noise = 10 + (noise - noise.mean()) / noise.std()
    units = pd.concat(
        pd.DataFrame({name: noise + effects.get(name, 0) for name in ("revenue", "wait")}).assign(
            experiment_id=study, arm=arm
        )
        for study, arms in EFFECTS.items()
        for arm, effects in ({"old": {}} | arms).items()
    ).reset_index(drop=True)
    units.loc[(units.experiment_id == "withheld") & (units.index % 4 == 0), "revenue"] = None
    shop.source("log", "assignments", units.reset_index(names="unit_id"))
    shop.settings["sources"]["units"] = {"role": "units", "file": "log.csv"}
    shop.settings["metrics"] = {
        "revenue": {"column": "revenue"},
        "wait": {"column": "wait", "good": "down"},
    }
    for study in EFFECTS:
        guarded = {"guardrails": "wait"} if study == "harmed" else {}
        shop.study(study, ["revenue", "wait"], primary="revenue", **guarded)
    shop.printed = shop.command("run").stdout
    with open_warehouse(shop.project) as warehouse:
        shop.findings = {page.name: page.finding for page in pages(warehouse)}
    return shop


def test_every_arm_has_its_own_effect_and_decision(shop):
    found = re.findall(
        r"“(\w+)” changed revenue by (\S+) .*?decision is to (\w+)", shop.findings["arms"]
    )
    assert found == [
        ("bad", "-16.0%", "stop"),
        ("large", "+14.0%", "ship"),
        ("small", "+4.0%", "ship"),
    ]


def test_the_harm_is_given_as_the_reason(shop):
    assert "+8.0%" in shop.findings["harmed"]
    assert "to stop. It does harm: wait rose by 5.0%" in shop.findings["harmed"]


def test_no_other_metric_stands_in_for_a_withheld_primary(shop):
    assert "withholds revenue, so there is no decision" in shop.findings["withheld"]
    assert "wait" not in shop.findings["withheld"]


def test_the_words_and_the_interval_use_the_same_correction(shop):
    row = one(shop.read("estimates"), study="borderline", metric="revenue", treatment="b")
    assert row.adjusted_ci_lower < 0 < row.ci_lower
    words, numbers = shop.findings["borderline"].split(";")[0].split(":")
    assert words == "The arm “b” has no clear effect on revenue"
    assert numbers.endswith("(-0.1% to +2.0%)")
    assert f"{row.adjusted_ci_lower:.3g} to" in shop.printed
    assert f"{row.ci_lower:.3g} to" not in shop.printed
