"""Alerts, against a real SMTP server and a real webhook."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import pandas as pd
import pytest
from apprise.plugins import pagerduty

from helpers import feeds
from helpers.marks import SERVERS, slow, thorough, together
from helpers.rows import one
from helpers.servers import PostgresServer
from measurement.alerts import outbox
from measurement.errors import WarehouseError
from measurement.studies.common.findings import Diagnostic, Verdict

sharing = together("alerts")


@pytest.mark.parametrize(
    ("engine", "days"),
    [
        ("duckdb", [8, 13, 18, 26]),
        pytest.param("duckdb", range(1, 31), marks=slow),
        pytest.param("postgres", range(1, 31), marks=thorough),
    ],
)
@slow
def test_thirty_days_send_exactly_the_alerts_expected(new_shop, engine, days, webhook, mailbox):
    """The feed is out from the 8th to the 12th, and one study's split breaks from the 18th."""
    shop = new_shop(engine)
    shop.settings["owners"] = {
        "data": {"notify": [mailbox.url]},
        "growth": {"notify": [webhook.url]},
    }
    shop.settings["metrics"] = dict(feeds.METRICS)
    log = pd.concat(
        [feeds.assignments(6000, 30, seed, experiment_id=name) for seed, name in enumerate("ab")]
    )
    for name in "ab":
        shop.study(name, ["revenue", "orders"], start="2026-03-01", window_days=2, owner="growth")
    orders = feeds.purchases(6000, 30, 20_000)
    # One order in twenty arrives five days late.
    arrives = orders.occurred_at.dt.normalize() + pd.to_timedelta(
        5 * (orders.index % 20 == 0), unit="D"
    )
    arrives = arrives.mask(arrives.between("2026-03-08", "2026-03-12"), pd.Timestamp("2026-03-13"))
    lost = (log.experiment_id == "b") & (log.arm == "new") & (log.assigned_at >= "2026-03-18")
    sent = []
    for day in (pd.Timestamp(2026, 3, each) for each in days):
        shop.source("log", "assignments", log if day.day >= 26 else log[~lost], owner="data")
        shop.source("orders", "events", orders[arrives <= day], owner="data")
        status = shop.run(day.date())
        news = [("data", title) for title in mailbox.titles] + [
            ("growth", t) for t in webhook.titles
        ]
        sent += [(day.day, *each) for each in news if each not in [entry[1:] for entry in sent]]
        assert len(news) == len(sent)
        assert (status == 3) == (len(sent) % 2 == 1)
    broke = sent[2][0]
    assert 18 <= broke <= 21
    assert sent == [
        (8, "data", "The source orders needs attention"),
        (13, "data", "Resolved: the source orders"),
        (broke, "growth", "The study b needs attention"),
        (26, "growth", "Resolved: the study b"),
    ]
    body = mailbox.messages[0].get_body(["plain"]).get_content()
    for part in ("fresh (observed 1, expected at most 0)", "a: orders (the headline)", "b: orders"):
        assert part in " ".join(body.split())
    query = webhook.messages[0]["message"].split("To look further:")[1]
    failed = json.loads(shop.command("query", "--format", "json", query).stdout)
    assert [row["check_name"] for row in failed] == ["daily_sample_ratio"]
    assert shop.read("alerts").delivered_at.notna().all()
    assert "late rows" in set(shop.read("restatements").cause)


@pytest.fixture(scope="module")
def blocked(new_shop):
    """The outcome of `broken_split`, for tests of what follows it."""
    shop = broken_split(new_shop())
    shop.run("2026-03-08")
    return shop.outcomes["checkout"]


def broken_split(shop, *urls):
    shop.settings["owners"] = {"growth": {"notify": list(urls)}}
    return feeds.stock(shop, allocation={"old": 9, "new": 1}, owner="growth")


@pytest.mark.parametrize("engine", SERVERS)
def test_an_undelivered_alert_is_retried_in_order_and_only_where_it_failed(
    new_shop, stock_run, engine, webhook, mailbox
):
    shop = broken_split(new_shop(engine), webhook.url, mailbox.url)
    webhook.status = 500
    done = shop.command("run", "--as-of", "2026-03-08")
    assert "could not be sent" in done.stderr
    shop.publish("2026-03-09", sound := stock_run("2026-03-14").outcomes["checkout"])
    webhook.status = 200
    shop.publish("2026-03-10", sound)
    assert (
        webhook.titles
        == mailbox.titles
        == ["The study checkout needs attention", "Resolved: the study checkout"]
    )
    assert (
        "secret-token"
        not in done.stderr + shop.read("alerts").to_csv() + shop.read("runs").to_csv()
    )


