"""A cell of the user's data appears on their terminal, and nowhere else."""

import pytest

from helpers import feeds
from helpers.marks import SERVERS
from helpers.rows import one

EMAIL = "someone@example.com"


def assert_only_on_the_terminal(shop, webhook, status):
    shop.settings["owners"] = {"data": {"notify": [webhook.url]}}
    for study in shop.settings["studies"].values():
        study["owner"] = "data"
    del shop.settings["report"]
    done = shop.command("run", "--as-of", "2026-03-15")
    assert done.returncode == status
    views = [shop.read(name).to_csv() for name in ("runs", "check_history", "estimates", "alerts")]
    files = [*shop.folder.glob("report/**/*.html"), *shop.folder.glob(".measure/**/*.log")]
    assert webhook.messages
    assert EMAIL not in str([views, webhook.messages, [file.read_text() for file in files]])
    return done.stdout + done.stderr


def test_broken_files_and_tables_are_named_by_their_place_and_stop_only_their_studies(
    shop, webhook
):
    feeds.stock(shop).settings["warehouse"] = {"url": "duckdb:///shop.duckdb"}
    header = "unit_id,occurred_at,value\n"
    files = {"headless": f"{EMAIL},2026-03-02,1\n", "shifted": f"{header}1,2026-03-02,{EMAIL}\n"}
    for name, text in files.items():
        shop.source(name, "events", text, constants={"event": name})
    shop.settings["sources"]["february"] = {"role": "events", "table": "february"}
    shop.settings["sources"]["february"]["constants"] = {"event": "february"}
    shop.execute("create table february as select 1 unit_id, '2026-02-30 10:00:00' occurred_at")
    shop.source("mismapped", "events", feeds.purchases().assign(event=EMAIL))
    for name in (*files, "february", "absent"):
        shop.settings["metrics"][name] = {"event": name, "aggregate": "count"}
        shop.study(name, [name])
    assert assert_only_on_the_terminal(shop, webhook, 2).count(EMAIL) >= 3
    runs = shop.read("runs")
    assert "shifted.csv, line 2: the column 'value'" in one(runs, study="shifted").reason
    assert "'occurred_at' holds a value which is not a time" in one(runs, study="february").reason
    assert one(runs, study="checkout").status == "published"


@pytest.mark.parametrize("engine", SERVERS)
def test_an_engine_s_complaint_loses_the_cell_and_dbt_s_log_exists(new_shop, webhook, engine):
    shop = feeds.stock(new_shop(engine))
    shop.settings["warehouse"] = shop.settings["warehouse"] or {"url": "duckdb:///shop.duckdb"}
    shop.execute(
        f"""create table raw_{engine} as select '{EMAIL}' as cell;
        create view typed_{engine} as select 1 as unit_id, 'purchase' as event,
            date '2026-03-02' as occurred_at, cast(cell as float) as value from raw_{engine}"""
    )
    shop.settings["sources"]["orders"] = {"role": "events", "table": f"typed_{engine}"}
    printed = assert_only_on_the_terminal(shop, webhook, 1)
    assert EMAIL in printed
    assert str(log := shop.folder / ".measure/dbt/logs/dbt.log") in printed
    assert "(a cell)" in log.read_text()
