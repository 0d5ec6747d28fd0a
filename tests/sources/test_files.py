"""Files as people save them give the clean file's rows, or a message that names the cause."""

import gzip
import re

import duckdb
import pandas as pd
import pytest

from measurement.errors import InputError
from measurement.privacy import reveal
from measurement.sources.columns import wanted_columns
from measurement.sources.files import converted, find_files

HEADER = "unit_id,event,occurred_at,value"
CLEAN = f"{HEADER}\n07,café,2026-03-04 14:30:00,1234.5\nNA,café,2026-03-13 09:00:00,-2\n"
ROWS = [
    ("07", "café", pd.Timestamp("2026-03-04 14:30"), 1234.5),
    ("NA", "café", pd.Timestamp("2026-03-13 09:00"), -2),
]


def read(shop, content, name="events.csv", **settings):
    (shop.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    shop.source("log", "assignments", "unit_id,arm\n")
    shop.settings["sources"]["events"] = {"role": "events", "file": name, **settings}
    shop.settings["metrics"] = {"orders": {"event": "café", "aggregate": "count"}}
    shop.study("any", ["orders"])
    project = shop.project
    wanted = wanted_columns(project.config.sources["events"], [])
    parts, _ = converted(project, "events", find_files(project, "events"), wanted, afresh=False)
    rows = duckdb.from_df(pd.concat(map(pd.read_parquet, parts)))
    return rows.select("unit_id, event, make_timestamp(occurred_at), value").order("all").fetchall()


def respelled(first, second):
    return CLEAN.replace("2026-03-04 14:30:00", first).replace("2026-03-13 09:00:00", second)


SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €"),
    "title": 'Orders, "March"\n\nExported today\n' + CLEAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n,,,\n  \nNA") + "\n\n",
    "headers": CLEAN.replace(HEADER, "Unit ID, EVENT ,Occurred-At,Value"),
    "spaces": CLEAN.replace(",", " , "),
    "money": CLEAN.replace("1234.5", '"$1,234.50"').replace(",-2", ",(2.00)"),
    "offsets": respelled("2026-03-04T23:30:00+09:00", "2026-03-13T09:00Z"),
    "month first": respelled("3/4/2026 2:30 PM", "3/13/2026 9:00 AM"),
    "day first": respelled("04/03/26 14:30", "13/03/26 09:00"),
    "dots": respelled("04.03.2026 14:30", "13.03.2026 09:00"),
    "names": respelled('"Mar 4, 2026 14:30"', "13 March 2026 09:00"),
    "epochs": respelled("1772634600", "1773392400000"),
}


@pytest.mark.parametrize("spelling", SAME)
def test_a_spelling_gives_the_clean_rows(shop, spelling):
    assert read(shop, SAME[spelling]) == ROWS


def test_compression_encodings_and_settings(shop):
    assert read(shop, gzip.compress(CLEAN.encode()), "events.csv.gz") == ROWS
    assert read(shop, CLEAN.encode("utf-16"), encoding="utf-16") == ROWS
    assert read(shop, CLEAN.encode("cp1252"), encoding="cp1252") == ROWS
    unclear = f"{HEADER}\n1,café,03/04/2026,1.234\n".replace(",", ";")
    (row,) = read(shop, unclear, date_order="day_first", decimal=",")
    assert row[2:] == (pd.Timestamp("2026-04-03"), 1234)


def test_a_glob_reads_each_file_in_its_own_layout(shop):
    (shop.folder / "part1.csv").write_text("value;event;occurred_at;unit_id\n5;x;2026-03-01;zz\n")
    assert read(shop, CLEAN, "part2.csv", file="part*.csv") == [
        *ROWS,
        ("zz", "x", pd.Timestamp("2026-03-01"), 5),
    ]


def test_parquet_with_float_ids_and_text_times(shop):
    frame = pd.DataFrame(
        {"unit_id": [7, None], "event": "x", "occurred_at": "2026-03-01", "value": 1}
    )
    assert [row[0] for row in read(shop, frame.to_parquet(), "events.parquet")] == ["7", None]


def test_ids_lose_their_point_zero_only_if_all_have_one(shop):
    rows = f"{HEADER}\n7.0,x,2026-03-01,1\n"
    assert [row[0] for row in read(shop, rows + "10.0,x,2026-03-01,1\n")] == ["10", "7"]
    assert [row[0] for row in read(shop, rows + "7,x,2026-03-01,1\n")] == ["7", "7.0"]


REFUSED = {
    r"line 2: the column 'occurred_at' holds '03/04/2026'.*`date_order`": respelled(
        "03/04/2026", "03/05/2026"
    ),
    r"line 3: the column 'occurred_at' holds '2026-02-30 09:00:00'": CLEAN.replace(
        "03-13", "02-30"
    ),
    r"line 2: the column 'occurred_at' holds '2026-03-04 14:30:00 EST'": CLEAN.replace(
        ":30:00", ":30:00 EST"
    ),
    r"line 2: the column 'occurred_at' holds '46085.6'": respelled("46085.6", "46094.4"),
    r"line 2: the column 'value' holds '1,234'.*`decimal`": CLEAN.replace("1234.5", '"1,234"'),
    r"line 3: the column 'value' holds 'two'": CLEAN.replace(",-2", ",two"),
    r"line 3, has 3 cells where the header has 4": CLEAN.replace(",-2", ""),
    r"line 4, looks like a row of totals": CLEAN + "Total,,,1232.5\n",
    r"line 2, looks like a row of totals": CLEAN.replace("\n07", "\n,,,1232.5,Grand total\n07"),
    r"line 2, has 5 cells": CLEAN.replace("1234.5", "1,234.5"),
    r"line 2, opens a quote that never closes": f'{HEADER},note\n1,x,,1,"a\n2,x,,1,b\n',
    r"has no column 'unit_id'.*columns: \{unit_id": CLEAN.replace("unit_id", "buyer"),
    r"more than one column named 'value'": f"{HEADER},value\n",
    r"not even a header": "",
    r"set the source's `encoding`": CLEAN.encode("cp1252"),
    r"nor CSV in utf-8": CLEAN.encode("utf-16"),
    r"cannot be read": b"PAR1 and then nothing",
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_unclear_or_broken_file_is_refused_with_the_cause(shop, message):
    with pytest.raises(InputError) as refusal:
        read(shop, REFUSED[message])
    assert re.search(f"events.csv.*{message}", reveal(str(refusal.value)))


def test_a_fault_far_into_a_file_is_found(shop):
    rows = "1,x,2026-03-01 10:00:00,1\n" * 200_000
    with pytest.raises(InputError, match="`encoding`"):
        read(shop, f"{HEADER}\n{rows}1,café,2026-03-01,1\n".encode("cp1252"))
    with pytest.raises(InputError, match="cannot be read"):
        read(shop, gzip.compress(f"{HEADER}\n{rows}".encode())[:-200], "events.csv.gz")
