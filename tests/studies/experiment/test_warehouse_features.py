"""Every kind of metric and design in the warehouse, against the same worked out in pandas."""

from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest

from helpers.marks import GROUPED_ENGINES, on_spark
from helpers.rows import assert_same_estimates, one, pick
from measurement import readout
from measurement.studies.experiment import simulator

PURCHASE = {"event": "purchase"}
REVENUE = PURCHASE | {"aggregate": "sum"}
ODD = "it's \\ {{ odd }}"
METRICS = {
    "revenue": REVENUE,
    "orders": PURCHASE | {"aggregate": "count"},
    "retained": {"event": "session", "aggregate": "any", "from_day": 3, "to_day": 5},
    "products": PURCHASE | {"aggregate": "distinct", "of": "product"},
    "days": {"event": "session", "aggregate": "distinct", "of": "day"},
    "large": REVENUE
    | {"where": {"product": [ODD, "07"], "value": {"at_least": 10}, "rating": {"below": 4}}},
    "not_gifts": REVENUE | {"where": {"gift": {"none_of": "true"}}, "good": "down"},
    "capped": REVENUE | {"winsorise": 0.9},
    "order_value": {"ratio": ["revenue", "orders"], "winsorise": 0.9},
    "median": REVENUE | {"quantile": 0.5},
    "basket": PURCHASE | {"aggregate": "quantile", "quantile": 0.8},
}
SUMS = ["revenue", "retained", "products", "days", "large", "not_gifts"]
RAMP = date(2026, 3, 6)
USERS = 3000


@cache
def logs():
    rng = np.random.default_rng(5)
    world = simulator.World(treated_share=0.5)
    found = simulator.logs(simulator.draw(world, USERS, rng), date(2026, 3, 1), rng)
    log, events, users = (found[name].drop_duplicates() for name in found)
    events = events.assign(
        product=rng.choice([ODD, "07", "7", "12345678901234567", "12345678901234568"], len(events)),
        gift=rng.choice(["TRUE", "False", None], len(events)),
        rating=rng.integers(1, 6, len(events)),
    )
    accounts = rng.integers(0, 300, USERS)
    users = users.assign(plan=rng.choice(["free", ODD, None], USERS), account=accounts)
    users["account"] = users.account.map("{:04}".format)
    early = log.assigned_at < pd.Timestamp(RAMP)
    by_account = log.assign(arm=np.where(rng.random(300)[accounts] < 0.5, "new", "old"))
    ramped = log.assign(arm=np.where(rng.random(USERS) < np.where(early, 0.2, 0.5), "new", "old"))
    studies = {"plain": log, "clustered": by_account, "ramped": ramped}
    return pd.concat([each.assign(experiment_id=n) for n, each in studies.items()]), events, users


def by_hand(study):
    """The units, and their events with `inside` for those in a triggered session."""
    log, events, users = logs()
    units = log[log.experiment_id == study].merge(users).set_index("unit_id")
    events = events.join(units.assigned_at, on="unit_id")
    events["age"] = (events.occurred_at - events.assigned_at) // pd.Timedelta(days=1)
    shown = events[(events.age >= 0) & (events.event == "answer_shown")]
    events["inside"] = events.session_id.isin(shown.session_id)
    events["day"] = events.occurred_at.dt.date
    bought, visits = (events[events.event == name] for name in ("purchase", "session"))
    large = bought["product"].isin([ODD, "07"]) & (bought.value >= 10) & (bought.rating < 4)
    forms = {
        "revenue": (bought, "value", "sum"),
        "orders": (bought, "value", "count"),
        "retained": (visits[(visits.age < 0) | visits.age.isin([3, 4])], "event", "nunique"),
        "products": (bought, "product", "nunique"),
        "days": (visits, "day", "nunique"),
        "large": (bought[large], "value", "sum"),
        "not_gifts": (bought[bought.gift != "TRUE"], "value", "sum"),
    }
    for name, (rows, column, how) in forms.items():
        after = rows.age >= 0
        for prefix, own in {"": after, "pre_": ~after, "in_": after & rows.inside}.items():
            aggregate = "count" if prefix + name == "pre_retained" else how
            totals = rows[own].groupby("unit_id")[column].agg(aggregate)
            units[prefix + name] = totals.reindex(units.index, fill_value=0)
    units["triggered"] = units.index.isin(shown.unit_id)
    return units.assign(stage=units.assigned_at >= pd.Timestamp(RAMP)), bought[bought.age >= 0]


DESIGNS = {
    "plain": {"trigger": {"event": "answer_shown", "scope": "session"}},
    "clustered": {"cluster": "account", "trigger": {"event": "answer_shown"}},
    "ramped": {"allocation": {"old": 8, "new": 2}, "ramp": {RAMP: {"old": 1, "new": 1}}},
}
AS_FRAME = {
    "plain": {},
    "clustered": {"cluster": "account", "triggered": "triggered"},
    "ramped": {"stage": "stage"},
}


