"""Each way to spend returns 2, since the effect and the spend cover the same days and change."""

import numpy as np
import pandas as pd
import pytest

from helpers.marks import GROUPED_ENGINES
from helpers.rows import one, pick
from measurement import causal_impact

DAYS = pd.date_range("2025-06-02", "2026-04-05", name="date")
START, END = "2026-03-03", "2026-03-19"
DURING = (DAYS >= START) & (DAYS <= END)
WEEKLY = {"rule": "W-MON", "label": "left", "closed": "left"}


def sales(spend, days=DAYS):
    rng = np.random.default_rng(0)
    control = 10_000 + 30 * rng.normal(size=len(days)).cumsum()
    return pd.DataFrame(
        {"c": control, "y": 1.2 * control + rng.normal(0, 5, len(days)) + 2 * spend}, days
    )


def long(name, values, **columns):
    return (
        pd.DataFrame({"series": name, "value": values, **columns})
        .dropna()
        .reset_index(names="date")
    )


@pytest.fixture(scope="module", params=GROUPED_ENGINES[:2])
def shop(request, new_shop):
    shop, extra = new_shop(request.param), pd.Series(1000.0 * DURING, DAYS)
    usual, uneven = np.where(DAYS.day_of_week < 5, 1500, 1200), extra * np.where(DAYS.day < 8, 3, 1)
    only = extra[DURING]
    worlds = {
        "amount": (sales(extra), 17_000),
        "cut": (sales(-extra), -17_000),
        "usual_level": (sales(extra), [long("", extra + usual)]),
        "dark": (sales(-usual * DURING), [long("", pd.Series(usual, DAYS)[~DURING])]),
        "two_rows": (sales(extra), [long("", only / 2, campaign=each) for each in "ab"]),
        "unequal_rows": (sales(extra), [long("", only * share) for share in (0.3, 0.7)]),
        "gaps": (sales(uneven).assign(y=lambda x: x.y.drop(DAYS[DURING][:3])), [long("", uneven)]),
        "weekly": (sales(extra).resample(**WEEKLY).sum(), 17_000),
        "weekly_rows": (sales(extra).resample(**WEEKLY).sum(), [long("", extra + usual)]),
        "week_ending": (sales(extra).resample("W-SUN").sum(), 17_000),
        "twins": (sales(extra), [long("", only / 2)] * 2),
        "unsteady": (sales(extra), [long("", extra + 9000 * (DAYS.day % 11 < 5))]),
    }
    rows = []
    for name, (frame, spend) in worlds.items():
        rows += [long(f"{name} {column}", frame[column]) for column in frame]
        study = {"kind": "impact", "target": f"{name} y", "controls": f"{name} c", "placebos": 0}
        if isinstance(spend, list):
            rows += [each.assign(series=f"{name} spend") for each in spend]
            spend = f"{name} spend"
        shop.settings["studies"][name] = study | {"start": START, "end": END, "spend": spend}
    shop.settings["studies"]["running"] = shop.settings["studies"]["weekly"] | {"end": "2026-04-09"}
    rows = pd.concat(rows).assign(loaded_at="2026-04-06")
    wrong = pick(rows, series="amount y").assign(value=0, loaded_at="2026-04-05")
    shop.source("series", "series", pd.concat([rows, wrong]))
    shop.run("2026-03-25")
    shop.rows = shop.read("estimates", "is_headline")
    return shop


SOUND = "amount cut usual_level dark two_rows unequal_rows gaps weekly weekly_rows"


@pytest.mark.parametrize("study", SOUND.split())
def test_the_return_is_on_the_change_in_spend(shop, study):
    row = one(shop.rows, study=study, estimand="roas")
    assert row.ci_lower < row.estimate < row.ci_upper
    assert row.estimate == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(
    ("study", "words"), [("twins", "exact twin"), ("unsteady", "too unsteady")]
)
def test_an_unclear_spend_withholds_the_return_alone(shop, study, words):
    assert words in one(shop.rows, study=study, estimand="roas", status="blocked").reason
    assert one(shop.rows, study=study, estimand="average").estimate == pytest.approx(2000, abs=20)


def test_weeks_that_may_be_dated_by_their_end_have_no_return_until_all_are_in(shop):
    row = one(shop.rows, study="week_ending", estimand="roas", status="immature")
    assert "first day or their last" in row.reason


def test_a_week_that_is_not_over_counts_for_neither_lift_nor_spend(shop):
    total, roas = (one(shop.rows, study="running", estimand=e) for e in ("cumulative", "roas"))
    assert total.n_treated == 3
    assert total.estimate / roas.estimate == pytest.approx(17_000 * 20 / 38)


def test_a_mix_model_gets_the_change_of_one_period(shop):
    rows = shop.read("lift_tests")
    cut, raised = one(rows, study="cut"), one(rows, study="usual_level")
    assert (cut.delta_x, cut.delta_y, cut.roi_mean) == pytest.approx((-7000, -14_000, 2), rel=0.01)
    assert min(cut.sigma, cut.roi_std_error, cut.roi_log_sd) > 0
    assert (raised.x, raised.delta_x) == pytest.approx((9900, 7000))
    assert "twins" not in set(rows.study)


def test_every_row_of_spend_is_counted_as_used(shop):
    used = pick(shop.read("exclusions"), reason="included").set_index("study").n_rows
    assert used["two_rows"] - used["amount"] == 2 * 17


@pytest.mark.parametrize(
    ("steps", "days"),
    [
        (WEEKLY, 7),
        (WEEKLY | {"rule": "W-SUN"}, 7),
        ({"rule": "W-SUN"}, 7),
        ({"rule": "W-SAT"}, 7),
        ({"rule": "MS"}, 31),
        ({"rule": "ME"}, 31),
    ],
)
@pytest.mark.parametrize(("start", "end"), [(START, END), ("2026-03-02", "2026-03-22")])
def test_parts_of_weeks_and_months_however_they_are_dated(steps, days, start, end):
    every = pd.date_range("2022-01-01", "2026-04-30")
    spend = 1000 * ((every >= start) & (every <= end))
    frame = sales(spend, every).resample(**steps).sum()[1:-1][-60:]
    options = {"start": start, "end": end, "spend": spend.sum(), "placebos": 0, "season": 0}
    rows = causal_impact(frame, target="y", **options).estimates
    assert one(rows, estimand="roas").estimate == pytest.approx(2, abs=0.02)
    average = one(rows, estimand="average")
    assert average.estimate == pytest.approx(2000 * days, rel=0.01)
    level = 1.2 * sales(0, every).c[spend > 0].mean()
    assert average.relative_lift == pytest.approx(2000 / level, rel=0.03)


def test_other_campaigns_costs_are_no_controls(new_shop):
    shop, extra = new_shop(), pd.Series(1000.0 * DURING, DAYS)
    shop.source("sales", "series", pd.concat(long(*each) for each in sales(extra).items()))
    costs = long("brand", extra + 500).rename(columns={"value": "Cost"})
    shop.source("ads", "series", costs, columns={"value": "Cost"})
    study = {"kind": "impact", "target": "y", "start": START, "end": END, "placebos": 0}
    shop.settings["studies"]["launch"] = study | {"spend": 17_000}
    assert shop.run("2026-03-25") == 0
    assert set(shop.read("impact_controls").control) == {"c"}


def test_a_frame_that_stops_before_the_end_has_its_share_of_the_spend():
    frame = sales(1000 * DURING)[:"2026-03-10"]
    rows = causal_impact(frame, target="y", start=START, end=END, spend=17_000).estimates
    assert one(rows, estimand="roas").estimate == pytest.approx(2, abs=0.02)
