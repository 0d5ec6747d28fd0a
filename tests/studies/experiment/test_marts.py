"""The marts against the same definitions worked out in pandas."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers.marks import ENGINES_WITH_SPARK_SPARED
from helpers.rows import assert_same_estimates, pick
from measurement import readout
from measurement.studies.experiment import simulator

SCOPES = ["session", "onward", "unit"]
RATIOS = {name: form for name, form in simulator.METRICS.items() if "ratio" in form}
CUTOFF = pd.Timestamp("2026-03-19")


@pytest.fixture(scope="module")
def logs():
    rng = np.random.default_rng(3)
    found = simulator.logs(simulator.draw(simulator.World(), 1500, rng), date(2026, 3, 1), rng)
    found["users"]["plan"] = rng.choice(["free", "it's \\ paid", None], 1500)
    found["users"].loc[:99, "tenure"] = np.nan
    return found


def unit_frame(logs, scope):
    units = logs["assignments"].drop_duplicates().merge(logs["users"]).set_index("unit_id")
    units = units[units.assigned_at + pd.Timedelta(days=7) <= CUTOFF]
    events = logs["events"].drop_duplicates().join(units.assigned_at, on="unit_id", how="inner")
    during = events.occurred_at >= events.assigned_at
    shown = events[during & (events.event == "answer_shown")]
    inside = events.session_id.isin(shown.session_id)
    if scope == "onward":
        inside |= events.occurred_at >= events.unit_id.map(
            shown.groupby("unit_id").occurred_at.min()
        )
    if scope == "unit":
        inside = events.unit_id.isin(shown.unit_id)
    bought = events.event == "purchase"
    for name, values in {
        "revenue": events.value.fillna(0),
        "successes": bought,
        "sessions": events.event == "session",
    }.items():
        for prefix, rows in {"": during, "in_": during & inside, "pre_": ~during}.items():
            units[prefix + name] = (values * rows).groupby(events.unit_id).sum()
            units = units.fillna({prefix + name: 0})
    return units.assign(
        triggered=units.index.isin(shown.unit_id),
        pre_rate=(units.pre_successes / units.pre_sessions).fillna(0),
        pre_active=units.pre_sessions > 0,
        bought=units.successes > 0,
        pre_bought=units.pre_successes > 0,
    )


@pytest.mark.parametrize("engine", ENGINES_WITH_SPARK_SPARED)
def test_the_warehouse_and_a_dataframe_give_the_same_numbers(new_shop, logs, engine):
    shop = new_shop(engine)
    for name, rows in logs.items():
        shop.source(name, "units" if name == "users" else name, rows)
    shop.settings["metrics"] = simulator.METRICS | {
        "bought": {"event": "purchase", "aggregate": "any"}
    }
    common = {
        "start": "2026-03-01",
        "window_days": 7,
        "pre_days": 14,
        "covariates": ["tenure", "plan"],
    }
    for scope in SCOPES:
        shop.study(
            scope, ["revenue", *RATIOS], trigger={"event": "answer_shown", "scope": scope}, **common
        )
    shop.study("any", ["bought"], trigger={"event": "answer_shown"}, **common)
    assert shop.run("2026-03-18") == 0

    before = {
        "revenue": ["pre_revenue"],
        "success_rate": ["pre_rate", "pre_active"],
        "session_success": ["pre_successes", "pre_sessions"],
        "bought": ["pre_bought"],
    }
    published = shop.read("estimates")
    for study in [*SCOPES, "any"]:
        metrics = {"bought": "bought"} if study == "any" else {"revenue": "revenue", **RATIOS}
        parts = {name: f"in_{name}" for name in ("revenue", "successes", "sessions")}
        expected = readout(
            unit_frame(logs, study),
            arm="arm",
            control="old",
            metrics=metrics,
            covariates={name: [*before[name], "tenure", "plan"] for name in metrics},
            triggered="triggered",
            triggered_parts=None if study == "any" else parts,
            running=True,
        ).estimates.assign(study=study)
        assert expected.estimate.notna().all()
        assert_same_estimates(pick(published, study=study), expected, ["run_id", "as_of", "reason"])

    totals = shop.read("exclusions").groupby(["study", "source"]).n_rows.sum()
    assert all(rows == len(logs[source]) for (_, source), rows in totals.items())
    frame = unit_frame(logs, "unit")
    events = logs["events"].drop_duplicates().join(frame.assigned_at, on="unit_id", how="inner")
    used = (events.event != "answer_shown") | (events.occurred_at >= events.assigned_at)
    included = (
        pick(shop.read("exclusions"), study="session", reason="included").set_index("source").n_rows
    )
    assert included.to_dict() == {
        "assignments": len(frame),
        "events": used.sum(),
        "users": len(frame),
    }
