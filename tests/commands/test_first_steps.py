"""Proposing a configuration, validating one, and reading every role's files as people save them."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import yaml

from helpers import feeds
from helpers.shop import measure
from measurement.commands.init import write_project
from measurement.commands.validate import validate_project
from measurement.config.roles import ROLES
from measurement.errors import InputError
from measurement.pipeline.build import inspect
from measurement.pipeline.runner import new_batch
from measurement.sources.proposal import propose
from measurement.warehouse import open_warehouse


@pytest.mark.parametrize("role", ROLES)
def test_a_role_s_own_columns_are_recognised(role):
    headers = [name.replace("_", " ").title() for name in ROLES[role].required]
    found = propose([*headers, "Colour"])
    assert (found.role, found.missing, found.others, found.settings()) == (role, [], ["Colour"], {})


@pytest.mark.parametrize(
    ("headers", "role"),
    [
        ("user_id variant timestamp", "assignments"),
        ("customer_id order_id created_at total", "events"),
        ("user_id country plan", "units"),
        ("anonymous_id user_id", "identities"),
        ("day region sales", "series"),
        ("location Y date", "series"),
        ("Day Campaign Cost", "series"),
        ("refund_id customer_id refunded_on refund_amount", "events"),
        ("customer_id store date amount", "events"),
        ("day device visits revenue", "traffic"),
        ("household channel start end", "tv_viewing"),
        ("spot_id campaign station air_date air_time length rate", "tv_spots"),
        ("request_id campaign user_id time sent submit_probability won cost_micros", "bids"),
        ("customer_id country signup_date", "units"),
        ("AccountID BillingDate AmountBilled", "events"),
        ("Day Device Clicks CTR Revenue(micros)", "traffic"),
        ("request_id ts account_id max_cpc pCTR q1 q2 w1 w2 slot cpc clicked", "auctions"),
    ],
)
def test_usual_names_are_recognised(headers, role):
    assert propose(headers.split()).role == role


def test_init_proposes_a_study_for_tables(shop, postgres, monkeypatch):
    monkeypatch.setenv("SHOP_URL", postgres.url())
    feeds.stock(shop).settings["warehouse"] = {"url": "${SHOP_URL}"}
    shop.execute(
        """create schema drafted; create table drafted.log (user_id int, "Variant" text);
        insert into drafted.log values (1, 'Control'), (2, 'b');
        create table drafted.orders (user_id int, created_at timestamp, amount float)"""
    )
    write_project(shop.folder / "new", ["drafted.log", "drafted.orders"], "SHOP_URL", "utf-8")
    text = (shop.folder / "new/measurement.yml").read_text()
    metrics = ["orders_value", "orders_count"]
    assert yaml.safe_load(text)["studies"]["test"] == {
        "kind": "experiment",
        "control": "Control",
        "metrics": metrics,
        "start": "TODO",
        "end": "TODO",
        "primary": ["TODO"],
    }
    assert postgres.url() not in text


def test_init_takes_a_role_and_validate_lists_all_that_is_left_to_fill_in(tmp_path):
    (tmp_path / "log.csv").write_text("who,side\n1,control\n2,b\n")
    write_project(tmp_path, [f"assignments={tmp_path / 'log.csv'}"], None, "utf-8")
    with pytest.raises(InputError) as caught:
        validate_project(tmp_path)
    for key in ("columns.unit_id", "columns.arm", "test.control", "test.metrics", "test.start"):
        assert f"{key}: Fill this in." in str(caught.value)


def drafted(folder, **files):
    for name, rows in files.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    write_project(folder, [str(folder / f"{name}.csv") for name in files], None, "utf-8")
    return yaml.safe_load((folder / "measurement.yml").read_text())


def test_init_proposes_what_each_test_s_log_shows_and_leaves_the_rest_open(tmp_path):
    log, lag = feeds.assignments(), pd.Timestamp.now() - pd.Timestamp("2026-03-11")
    logs = {
        "ended": log,
        "live": log.assign(assigned_at=log.assigned_at + lag).replace({"old": "A", "new": "B"}),
        "one_mailing": log.assign(assigned_at=feeds.START),
    }
    refunds = feeds.purchases().drop(columns="event")
    found = drafted(
        tmp_path, log=pd.concat(logs, names=["experiment"]).reset_index(0), refunds=refunds
    )
    ended, live, mailing = (found["studies"][name] for name in logs)
    assert (ended["start"], ended["end"]) == (date(2026, 3, 1), date(2026, 3, 10))
    assert (ended["control"], ended["primary"]) == ("old", ["TODO"])
    assert ended["experiment_id"] == "ended"
    assert (live["control"], "end" in live, mailing["end"]) == ("TODO", False, "TODO")
    assert {metric["good"] for metric in found["metrics"].values()} == {"TODO"}
    assert measure(tmp_path, "run").returncode == 2
    assert not (tmp_path / "measurement.duckdb").exists()


def test_init_takes_nothing_for_an_id_or_an_amount_that_the_rows_contradict(tmp_path):
    orders = feeds.purchases().reset_index(names="order_id").drop(columns="event")
    found = drafted(
        tmp_path,
        orders=pd.concat([orders, orders[:500]]).assign(currency="EUR"),
        items=pd.concat([orders.assign(sku=1), orders.assign(sku=2)]),
        priced=orders.rename(columns={"value": "price"}).assign(quantity=2),
        abroad=orders.assign(currency=np.resize(["EUR", "JPY"], len(orders))),
    )
    columns = {name: source.get("columns", {}) for name, source in found["sources"].items()}
    assert (columns["orders"], columns["items"]) == ({"event_id": "order_id"}, {})
    assert {"orders_count", "items_rows"} < found["metrics"].keys()
    assert columns["priced"]["value"] == "TODO"
    filters = {name: own["where"] for name, own in found["metrics"].items() if "where" in own}
    assert filters == {"abroad_value": {"currency": "TODO"}}


def test_a_faulty_key_does_not_hide_the_problems_of_its_entry(shop):
    feeds.stock(shop, window_days=-1, owner="nobody", control="olde")
    shop.settings["sources"]["orders"] |= {"timezone": "Mars", "file": "gone.csv"}
    shop.save()
    with pytest.raises(InputError) as caught:
        validate_project(shop.folder)
    for words in ("window_days", "'nobody'", "'olde'", "timezone", "gone.csv"):
        assert words in str(caught.value)


def test_validate_gives_every_problem_at_once_with_its_line(shop):
    feeds.stock(shop, windw_days=3, control="olde")
    shop.settings["metrics"]["odd"] = {"event": "purchase", "aggregate": "mean"}
    shop.source("more", "events", "user,when,event\nu1,2026-03-01,view\n")
    shop.study("typo", ["revenu"])
    shop.study("follows", ["odd"])
    shop.save()
    with pytest.raises(InputError) as caught:
        validate_project(shop.folder)
    lines, problems = (
        (shop.folder / "measurement.yml").read_text().splitlines(),
        str(caught.value).splitlines(),
    )
    found = {
        lines[int(each.split()[2].strip(",")) - 1].split(":")[0].strip(): each for each in problems
    }
    assert list(found) == ["more", "aggregate", "checkout", "windw_days", "metrics"]
    assert "'unit_id'" in found["more"]
    assert "'occurred_at'" in found["more"]
    for key, hint in {"checkout": "old", "windw_days": "window_days", "metrics": "revenue"}.items():
        assert f"Did you mean {hint!r}" in found[key]


def test_money_in_micros_gives_the_same_result(shop):
    rows, metrics = feeds.purchases(), feeds.stock(shop).settings["metrics"]
    rows["value"] = (rows.value * 1e6).round().astype(int)
    forms = {
        "value_micros": {"columns": {"value": "value_micros"}},
        "Revenue (micros)": {"columns": {"value": "Revenue (micros)"}},
        "value": {"micros": "value"},
    }
    for header, settings in forms.items():
        own = rows.assign(event=header).rename(columns={"value": header})
        shop.source(header, "events", own, **settings)
        metrics[header] = {"event": header, "aggregate": "sum"}
    shop.settings["studies"]["checkout"]["metrics"] = ["revenue", *forms]
    shop.run("2026-03-15")
    found = shop.read("estimates", "is_headline").set_index("metric").estimate
    assert found.to_dict() == pytest.approx(dict.fromkeys(["revenue", *forms], found["revenue"]))


CELLS = {
    "text": ["Zürich", "07"],
    "number": [1234.5, 1.0],
    "time": pd.to_datetime(["2026-03-14 09:30", "2026-04-02 18:05"]),
}


def as_excel_saves_it(rows):
    rows = rows.rename(columns=lambda name: f" {name.replace('_', ' ').upper()}")
    table = rows.to_csv(
        index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", lineterminator="\r\n"
    )
    return f"\ufeffExport\r\n\r\n{table}{';' * (rows.shape[1] - 1)}\r\n".encode(), {}


def as_an_old_program_saves_it(rows):
    words = rows.map(
        lambda cell: "Yes" if cell == 1 else f"${cell:,.2f}" if isinstance(cell, float) else cell
    )
    return words.to_csv(index=False, date_format="%m/%d/%Y %I:%M %p").encode("cp1252"), {
        "encoding": "cp1252"
    }


def with_epoch_micros(rows):
    times = {
        name: rows[name].astype("datetime64[us]").astype(int)
        for name in rows.select_dtypes("datetime")
    }
    return rows.assign(**times).to_csv(index=False, sep="\t").encode("utf-16"), {
        "encoding": "utf-16"
    }


@pytest.mark.parametrize("save", [as_excel_saves_it, as_an_old_program_saves_it, with_epoch_micros])
def test_every_role_s_file_is_read_as_the_clean_one_is(shop, save):
    feeds.stock(shop)
    for name, role in ROLES.items():
        rows = pd.DataFrame({field: CELLS[content] for field, content in role.required.items()})
        content, settings = save(rows)
        shop.source(f"clean_{name}", name, rows)
        shop.source(f"saved_{name}", name, "", **settings)
        (shop.folder / f"saved_{name}.csv").write_bytes(content)
    with open_warehouse(shop.project) as warehouse:
        bindings = inspect(warehouse, new_batch(shop.project, date(2026, 4, 3))).bindings
        assert bindings.faults == {}
        for name, role in ROLES.items():
            clean, saved = (
                warehouse.rows(
                    f"select {', '.join(role.required)} from "
                    f"{bindings.found[f'{each}_{name}'].relation} order by all"
                )
                for each in ("clean", "saved")
            )
            assert (saved, len(saved)) == (clean, 2)


@pytest.mark.parametrize(
    ("role", "field", "cells", "values"),
    [
        ("tv_spots", "duration_seconds", [":30", "00:01:05"], [30, 65]),
        ("bids", "submit_probability", ["7.5%", "70 %"], [0.075, 0.7]),
        ("bids", "cost", ["1", "--"], [1, None]),
        ("pairs", "unit_id", ["-Xq1", "'=1+1"], ["-Xq1", "=1+1"]),
    ],
)
def test_cells_as_exports_write_them(shop, role, field, cells, values):
    rows = pd.DataFrame({name: CELLS[content] for name, content in ROLES[role].required.items()})
    feeds.stock(shop).source("export", role, rows.assign(**{field: cells}))
    with open_warehouse(shop.project) as warehouse:
        found = inspect(warehouse, new_batch(shop.project, date(2026, 4, 3))).bindings.found
        read = warehouse.execute(f"select {field} from {found['export'].relation} order by 1").rows
    assert [cell for (cell,) in read] == values