@pytest.mark.parametrize("engine", SERVERS)
@slow
def test_a_waiver_publishes_with_a_warning_until_it_expires_and_backfills_page_nobody(
    new_shop, engine, webhook
):
    shop = broken_split(new_shop(engine), webhook.url)
    assert shop.command("backfill", "--from", "2026-03-07", "--to", "2026-03-07").returncode == 3
    waiver = {"check": "sample_ratio", "reason": "Ramped up by hand", "until": "2026-03-08"}
    shop.settings["studies"]["checkout"]["waivers"] = [waiver]
    assert shop.run("2026-03-08") == 0
    row = one(shop.read("estimates"), metric="revenue", is_headline=True)
    assert row.status == "warning"
    assert "waived until 2026-03-08: Ramped up by hand" in row.reason
    assert one(shop.read("checks"), check_name="sample_ratio").status == "waived"
    assert not webhook.messages
    assert shop.run("2026-03-09") == 3
    assert len(webhook.messages) == 1


@sharing
def test_a_lost_feed_does_not_resolve_the_study_s_own_incident(shop, blocked, webhook):
    broken_split(shop, webhook.url).publish("2026-03-08", blocked)
    (shop.folder / "orders.csv").unlink()
    shop.run("2026-03-09")
    assert webhook.titles == [
        "The study checkout needs attention",
        "The source orders needs attention",
    ]


@sharing
def test_names_are_text_in_an_email(shop, blocked, mailbox):
    name, studies = (
        "<b>x</b>\nBcc: a@example.org",
        broken_split(shop, mailbox.url).settings["studies"],
    )
    studies[name] = studies.pop("checkout")
    shop.publish("2026-03-08", replace(blocked, study=name))
    (message,) = mailbox.messages
    assert message["Bcc"] is None
    assert [part.get_content_type() for part in message.walk()] == ["text/plain"]


def stale_for_many(shop, outcome, url):
    """Fifteen studies' outcomes, each blocked by the source `orders`."""
    studies = broken_split(shop, url).settings["studies"]
    found = Diagnostic(suite="events", check="fresh", source="orders", observed=3, detail="Stale.")
    studies |= {f"a study with a long name {n}": studies["checkout"] for n in range(15)}
    verdicts = [Verdict(found, passed=False, expected="at most 0")]
    return [replace(outcome, study=name, verdicts=verdicts) for name in list(studies)[1:]]


@sharing
def test_an_alert_fits_its_channel_and_a_refused_one_holds_up_no_other(shop, blocked, webhook):
    webhook.accepts = lambda sent: (
        len(json.dumps(sent)) <= 1024 and "study check" not in sent["title"]
    )
    many = stale_for_many(shop, blocked, webhook.url)
    shop.publish("2026-03-08", blocked)
    shop.publish("2026-03-09", blocked, *many)
    assert webhook.titles == ["The source orders needs attention"]
    assert "fresh (observed 3" in webhook.messages[0]["message"]
    assert len(one(shop.read("alerts"), name="orders").body) > 1024


@sharing
def test_a_resolution_closes_its_own_incident_on_pagerduty(shop, blocked, webhook, monkeypatch):
    local = f"http://127.0.0.1:{webhook.server.server_port}"
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", local)
    many = stale_for_many(shop, blocked, "pagerduty://routingkey@apikey")
    shop.publish("2026-03-08", blocked, *many)
    shop.publish("2026-03-09", *(replace(each, verdicts=[]) for each in many))
    source, study, resolved = webhook.messages
    assert [each["event_action"] for each in webhook.messages] == ["trigger", "trigger", "resolve"]
    assert resolved["dedup_key"] == source["dedup_key"] != study["dedup_key"]
    assert len(source["payload"]["summary"]) <= 1024


@sharing
def test_an_alert_from_a_clock_that_was_ahead_is_resolved_once(shop, blocked, webhook, monkeypatch):
    with monkeypatch.context() as clock:
        clock.setattr(outbox, "now", lambda: datetime.now() + timedelta(365))
        broken_split(shop, webhook.url).publish("2026-03-08", blocked)
    for day in ("2026-03-09", "2026-03-10"):
        shop.publish(day, replace(blocked, verdicts=[]))
    assert webhook.titles == ["The study checkout needs attention", "Resolved: the study checkout"]


def test_a_warehouse_that_is_down_alerts_once_and_then_resolves(shop, webhook, postgres):
    server = PostgresServer()
    shop.settings |= {
        "warehouse": {"url": server.url()},
        "owners": {"growth": {"notify": [webhook.url]}},
    }
    feeds.stock(shop, owner="growth")
    server.stop()
    try:
        for day in ("2026-03-08", "2026-03-09"):
            with pytest.raises(WarehouseError):
                shop.run(day)
    finally:
        server.start()
    shop.run("2026-03-10")
    server.remove()
    assert webhook.titles == ["The daily run needs attention", "Resolved: the daily run"]
    assert "s3cret" not in str(webhook.messages)
