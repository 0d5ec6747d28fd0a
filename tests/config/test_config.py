import pytest

from measurement.config.loading import load_project
from measurement.errors import InputError
from measurement.warehouse import open_warehouse

GOOD = """\
sources:
  log: {role: assignments, file: log.csv}
  orders: {role: events, file: orders.csv}
metrics:
  revenue: {event: purchase, aggregate: sum}
studies:
  checkout:
    kind: experiment
    control: old
    metrics: [revenue]
"""


def load(folder, text):
    (folder / "measurement.yml").write_text(text)
    return load_project(folder)


@pytest.mark.parametrize("arm", ["off", "no", "07", "1.0", "2026-03-01"])
def test_an_arm_keeps_its_spelling(tmp_path, arm):
    assert load(tmp_path, GOOD.replace("old", arm)).config.studies["checkout"].control == arm


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "    windowdays: 7", "line 11, studies.checkout.windowdays: .*'window_days'"),
        (GOOD + "    window_days: 0", "line 11, studies.checkout.window_days: .*greater"),
        (GOOD + "    control: new", "line 11: .*given twice"),
        (GOOD + "    start: 03/04/2026", "line 11, .*YYYY-MM-DD"),
        (GOOD + "    start: 2026-03-02\n    end: 2026-03-01", "before `start`"),
        (GOOD + "    allocation: {a: 1, b: 1}", "not in `allocation`"),
        (GOOD + "    owner: growth", "line 11, .*not in `owners`"),
        (GOOD + "    covariates: [age]", "needs a source with `role: units`"),
        (
            GOOD + "    waivers: [{check: sample_ration, reason: x, until: 2026-03-01}]",
            "'sample_ratio'",
        ),
        (GOOD + "timezone: Asia/Tokio", "line 11, timezone: .*'Asia/Tokyo'"),
        (GOOD.replace("[revenue]", "[revenu]"), "line 10, .*Did you mean 'revenue'"),
        (GOOD.replace("[revenue]", "[revenue"), "invalid YAML"),
        (GOOD.replace("experiment", "experimnt"), "Did you mean 'experiment'"),
        (GOOD.replace("role: events", "role: event"), "line 3, .*Did you mean 'events'"),
        (GOOD.replace("file: log.csv", "table: log, decimal: ','"), "applies to a file"),
        (GOOD.replace("log.csv", "log.csv, columns: {unit: x}"), "Did you mean 'unit_id'"),
        (GOOD.replace(", aggregate: sum", ""), "line 5, .*go together"),
        (GOOD.replace("sum}", "sum, per_unit: true}"), "only to a `ratio`"),
        ("", "sources: This key is required"),
        ("- a list", "key: value"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("${NO_SUCH_VARIABLE}", "environment variable NO_SUCH_VARIABLE"),
        ("mysql://me:hunter2@127.0.0.1/db", "mysql is not supported"),
        ("postgresql://me:hunter2@hunter2@127.0.0.1/db", "not a valid URL"),
        ("hunter2", "not a valid URL"),
        ("duckdb:///:memory:", "local file"),
        ("duckdb:///results.duckdb", "a schema has that name"),
    ],
)
def test_a_bad_warehouse_is_refused_without_its_password(tmp_path, url, message):
    with pytest.raises(InputError, match=message) as refusal:
        open_warehouse(load(tmp_path, f'{GOOD}warehouse: {{url: "{url}"}}'))
    assert "hunter2" not in str(refusal.value)