def published(shop, engine):
    log, events, users = logs()
    # Half of the users were anonymous when they were assigned, and for some of their events.
    hidden = {unit: f"cookie of {unit}" for unit in users.unit_id[::2]}
    links = pd.DataFrame({"anonymous_id": hidden.values(), "unit_id": hidden.keys()})
    extra = pd.DataFrame({"anonymous_id": ["kiosk", "kiosk", "u1"], "unit_id": ["u1", "u3", "u1"]})
    events = events.copy()
    events.loc[::3, "unit_id"] = events.unit_id.replace(hidden)
    shop.source("links", "identities", pd.concat([links, links[:5], extra]))
    shop.source("log", "assignments", log.assign(unit_id=log.unit_id.replace(hidden)))
    # The log's last day has only the sessions that ran past midnight.
    shop.source("events", "events", events, real_days="2026-03-21")
    shop.source("users", "units", users)
    shop.settings["metrics"] = METRICS
    common = {"start": "2026-03-01", "end": "2026-03-14", "window_days": 7, "pre_days": 14}
    common |= {"segments": ["plan", "tenure"], "series": ["revenue", "products"]}
    for name, design in DESIGNS.items():
        shop.study(name, list(METRICS), **common, **design)
    if engine == "spark":
        # Each query takes seconds there, so one study has one of each form of SQL.
        few = {"metrics": ["large", "products", "median"], "segments": [], "series": []}
        shop.settings["studies"] = {"clustered": shop.settings["studies"]["clustered"] | few}
    assert shop.run("2026-03-21") == 0, [each.reason for each in shop.outcomes.values()]
    shop.tables = {name: shop.read(name) for name in ("estimates", "series", "experiment_caps")}
    return shop


@pytest.fixture(scope="module", params=GROUPED_ENGINES[:2])
def shop(request, new_shop):
    return published(new_shop(request.param), request.param)


@on_spark
def test_spark_matches_a_dataframe(new_shop, spark):
    assert_like_a_dataframe(published(new_shop("spark"), "spark"), "clustered", [])


@pytest.mark.parametrize("study", DESIGNS)
def test_each_metric_matches_a_dataframe_in_every_segment(shop, study):
    assert_like_a_dataframe(shop, study, ["plan", "tenure"])


def assert_like_a_dataframe(shop, study, segments):
    units, rows = by_hand(study)[0], pick(shop.tables["estimates"], study=study)
    forms = {name: name for name in SUMS} | {
        "capped": {"column": "revenue", "winsorise": 0.9},
        "order_value": METRICS["order_value"],
        "median": {"column": "revenue", "quantile": 0.5},
    }
    forms = {name: form for name, form in forms.items() if name in set(rows.metric)}
    expected = readout(
        units,
        arm="arm",
        control="old",
        metrics=forms,
        covariates={name: [f"pre_{name}"] for name in SUMS if name in forms},
        segments=segments,
        **AS_FRAME[study],
    ).estimates.assign(study=study)
    expected = expected[expected.method.isin(["unadjusted", "cuped"])]
    assert expected.segment.nunique() == (8 if segments else 1)
    keys = ["metric", "segment", "estimand", "method"]
    ignored = ["run_id", "as_of", "reason", "is_headline", "correction"]
    ignored += [name for name in expected if name.startswith("adjusted")]
    assert_same_estimates(rows.merge(expected[keys]), expected, ignored)


def test_covariates_and_triggers_narrow_every_kind_of_metric(shop):
    rows = pick(shop.tables["estimates"], study="plain", segment="all", estimand="overall")
    reduction = rows.pivot(index="metric", columns="method", values="variance_reduction")
    assert (reduction.cuped > 0.02).all()
    assert (reduction.trigger_vr > reduction.cuped).all()
    assert reduction.diluted_vr.dropna().index.tolist() == sorted({*METRICS} - {"median", "basket"})


def test_a_quantile_of_events_is_clustered_by_unit(shop):
    units, bought = by_hand("plain")
    rows = bought.join(units.arm, on="unit_id")
    own = one(
        shop.tables["estimates"], study="plain", metric="basket", segment="all", method="unadjusted"
    )
    assert own.estimate == pytest.approx(-rows.groupby("arm").value.quantile(0.8).diff().iloc[1])
    metrics = {"basket": {"column": "value", "quantile": 0.8}}
    errors = [
        readout(rows, arm="arm", control="old", metrics=metrics, cluster=each).estimates.std_error[
            0
        ]
        for each in ("unit_id", None)
    ]
    assert own.std_error == pytest.approx(errors[0], rel=0.002)
    assert own.std_error > 1.3 * errors[1]


def test_the_caps_are_published(shop):
    revenue = by_hand("plain")[0].revenue
    cap = one(shop.tables["experiment_caps"], study="plain", metric="capped")
    assert cap.cap == pytest.approx(revenue[revenue > 0].quantile(0.9))
    assert cap.units_capped == (revenue > cap.cap).sum()


@pytest.mark.parametrize("study", ["clustered", "ramped"])
def test_a_day_s_effect_is_the_readout_of_that_day(shop, study):
    units, bought = by_hand(study)
    day = date(2026, 3, 10)
    present = units.assigned_at.dt.date.between(date(2026, 3, 3), day)
    for quantity, keys, own, rows in [
        ("effect_by_day", {"day": 2}, units, bought[bought.age == 2]),
        ("effect_by_date", {"date": day, "day": 9}, units[present], bought[bought.day == day]),
    ]:
        totals = rows.groupby("unit_id").agg(
            revenue=("value", "sum"), products=("product", "nunique")
        )
        expected = readout(
            own.assign(**totals.reindex(own.index, fill_value=0)),
            arm="arm",
            control="old",
            metrics=["revenue", "products"],
            covariates={name: [f"pre_{name}"] for name in totals},
            **AS_FRAME[study],
        ).estimates
        for metric in totals:
            found = one(
                shop.tables["series"], study=study, metric=metric, quantity=quantity, **keys
            )
            wanted = one(expected, metric=metric, method=found.method)
            assert found.value == pytest.approx(wanted.estimate)
            # Whether arms count as uneven is settled on the whole study, not on the day.
            assert found.ci_upper == pytest.approx(wanted.ci_upper, rel=1e-3)


def test_every_link_of_the_identity_map_is_accounted_for(shop):
    fates = pick(shop.read("exclusions"), study="plain", source="links").set_index("reason").n_rows
    assert fates.to_dict() == {"included": USERS // 2, "repeated": 5, "shared_id": 2, "same_id": 1}
