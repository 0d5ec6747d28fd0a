import numpy as np
import pandas as pd
import pytest

from helpers import scenarios
from helpers.marks import ENGINES_WITH_SPARK_SPARED
from helpers.public_data import shared
from helpers.rows import assert_same_estimates, one, pick
from measurement import causal_impact

DATES = {"start": "2025-04-11", "end": "2025-05-08"}


def with_series(shop, frame, **studies):
    rows = frame.reset_index(names="date").melt("date", var_name="series").dropna()
    shop.source("sales", "series", rows)
    for name, settings in studies.items():
        shop.settings["studies"][name] = {"kind": "impact", **DATES, **settings}
    return shop


def test_a_study_gives_the_frame_s_numbers_and_says_what_stops_another(shop):
    frame, start = scenarios.series(0, before=100)
    frame.loc[frame.index[40:43], "x1"] = np.nan
    with_series(
        shop,
        frame.assign(stops=frame.y[:105]),
        whole={"target": "y", "controls": "x*"},
        running={"target": "y", "controls": "x*", "end": None},
        later={"target": "y", "start": "2025-06-01", "end": None},
        stopped={"target": "stops", "controls": "x*"},
        stalled={"target": "stops", "controls": [], "missing": "zero"},
        misspelt={"target": "stop"},
    ).run("2025-05-08")
    rows = shop.read("estimates")
    expected = causal_impact(frame, target="y", start=start).estimates.fillna(np.nan)
    own = pick(rows, study="whole", method="structural").assign(
        study="frame", treatment="intervention"
    )
    assert_same_estimates(own.fillna(np.nan), expected, ["run_id", "as_of", "reason"])
    assert (
        one(rows, study="running", method="synthetic_control", estimand="average").status
        == "immature"
    )
    assert shop.outcomes["later"].status == "immature"
    assert "only 5 of 28 values" in shop.outcomes["stopped"].reason
    assert "only 5 of 28 values" in shop.outcomes["stalled"].reason
    assert "Did you mean 'stops'?" in shop.outcomes["misspelt"].reason
    series = shop.read("series", "quantity = 'effect' and method = 'structural' and day >= 0")
    assert set(series.study) == {"whole", "running"}
    total = one(own, estimand="cumulative").estimate
    assert pick(series, study="whole").value.sum() == pytest.approx(total)


@pytest.mark.parametrize("engine", ENGINES_WITH_SPARK_SPARED)
def test_many_targets_hold_the_false_discovery_rate(new_shop, engine):
    frame, start = scenarios.series(0, before=100, controls=4)
    rng = np.random.default_rng(0)
    stores = {
        f"store {n:02}": frame.x0
        + rng.normal(size=len(frame))
        + 4 * (n < 8) * (frame.index >= start)
        for n in range(40)
    }
    stores["store 39"] = stores["store 39"][95:]
    shop = with_series(
        new_shop(engine), frame.assign(**stores), all={"target": "store *", "controls": "x?"}
    )
    assert shop.run("2025-05-08") == 0
    rows = shop.read("estimates", "estimand = 'average'").set_index("metric").sort_index()
    assert list(rows.index[rows.p_value < 0.05]) == list(stores)[:8]
    assert ((rows.p_value < 0.05) == (rows.ci_lower * rows.ci_upper > 0)).all()
    assert "enough_history failed" in rows.reason["store 39"]
    alone = causal_impact(frame.assign(y=stores["store 20"]), target="y", start=start).estimates
    raw = one(shop.read("impact_targets"), metric="store 20").unadjusted_p_value
    assert (rows.estimate["store 20"], raw) == pytest.approx((alone.estimate[0], alone.p_value[0]))


def test_google_s_geo_test_from_its_rows(shop):
    geos = pd.read_csv(shared("reference/google_geo.csv"))
    names = np.where(geos.geo_group == 2, "treated ", "control ") + geos.geo.astype(str)
    shop.source("sales", "series", geos.assign(series=names), columns={"value": "sales"})
    costs = geos.groupby("date", as_index=False).cost.sum()
    shop.source("costs", "series", costs, columns={"value": "cost"}, constants={"series": "cost"})
    study = {"target": "treated *", "sum_targets": True, "spend": "cost", "missing": "zero"}
    dates = {"start": "2015-02-16", "end": "2015-03-15"}
    shop.settings["studies"]["geo"] = {"kind": "impact", **study, **dates}
    assert shop.run("2015-04-01") == 0
    for row in shop.read("estimates", "estimand = 'roas'").itertuples():
        assert row.ci_lower < 2.947 < row.ci_upper


def test_rows_that_disagree_block_the_study(shop):
    frame, _ = scenarios.series(0, before=100)
    twice = pd.concat([frame, frame[:1], frame[1:2] + 1])
    assert with_series(shop, twice, one={"target": "y"}).run("2025-05-08") == 3
    assert "11 days of a series have rows with different values" in shop.outcomes["one"].reason
    assert shop.read("series").empty
