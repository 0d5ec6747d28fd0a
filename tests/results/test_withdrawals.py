"""No state of the work folder, no clock and no removed study erases or masks a run."""

import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from helpers import feeds
from helpers.marks import SERVERS, slow, together
from helpers.rows import one
from measurement.pipeline import publish

pytestmark = together("history")


def shown(shop):
    return sorted(set(shop.read("estimates").as_of.astype(str)))


def again(shop, as_of):
    return shop.publish(as_of, *shop.outcomes.values())


def test_an_older_work_folder_takes_back_what_was_published_since(stock_run, tmp_path):
    shop = stock_run("2026-03-08")
    shutil.copytree(shop.folder / ".measure", tmp_path / "saved")
    again(shop, "2026-03-09")
    assert shop.command("withdraw", "checkout", "--as-of", "2026-03-08").returncode == 0
    shutil.copytree(tmp_path / "saved", shop.folder / ".measure", dirs_exist_ok=True)
    again(shop, "2026-03-10")
    assert list(shop.read("estimate_history").groupby("as_of").size()) == [4, 4, 4]
    assert list(shop.read("runs").sort_values("run_number").withdrawn_because.notna()) == [1, 0, 0]


@pytest.mark.parametrize("share", [0, 0.3, 0.6])
@pytest.mark.parametrize("name", [".measure/warehouse.duckdb", "measurement.duckdb"])
def test_either_truncated_file_is_made_again_from_the_other(stock_run, name, share):
    shop = stock_run("2026-03-08")
    whole = (file := shop.folder / name).read_bytes()
    file.write_bytes(whole[: int(share * len(whole))])
    again(shop, "2026-03-09")
    assert len(shop.read("estimate_history")) == 8


@pytest.mark.parametrize("engine", SERVERS)
def test_a_run_under_a_wrong_clock_hides_no_other(stock_run, monkeypatch, engine):
    shop = stock_run("2026-03-08", engine)
    for error, as_of in ((365, "2026-12-01"), (0.5, "2026-03-09"), (-30, "2026-03-09")):
        with monkeypatch.context() as clock:
            clock.setattr(publish, "now", lambda error=error: datetime.now() + timedelta(error))
            again(shop, as_of)
    last = one(shop.read("runs"), run_number=4)
    assert set(shop.read("estimates").run_id) == {last.run_id}


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_a_withdrawn_run_stays_in_the_history_and_is_never_reused(stock_run, engine):
    shop = stock_run("2026-03-14", engine)
    shop.run("2026-03-15")
    assert shop.outcomes["checkout"].reuses
    done = shop.command("withdraw", "checkout", "--reason", "The prices were wrong.")
    assert "now show nothing" in done.stdout
    assert (shown(shop), len(shop.read("estimate_history"))) == ([], 8)
    assert "2 of its runs are withdrawn. The prices" in shop.command("explain", "checkout").stdout
    assert shop.command("withdraw", "checkout").returncode == 2
    shop.run("2026-03-15")
    assert (shown(shop), shop.outcomes["checkout"].reuses) == (["2026-03-15"], None)


def test_withdrawn_numbers_do_not_come_back_from_a_run_that_computed_them_too(stock_run):
    shop = stock_run("2026-03-08")
    for _ in range(3):
        shop.publish("2026-03-09", *stock_run("2026-03-14").outcomes.values())
    done = shop.command("withdraw", "checkout", "--run", shop.read("estimates").run_id[0])
    assert "numbers are the same" in done.stdout
    assert "as of 2026-03-08" in shop.command("withdraw", "checkout").stdout


def test_the_advice_to_run_for_an_earlier_day_leads_to_a_visible_result(shop, stock_run):
    assert feeds.stock(shop, end=None).run("2026-04-30") == 3
    assert "earlier --as-of" in shop.outcomes["checkout"].reason
    shop.publish("2026-03-08", *stock_run("2026-03-08").outcomes.values())
    assert shown(shop) == ["2026-03-08"]
    assert "as of 2026-03-08" in shop.command("explain", "checkout").stdout


def test_a_renamed_study_leaves_the_current_views_and_stays_in_the_history(stock_run):
    shop = stock_run("2026-03-08")
    studies = shop.settings["studies"]
    studies["renamed"] = studies.pop("checkout")
    shop.publish("2026-03-09", replace(shop.outcomes["checkout"], study="renamed"))
    assert set(shop.read("estimates").study) == set(shop.read("checks").study) == {"renamed"}
    assert set(shop.read("estimate_history").study) == {"checkout", "renamed"}
