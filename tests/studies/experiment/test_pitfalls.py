"""Small inputs on which measurement systems go wrong. They share one run on each engine."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from helpers.marks import GROUPED_ENGINES
from helpers.rows import one, pick

NASTY = 'it\'s "{{ 1/0 }}" {% raw %} \\ ${x} %s :y'
EMAIL = "someone@example.com"
NOON = "2026-03-02 12:00:00"


class Logs:
    """Each study has units and events of its own, which start with the study's name."""

    def __init__(self, shop):
        self.shop, self.assignments, self.events, self.daily, self.items = shop, [], [], [], []

    def study(self, name, units=40, aggregate="sum", at="2026-03-02 10:00:00", **settings):
        metrics = self.shop.settings["metrics"]
        metrics[name] = {"event": name, "aggregate": aggregate}
        metrics[f"{name} count"] = {"event": name, "aggregate": "count"}
        metrics[f"{name} ratio"] = {"ratio": [name, f"{name} count"]}
        defaults = {"metrics": [name], "start": "2026-03-01", "end": "2026-03-09"}
        self.shop.study(name, **defaults | settings)
        for unit in range(units):
            self.assign(name, unit, "new" if unit % 2 else "old", at)
        return range(units)

    def assign(self, study, unit, arm, at):
        self.assignments.append((study, f"{study}{unit}", arm, at))

    def event(self, study, unit, at, value=1, event=None, session=None):
        self.events.append((f"{study}{unit}", event or study, at, value, session))


