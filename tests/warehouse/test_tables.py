"""Warehouse tables of any column types give the same results, across a clock change."""

import numpy as np
import pandas as pd
import pytest

from helpers.marks import ENGINES
from helpers.rows import one
from measurement.warehouse import open_warehouse

ZONE = "America/New_York"


def logs():
    """Each unit buys every half hour from 31 October, through the hour that New York repeats."""
    times = pd.date_range("2026-10-31 00:15", "2026-11-03", freq="30min", tz="UTC")
    events = pd.DataFrame(
        [(unit, time) for unit in range(4) for time in times], columns=["unit", "time"]
    )
    events["value"] = np.random.default_rng(0).integers(1, 99, len(events))
    wall = events.time.dt.tz_convert(ZONE).dt.tz_localize(None)
    return events.assign(
        wall=wall, read_as=wall.dt.tz_localize(ZONE, ambiguous=np.zeros(len(events), bool))
    )


def effect(events, time, first, last):
    inside = events[(events[time] >= first) & (events[time] < last)]
    return inside.value @ np.where(inside.unit % 2, 0.5, -0.5)


@pytest.mark.parametrize("engine", ENGINES)
def test_every_type_of_id_and_time_is_read_alike(new_shop, engine):
    shop, events = new_shop(engine), logs()
    instant, local = (
        ("timestamp", "timestamp_ntz") if engine == "spark" else ("timestamptz", "timestamp")
    )
    text = "string" if engine == "spark" else "text"
    offsets = events.time.dt.tz_convert(ZONE).map(pd.Timestamp.isoformat)
    forms = {
        "instants": ("bigint", instant, offsets, "time"),
        "clocks": ("decimal(10, 2)", local, events.wall, "read_as"),
        "texts": (
            text,
            text,
            offsets.where(events.index % 2 == 0, events.wall.astype(str)),
            "mixed",
        ),
        "epochs": (
            "float",
            "bigint",
            events.time.map(pd.Timestamp.timestamp).astype(int) * 1000,
            "time",
        ),
        "dates": ("int", "date", events.wall.dt.date, "day_end"),
    }
    events["mixed"] = events.time.where(events.index % 2 == 0, events.read_as.dt.tz_convert("UTC"))
    events["day_end"] = (events.wall.dt.normalize() + pd.Timedelta("23:59:59")).dt.tz_localize(ZONE)
    schema = shop.settings["warehouse"].get("results_schema", "") + "raw"
    shop.settings["timezone"] = ZONE
    shop.source(
        "log",
        "assignments",
        "unit_id,arm,assigned_at\n"
        + "".join(
            f"{unit},{'new' if unit % 2 else 'old'},2026-10-31 06:00:00\n" for unit in range(4)
        ),
    )
    for name in forms:
        shop.settings["sources"][name] = {
            "role": "events",
            "table": f"{schema}.{name}",
            "columns": {"unit_id": "Buyer Id"},
            "constants": {"event": name},
            **({"timezone": ZONE} if name in ("clocks", "texts") else {}),
        }
        shop.settings["metrics"][name] = {"event": name, "aggregate": "sum"}
    shop.study("window", list(forms), window_days=1)
    shop.study("to_end", list(forms), end="2026-11-01")
    shop.settings["sources"]["wrong"] = {"role": "units", "table": f"{schema}.absent"}
    shop.settings["metrics"]["spend"] = {"column": "spend"}
    shop.study("missing_table", ["spend"])
    with open_warehouse(shop.project) as warehouse:
        warehouse.create_schema(schema)
        for name, (id_type, time_type, times, _) in forms.items():
            rows = ", ".join(
                f"({u}, '{t}', {v})"
                for u, t, v in zip(events.unit, times, events.value, strict=True)
            )
            warehouse.execute(
                f"create table {schema}.{name} {warehouse.table_options} "
                f"as select cast(u as {id_type}) as "
                f"{warehouse.quote('Buyer Id')}, cast(t as {time_type}) as occurred_at, v as value "
                f"from (values {rows}) as given(u, t, v)"
            )
    assert shop.run("2026-11-02") == 2
    assert f"The table {schema}.absent does not exist" in shop.outcomes["missing_table"].reason
    rows, start = shop.read("estimates"), pd.Timestamp("2026-10-31 06:00", tz="UTC")
    for study, end in {
        "window": start + pd.Timedelta(days=1),
        "to_end": pd.Timestamp("2026-11-02", tz=ZONE),
    }.items():
        for name, (*_, time) in forms.items():
            assert one(rows, study=study, metric=name).estimate == effect(
                events, time, start, end
            ), (study, name)


def test_text_that_is_no_number_is_refused_with_its_column(shop):
    shop.settings["warehouse"] = {"url": "duckdb:///shop.duckdb"}
    shop.source("log", "assignments", "unit_id,arm\n1,old\n")
    shop.settings["sources"]["orders"] = {"role": "events", "table": "orders"}
    shop.settings["metrics"]["revenue"] = {"event": "purchase", "aggregate": "sum"}
    shop.study("any", ["revenue"])
    shop.execute("""create table orders as select 1 as unit_id, 'purchase' as event,
        date '2026-03-01' as occurred_at, 'ten' as value""")
    done = shop.command("validate")
    assert done.returncode == 2
    assert "the column 'value' holds 'ten'" in done.stderr
