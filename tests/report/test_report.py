"""The report, in a real browser. The demo's pages are opened by tests/test_wheel.py."""

import re
import shutil

import numpy as np
import pytest
import vl_convert

from helpers import feeds
from helpers.browser import assert_sound, visit
from helpers.marks import SERVERS, slow

ODD = """<img src=x onerror="document.title='run'"> {{ 7*7 }} it's "odd" </script>"""
FORMULA = "=1+1"


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_names_stay_text_and_a_withheld_result_shows_no_number(new_shop, engine):
    shop = feeds.stock(new_shop(engine))
    del shop.settings["report"]
    log = feeds.assignments().replace({"new": ODD})
    shop.source("log", "assignments", log)
    shop.source(
        "users", "units", log[["unit_id"]].assign(group=np.resize([ODD, FORMULA], len(log)))
    )
    shop.settings["metrics"][FORMULA] = feeds.METRICS["revenue"]
    study = shop.settings["studies"].pop("checkout") | {
        "metrics": [FORMULA],
        "segments": "group",
        "owner": ODD,
    }
    shop.settings["owners"] = {ODD: {}}
    shop.settings["studies"] = {
        f"../{ODD}": study,
        "broken": study | {"allocation": {"old": 9, ODD: 1}},
        "early": study | {"start": "2026-04-01", "end": "2026-04-02"},
    }
    for day in ("2026-03-12", "2026-03-15"):
        assert shop.run(day) == 3
    index, odd, broken, early = pages = sorted(visit(shop.folder / "report"), key=_order)
    assert_sound(pages)
    assert all(f"../{ODD}" in page["text"] for page in (index, odd))
    assert f"{FORMULA}: over time" in odd["text"]
    assert "49" not in odd["title"]
    assert "The study broken needs attention" in index["text"]
    assert "too early to tell" in early["text"]
    assert ("withheld" in broken["text"], broken["charts"], "interval" in broken["text"]) == (
        True,
        0,
        False,
    )


@slow
def test_a_source_s_page_and_data_docs_show_its_suspect_days(shop):
    del feeds.stock(shop).settings["report"]
    orders = feeds.purchases().assign(event=ODD)
    del shop.settings["sources"]["orders"]
    shop.source("orders", "events", orders[orders.occurred_at.dt.day != 6])
    shop.settings["sources"][ODD] = shop.settings["sources"].pop("orders")
    shop.settings["metrics"] = {"revenue": {"event": ODD, "aggregate": "sum"}}
    shop.settings["studies"]["checkout"]["metrics"] = ["revenue"]
    assert shop.run("2026-03-15") == 3
    assert shop.command("report").returncode == 0
    assert_sound(pages := visit(report := shop.folder / "report", "sources"))
    (own,) = (page for page in pages if page["title"] == ODD)
    assert "1 suspect day" in pages[0]["text"]
    assert re.search(r"Suspect days.*2026-03-06\s+0\s.*no_outage", own["text"], re.DOTALL)
    assert own["charts"] == 1
    docs = [page["text"] for page in visit(report, "data-docs") if "Failed" in page["text"]]
    assert [f"{ODD} 2026-03-06" in text for text in docs] == [True]


@slow
def test_only_charts_whose_rows_changed_are_drawn_again(shop, monkeypatch):
    del feeds.stock(shop).settings["report"]
    drawn, convert = [], vl_convert.vegalite_to_svg
    monkeypatch.setattr(
        vl_convert, "vegalite_to_svg", lambda *a, **k: drawn.append(a) or convert(*a, **k)
    )
    counts, images = [], []
    # The sources' charts end with their rows, on 20 March.
    for day in ("2026-03-12", "2026-03-20", "2026-03-21"):
        shop.run(day)
        (page,) = (shop.folder / "report/studies").iterdir()
        images.append(set(re.findall("base64,[^>]+", page.read_text())))
        counts.append(len(drawn))
    assert counts[0] < counts[1] == counts[2]
    assert images[0] != images[1] == images[2]


def _order(page):
    return (page["title"] != "Studies", page["title"])


def test_a_report_follows_the_configuration_and_never_overwrites_other_files(shop, stock_run):
    outcome = stock_run("2026-03-14").outcomes["checkout"]
    feeds.stock(shop).settings["report"] = "pages"
    assert "no results yet" in shop.command("report").stderr
    (own := shop.folder / "pages/index.html").parent.mkdir()
    own.write_text("mine")
    assert shop.publish("2026-03-15", outcome)[0].status == "published"
    assert own.read_text() == "mine"
    shutil.rmtree(own.parent)
    shop.publish("2026-03-15", outcome)
    shop.settings["studies"]["renamed"] = shop.settings["studies"]["checkout"]
    (shop.folder / "orders.csv").write_text("no,such,columns\n")
    assert shop.run("2026-03-16", "checkout") == 2
    assert "so this is from before" in own.read_text()
    assert "has not been run yet" in own.read_text()
    del shop.settings["studies"]["checkout"]
    shop.publish("2026-03-16")
    assert [page.name[:7] for page in (own.parent / "studies").iterdir()] == ["renamed"]
