import csv
import io
import json
import re

import pytest

from helpers import feeds
from helpers.marks import slow, together
from helpers.shop import Shop

pytestmark = together("cli")


@pytest.fixture(scope="module")
def ran(new_shop):
    shop = feeds.stock(new_shop())
    shop.study("=1+1 [red]", ["orders"], allocation={"old": 9, "new": 1})
    shop.done = shop.process("run", "--as-of", "2026-03-15")
    return shop


def test_run_prints_results_and_progress_apart_and_exits_3_when_blocked(ran):
    assert ran.done.returncode == 3
    assert re.search(r"revenue +new +overall +cuped", ran.done.stdout)
    assert "=1+1 [red]" in ran.done.stdout
    assert "dbt: conversions" in ran.done.stderr
    assert "dbt:" not in ran.done.stdout


def test_query_gives_json_and_csv_with_formulas_made_inert(ran):
    sql = "select distinct study, as_of, -1.5 as loss from results.estimates order by study"
    rows = json.loads(ran.command("query", "--format", "json", sql).stdout)
    assert rows[0] == {"study": "=1+1 [red]", "as_of": "2026-03-15", "loss": -1.5}
    lines = list(csv.reader(io.StringIO(ran.command("query", "--format", "csv", sql).stdout)))
    assert lines[1] == ["'=1+1 [red]", "2026-03-15", "-1.5"]
    assert (
        "600"
        in ran.command(
            "query", "select count(distinct unit_id) from results_marts.exposures"
        ).stdout
    )


def test_analysts_see_what_each_column_means(ran):
    sql = "select comment from duckdb_columns() where schema_name = 'results'"
    comments = [
        row["comment"] for row in json.loads(ran.command("query", "--format=json", sql).stdout)
    ]
    assert "Its standard error." in comments
    assert all(comments)


def test_run_and_validate_give_the_same_account_of_the_rows(ran):
    lines = [
        re.findall(r"^checkout +(log|orders) +([\d,]+) +([\d,]+) *(.*?) *$", text, re.MULTILINE)
        for text in (ran.done.stdout, ran.command("validate", "--as-of", "2026-03-15").stdout)
    ]
    assert lines[0] == lines[1]
    (_, *log), (_, *orders) = lines[0]
    assert log == ["600", "600", ""]
    read, *parts = (int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*", " ".join(orders)))
    assert read == sum(parts) == 6000


def test_explain_says_why_a_result_is_withheld(ran):
    text = ran.command("explain", "=1+1 [red]").stdout
    assert "sample_ratio failed" in text
    assert "against a planned 90.0%" in text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "--study", "chekout"], 2, "Did you mean 'checkout'"),
        (["run", "--as-of", "2999-01-01"], 2, "must be a whole day"),
        (["run", "--as-of", "soon"], 2, "--as-of"),
        (["run", "--project", "nowhere"], 2, "measure init"),
        (["backfill", "--from", "2026-03-02", "--to", "2026-03-01"], 2, "--to must"),
        (["query", "select nothing from results.runs"], 1, "nothing"),
        (["query", "delete from results_store.runs"], 1, "read-only"),
        (["init"], 2, "already exists"),
        (["demo", "."], 2, "already holds a project"),
    ],
)
def test_misuse_gets_a_message_and_no_traceback(ran, arguments, status, message):
    done = ran.command(*arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@slow
def test_what_init_writes_runs_once_the_data_is_there(tmp_path):
    outside = Shop(tmp_path, {})
    assert outside.command("init", "new").returncode == 0
    incomplete = outside.command("validate", "--project", "new")
    assert incomplete.returncode == 2
    assert incomplete.stderr.count("No file matches") == 2
    (tmp_path / "new/data").mkdir()
    feeds.assignments().to_csv(tmp_path / "new/data/assignments.csv", index=False)
    feeds.purchases().to_csv(tmp_path / "new/data/events.csv", index=False)
    with Shop(tmp_path / "new", {}).sharing_the_parse():
        assert outside.command("validate", "--project", "new").returncode == 0
        assert outside.command("--project", "new", "run", "--as-of", "2026-03-15").returncode == 0


def test_validate_reports_every_misspelt_name_at_once(shop):
    feeds.stock(shop, control="Old").settings["metrics"]["revenue"] = {
        "event": "purchases",
        "aggregate": "sum",
    }
    shop.settings["owners"] = {"growth": {"notify": ["nonsense://secret-token"]}}
    done = shop.command("validate")
    assert done.returncode == 2
    for message in ("Did you mean 'old'", "Did you mean 'purchase'", "owners.growth.notify, URL 1"):
        assert message in done.stderr
    assert "secret-token" not in done.stderr
