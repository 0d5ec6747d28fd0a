"""Whatever a feed's days hold, they are judged without a crash or a warning."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from measurement.checks.calendar import Calendar
from measurement.checks.departures import RATIOS, Feed
from measurement.stats.series_faults import Series, common_movement

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
LEVELS = st.sampled_from([0, 0, 1, 3, 100, 100, 100, 1e6, 1e90, -5, np.nan])
# Runs of days at one level.
SERIES = st.lists(st.tuples(LEVELS, st.integers(1, 12)), min_size=1, max_size=7).map(
    lambda runs: np.repeat(*zip(*runs, strict=True)).astype(float)
)


@settings(max_examples=200)
@given(SERIES, SERIES, st.sampled_from(["events", "bids", "traffic"]))
def test_any_feed_gets_a_ratio_for_every_day(sizes, values, role):
    rows, values = np.abs(sizes).clip(max=1e9), np.resize(values, len(sizes))
    some = np.where(rows > 0, rows, np.nan)
    cells = dict.fromkeys(["size", "n_rows", "source_rows", "sampled_rows", "sampled_priced"], rows)
    cells |= {f"sampled_{name}": some for name in ("units", "distinct", "moments", "chance")}
    cells |= dict.fromkeys(
        ["sampled_in_twos", "sampled_in_threes", "is_twin", "missing_values"], 0 * some
    )
    cells |= dict.fromkeys(["stride", "day_covered", "hours"], some / some)
    cells |= {"sampled_zero": some * (values == 0), "sampled_empty": some * np.isnan(values)}
    typical = np.where(values != 0, values, np.nan) * (some / some)
    cells |= dict.fromkeys(
        ["lower_quartile", "median", "upper_quartile", "largest", "smallest"], typical
    )
    cells |= {"geometric_mean": np.abs(typical), "total": values * rows}
    cells["day"] = 20_000.0 + np.arange(len(rows))
    found = Feed(role, cells, Calendar(set(), set(), None, "UTC"), set(), 0).departures()
    assert all(np.isfinite(found[name]).all() and len(found[name]) == len(rows) for name in RATIOS)


@settings(max_examples=200)
@given(SERIES, SERIES, st.booleans())
def test_any_series_runs_lie_within_it(values, other, is_daily):
    series, start = Series(values, is_daily), len(values) // 2
    common = common_movement([Series(np.resize(other, len(values)), is_daily)])
    runs = [*series.zeros(), *series.unit_changes(start), *series.departures(common, start)]
    assert all(
        0 <= run.first <= run.last < len(values)
        for run in filter(None, [*runs, series.last_step()])
    )
