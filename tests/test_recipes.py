"""The manual's recipes, on tables in each tracker's shape, give the plain logs' result."""

import re
from contextlib import chdir

import duckdb
import pandas as pd
import pytest
import yaml

from helpers import ROOT, feeds
from helpers.marks import slow
from helpers.rows import one
from measurement import readout

PAGE = (ROOT / "docs" / "recipes.md").read_text()
# A third of the users log in before they buy, and their orders then come from a server.
TRACKED = """create table tracked as
    select *, case when logs_in then unit_id end as known, 'device ' || unit_id as device
    from (select *, hash(unit_id) % 3 = 0 as logs_in from rows);
create view views as select * from tracked where arm is not null;
create view orders as
    select * replace (case when not logs_in then device end as device)
    from tracked where arm is null;"""
TABLES = {
    "Segment": """create schema segment;
        create table segment.experiment_viewed as select device as anonymous_id,
            null::text as user_id,
            'checkout' as experiment_id, arm as variation_id, moment as timestamp from views;
        create table segment.order_completed as select id, device as anonymous_id, known as user_id,
            value as revenue, moment as timestamp from orders;
        create table segment.identifies as select device as anonymous_id, known as user_id from
        views""",
    "Google Analytics 4": """copy (
        select epoch_us(moment) as event_timestamp, user_id, device as user_pseudo_id, event_name,
            [
                {key: 'experiment_id', value: {string_value: 'checkout', int_value: null::bigint}},
                {key: 'variation_id', value: {string_value: null, int_value: arm}}
            ] as event_params, {
                purchase_revenue: value * (1 + 99 * logs_in::int), purchase_revenue_in_usd: value,
                transaction_id: id
            } as ecommerce
        from (
            select *, null as user_id, 'experiment_viewed' as event_name from views
            union all select *, known, 'login' from views
            union all select *, known, 'purchase' from orders
        )) to 'ga4/events_20260318.parquet';
        copy (select * replace (event_timestamp + 7200000000 as event_timestamp)
            from 'ga4/events_20260318.parquet')
        to 'ga4/events_intraday_20260318.parquet'""",
    "Snowplow": """create schema atomic;
        create table atomic.events as
        select id || event_name as event_id, user_id, device as domain_userid, event_name,
        se_action,
            'checkout' as se_label, arm::text as se_property,
            value::decimal(18, 2) as tr_total_base, value * (1 + 99 * logs_in::int) as tr_total,
            moment as derived_tstamp, 's' as domain_sessionid
        from (
            select *, null as user_id, 'event' as event_name, 'Experiment Viewed' as se_action from
            views union all select *, known, 'page_view', null from views union all select *, known,
            'transaction', null from orders
        )""",
}


def block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


@pytest.mark.parametrize("tracker", TABLES)
@slow
def test_a_recipe(shop, tracker):
    log, orders = feeds.assignments().eval("arm = 1 * (arm == 'new')"), feeds.purchases()
    orders["id"] = "order " + orders.index.astype(str)
    views = log.rename(columns={"assigned_at": "moment"}).astype({"arm": "Int64"})
    views["id"] = "view " + views.index.astype(str)
    rows = pd.concat([views, *[orders.rename(columns={"occurred_at": "moment"})] * 2])
    section = PAGE.split(f"## {tracker}\n")[1]
    (shop.folder / "ga4").mkdir()
    with chdir(shop.folder), duckdb.connect("shop.duckdb") as warehouse:
        warehouse.register("rows", rows)
        warehouse.execute(TRACKED + TABLES[tracker]).execute(block(section, "sql"))
    shop.settings = yaml.safe_load(block(section, "yaml") + block(PAGE, "yaml"))
    shop.settings["warehouse"] = {"url": "duckdb:///shop.duckdb"}
    assert shop.run("2026-03-18") == 0

    joined = orders.merge(log)
    inside = joined[(joined.occurred_at - joined.assigned_at).dt.days.between(0, 6)]
    log["revenue"] = log.unit_id.map(inside.groupby("unit_id").value.sum()).fillna(0)
    expected = one(readout(log, arm="arm", control=0, metrics="revenue").estimates)
    found = one(shop.read("estimates"))
    assert (found.estimate, found.baseline) == pytest.approx((expected.estimate, expected.baseline))