def write_identity_and_order(logs):
    for name, units in (("few_in_two_arms", 400), ("many_in_two_arms", 40)):
        logs.study(name, units)
        logs.assign(name, 0, "new", "2026-03-03 10:00:00")
        logs.event(name, 1, NOON)

    logs.study("assigned_twice")
    logs.assign("assigned_twice", 1, "new", "2026-03-04 10:00:00")
    logs.event("assigned_twice", 1, NOON, 10)

    for unit in logs.study("order", pre_days=7):
        logs.event("order", unit, "2026-03-02 09:00:00", unit // 2)
        logs.event("order", unit, "2026-03-02 11:00:00", unit // 2 + 5 * (unit % 2))

    for unit in logs.study("grain", pre_days=7, window_days=2):
        for day, value in (
            ("01", unit // 2),
            ("02", 100 * (unit % 2)),
            ("03", unit % 3),
            ("04", 999),
        ):
            logs.daily.append((f"grain{unit}", "grain", f"2026-03-{day}", value))

    for unit in logs.study("open", at="2026-03-09 10:00:00", window_days=7):
        logs.event("open", unit, "2026-03-09 12:00:00" if unit % 2 else "2026-03-14 12:00:00")

    for unit in logs.study("edges", window_days=1):
        for at, value in (
            ("02 09:59:59.999999", 100),
            ("02 10:00:00", 1),
            ("03 09:59:59.999999", 2),
            ("03 10:00:00", 400),
        ):
            logs.event("edges", unit, f"2026-03-{at}", value * (unit % 2))
        logs.event("edges", unit, "2099-01-01 00:00:00", 800 * (unit % 2))


def write_rollouts(logs):
    """Until the arms stop differing, on 5 March, each unit of `new` buys 1 more a day."""
    moment, ended = "2026-03-05 06:00:00", {"end": "2026-03-04", "window_days": 7}
    for name, dates in {"rolled_out": ended, "rolled_out_early": {}, "rolled_back": ended}.items():
        for unit in logs.study(name, **dates):
            for day in range(2, 10):
                logs.event(name, unit, f"2026-03-0{day} 12:00:00", 5 + (unit % 2 or day >= 5))
            if name == "rolled_back":
                logs.assign(name, 100 + unit, "old", moment)
            else:
                logs.assign(name, unit, "new", moment)
        logs.assign(name, "late", "old" if name == "rolled_back" else "new", "2026-03-06 10:00:00")

    for unit in logs.study("leaking"):
        logs.assign("leaking", 100 + unit, "new" if unit % 2 else "old", "2026-03-08 10:00:00")
        logs.assign("leaking", unit, "new", "2026-03-04 10:00:00")
        logs.event("leaking", unit, NOON)

    for unit in logs.study("some_return"):
        logs.event("some_return", unit, NOON, 100 if unit < 10 else unit % 2)
    for unit in logs.study("all_return"):
        for name in ("all_return", "some_return")[: 1 + (unit < 10)]:
            logs.assign(name, unit, "new" if unit % 2 else "old", "2026-02-28 23:59:59")
    logs.assign("some_return", "late", "new", "2026-03-10 00:00:00")

    logs.study("stray_cell", 400)
    logs.assign("stray_cell", "odd", EMAIL, NOON)


def write_shared_ids(logs):
    """Each unit of `new` has events worth 30 in all."""
    first, second = "2026-03-03 00:00:00", "2026-03-04 00:00:00"
    rows = {
        "line_items": [
            (NOON, 10, "pen", first),
            (NOON, 10, "ink", first),
            (NOON, 10, "pad", first),
        ],
        "copies": [(NOON, 30, "pen", first), (NOON, 30, "pen", second)],
        "corrected": [(NOON, 300, "pen", first), (NOON, 30, "pen", second)],
        "retried": [(NOON, 30, "pen", first), ("2026-03-02 12:00:05", 30, "pen", first)],
        "renewed": [(NOON, 15, "pen", first), ("2026-03-08 12:00:00", 15, "pen", first)],
    }
    for name, own in (rows | {"all_corrected": rows["corrected"]}).items():
        for unit in logs.study(name)[1::2]:
            repeats = own if unit == 1 or name == "all_corrected" else [(NOON, 30, "pen", first)]
            logs.items += [(f"{name}{unit}", name, f"{name}{unit}", *row) for row in repeats]


def write_arithmetic(logs):
    trigger = {"event": "answer", "scope": "session"}
    logs.shop.settings["metrics"] |= {
        "visits": {"event": "visit", "aggregate": "count"},
        "third rate": {"ratio": ["third count", "visits"], "per_unit": True},
    }
    for unit in logs.study("third", metrics=["third rate"], trigger=trigger):
        for session in range(3):
            logs.event("third", unit, NOON, event="visit", session=session)
        logs.event("third", unit, NOON, event="answer", session=0)
        if unit % 2:
            logs.event("third", unit, NOON, session=0)

    for unit in logs.study("tenth", metrics=["tenth ratio"]):
        for _ in range(unit % 7):
            logs.event("tenth", unit, NOON, 0.1)

    for unit in logs.study("offset", 6):
        logs.event("offset", unit, NOON, 1e9 + 1 + unit // 2)

    for unit in logs.study("all_new", pre_days=7):
        logs.event("all_new", unit, NOON, unit % 5)

    for unit in logs.study(NASTY, control=NASTY, units=0) or range(40):
        logs.assign(NASTY, unit, "=new" if unit % 2 else NASTY, NOON)
        logs.event(NASTY, unit, NOON, unit % 2)

    logs.study("text_ids", 0)
    for unit, arm in {"07": "new", "7": "old", "NA": "new", "null": "old"}.items():
        logs.assignments.append(("text_ids", unit, arm, NOON))
        logs.events.append((unit, "text_ids", NOON, len(unit), None))


def write_broken_studies(logs):
    rng = np.random.default_rng(0)
    for unit in logs.study("unfair", 400, allocation={"old": 2, "new": 1}):
        logs.event("unfair", unit, NOON)
    for unit in logs.study("unbalanced", 400, pre_days=7):
        logs.event("unbalanced", unit, "2026-03-01 12:00:00", rng.normal(unit % 2))
    logs.study("misnamed", control="Old")
    logs.study("unstarted", 0, start="2026-04-01", end="2026-04-09")
    logs.study("no_such_event")
    logs.study("unassigned", 0)
    for name in ("leak", "moved_trigger", "moved_denominator"):
        metrics = [f"{name} ratio"] if name == "moved_denominator" else [name]
        for unit in logs.study(
            name, 1200, metrics=metrics, trigger={"event": "shown", "scope": "unit"}
        ):
            if shown := rng.random() < (0.3 + 0.3 * (unit % 2) * (name == "moved_trigger")):
                logs.event(name, unit, NOON, event="shown")
            for _ in range(1 + unit % 2 * (name == "moved_denominator")):
                logs.event(name, unit, NOON, rng.normal(5 + (unit % 2) * (shown or name == "leak")))


@pytest.fixture(scope="module", params=GROUPED_ENGINES)
def results(request, new_shop):
    logs = Logs(shop := new_shop(request.param))
    writers = write_identity_and_order, write_rollouts, write_shared_ids, write_arithmetic
    for write in (*writers, write_broken_studies):
        write(logs)
    events = ["unit_id", "event", "occurred_at", "value", "session_id"]
    assignments = pd.DataFrame(
        logs.assignments, columns=["experiment_id", "unit_id", "arm", "assigned_at"]
    )
    shop.source("log", "assignments", assignments)
    shop.source("events", "events", pd.DataFrame(logs.events, columns=events), max_silent_days=30)
    shop.source("daily", "events", pd.DataFrame(logs.daily, columns=events[:4]), max_silent_days=30)
    items = ["unit_id", "event", "event_id", "occurred_at", "value", "product", "loaded_at"]
    shop.source("items", "events", pd.DataFrame(logs.items, columns=items), max_silent_days=30)
    status = shop.run("2026-03-10")
    views = {
        name: shop.read(name) for name in ("estimates", "exclusions", "checks", "runs", "alerts")
    }
    views |= {"decisions": shop.read("experiment_decisions"), "series": shop.read("series")}
    sizes = {"log": len(assignments), "events": len(logs.events), "daily": len(logs.daily)}
    sizes["items"] = len(logs.items)
    return SimpleNamespace(status=status, sizes=sizes, **views)


def plain(results, study):
    return one(results.estimates, study=study, method="unadjusted")


def failed(results, study):
    return set(pick(results.checks, study=study, status="failed").check_name)


def test_a_unit_in_two_arms_is_excluded_and_counted(results):
    assert plain(results, "few_in_two_arms").n_control == 199
    excluded = one(results.exclusions, study="few_in_two_arms", reason="two_arms")
    assert (excluded.n_rows, excluded.n_units) == (2, 1)
    assert failed(results, "many_in_two_arms") == {"units_in_two_arms"}


def test_a_repeated_assignment_is_one_unit_from_its_first(results):
    row = plain(results, "assigned_twice")
    assert (row.n_treated, row.estimate) == (20, pytest.approx(10 / 20))


@pytest.mark.parametrize("study", ["rolled_out", "rolled_out_early", "rolled_back"])
def test_a_roll_out_ends_every_window_and_blocks_nothing(results, study):
    row = plain(results, study)
    assert (row.estimate, row.baseline, row.n_control) == (3, 15, 20)
    assert "roll-out on 2026-03-05" in row.reason
    assert "over the 2.8 days" in row.reason
    assert one(results.decisions, study=study).decision != "keep running"


def test_units_that_switch_while_both_arms_still_enrol_are_no_roll_out(results):
    assert "units_in_two_arms" in failed(results, "leaking")


def test_a_unit_that_was_exposed_before_the_start_is_not_fresh(results):
    row = plain(results, "some_return")
    assert (row.estimate, row.n_treated, row.n_control) == (1, 15, 15)
    assert one(results.exclusions, study="some_return", reason="exposed_before_start").n_units == 10
    assert "All 40 were first exposed before `start`" in plain(results, "all_return").reason


@pytest.mark.parametrize(
    ("study", "used"),
    [("line_items", 22), ("copies", 20), ("corrected", 20), ("retried", 20), ("renewed", 21)],
)
def test_rows_that_share_an_id_count_once_only_if_they_are_one_event(results, study, used):
    assert plain(results, study).estimate == 30
    assert one(results.exclusions, study=study, source="items", reason="included").n_rows == used


def test_an_id_that_would_merge_many_different_rows_blocks_the_metric(results):
    assert failed(results, "all_corrected") == {"ids_name_events"}
    assert one(results.exclusions, study="all_corrected", reason="superseded").n_rows == 22


def test_a_stray_cell_in_the_arms_is_never_stored(results):
    assert "1 units have an arm that few others have" in plain(results, "stray_cell").reason
    for view in (results.estimates, results.checks, results.runs, results.alerts):
        assert EMAIL not in view.to_csv()


def test_what_precedes_assignment_is_a_covariate_and_not_an_outcome(results):
    assert plain(results, "order").baseline == pytest.approx(9.5)
    cuped = one(results.estimates, study="order", method="cuped")
    assert (cuped.estimate, cuped.variance_reduction) == pytest.approx((5, 1))


def test_the_day_of_assignment_never_enters_a_covariate(results):
    row = one(results.estimates, study="grain", method="cuped")
    assert row.estimate == pytest.approx(100, abs=0.2)
    assert row.baseline == pytest.approx(1, abs=0.2)


def test_open_windows_are_immature(results):
    assert plain(results, "open").status == "immature"
    assert np.isnan(plain(results, "open").estimate)
    assert one(results.exclusions, study="open", reason="window_open").n_units == 40


def test_windows_are_half_open_to_the_microsecond(results):
    assert plain(results, "edges").estimate == 3


def test_one_triggered_session_in_three_is_a_third(results):
    assert one(results.estimates, study="third", method="dilution").estimate == pytest.approx(1 / 3)


def test_rounding_is_not_variance(results):
    assert plain(results, "tenth").std_error == 0
    assert plain(results, "offset").std_error ** 2 == pytest.approx(2 / 3, rel=1e-6)


def test_an_empty_pre_period_gives_the_unadjusted_result(results):
    headline = one(results.estimates, study="all_new", is_headline=True)
    assert headline.std_error == plain(results, "all_new").std_error
    assert "unadjusted" in headline.reason


def test_names_and_ids_stay_text(results):
    row = plain(results, NASTY)
    assert (row.metric, row.treatment, row.estimate) == (NASTY, "=new", 1)
    assert plain(results, "text_ids").estimate == -0.5


@pytest.mark.parametrize(
    ("study", "check"),
    [
        ("unfair", "sample_ratio"),
        ("unbalanced", "pre_period_balance"),
        ("no_such_event", "event_occurs"),
        ("unassigned", "units_assigned"),
    ],
)
def test_a_broken_design_blocks_every_method(results, study, check):
    rows = pick(results.estimates, study=study)
    assert check in failed(results, study)
    assert set(rows.status) == {"blocked"}
    assert rows[["estimate", "p_value", "baseline"]].isna().all(axis=None)
    assert rows.reason.str.contains(check).all()


@pytest.mark.parametrize(
    ("study", "check", "headline", "withheld"),
    [
        ("leak", "untriggered_complement", "unadjusted", {"dilution", "trigger_vr", "diluted_vr"}),
        ("moved_trigger", "trigger_rate", "unadjusted", {"dilution", "trigger_vr", "diluted_vr"}),
        ("moved_denominator", "denominator", "trigger_vr", {"dilution", "diluted_vr"}),
    ],
)
def test_a_moved_covariate_withholds_only_its_methods(results, study, check, headline, withheld):
    rows = pick(results.estimates, study=study, estimand="overall")
    assert set(pick(rows, status="blocked").method) == withheld
    assert one(rows, is_headline=True).method == headline
    assert check in one(rows, is_headline=True).reason
    assert one(results.runs, study=study).status == "published"
    triggered = one(results.estimates, study=study, estimand="triggered")
    assert triggered.status == ("blocked" if study == "moved_trigger" else "ok")


def test_a_study_in_error_leaves_a_row_and_stops_no_other(results):
    assert plain(results, "misnamed").status == "error"
    assert "Did you mean 'old'" in plain(results, "misnamed").reason
    assert plain(results, "unstarted").status == "immature"
    assert results.status == 1


def test_every_row_of_every_source_is_accounted_for(results):
    assert (results.exclusions.n_rows >= 0).all()
    totals = results.exclusions.groupby(["study", "source"]).n_rows.sum()
    assert all(rows == results.sizes[source] for (_, source), rows in totals.items())
