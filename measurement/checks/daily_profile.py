"""Makes the daily profile of every source from the mart `source_days`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date

import numpy as np
import pandas as pd

from measurement.checks.calendar import Calendar, turning_days
from measurement.checks.departures import RATIOS, Feed
from measurement.clock import day_number
from measurement.config.project import Config, key_of
from measurement.config.roles import ROLES
from measurement.config.sources import Source
from measurement.privacy import FEWEST_UNITS
from measurement.stats.runs import LONGEST
from measurement.studies.common.findings import OTHERS
from measurement.warehouse.base import Warehouse

COLUMNS = [
    *"""source topic day n_rows n_units repeat_share empty_share zero_share smallest lower_quartile
    median upper_quartile largest total day_covered sampled_share wins expected_wins volume
    usual_volume usual_median note""".split(),
    *RATIOS,
]
_MOST_TOPICS, _LONGEST_PAUSE, _DIGITS = 200, 90, 6
_PLAIN_NAME = re.compile(r"(?:[^\W\d]|[ .:-]){1,60}\d{0,4}")
_COUNTS = ["n_rows", "counted", "size", "source_rows", "repeats", "sampled_rows", "sampled_priced"]
# The marts of the other roles count a repeated row once, whichever source it is in.
_ADDED_UP = ("events", "traffic")


def daily_profile(warehouse: Warehouse, sources: Collection[str], as_of: date) -> pd.DataFrame:
    """It has the stored table's columns, but for `suspect`, and its days are numbers."""
    config = warehouse.project.config
    answer = warehouse.execute(f"select * from {warehouse.marts}.source_days")
    cells = pd.DataFrame(answer.rows, columns=answer.columns, dtype=object)
    days = cells.drop(columns=["source_key", "topic", "checksum"]).astype(float)
    days["source"] = cells["source_key"].map({key_of(name): name for name in sources})
    days["topic"] = cells["topic"].fillna("").astype(str)
    days["role"] = days["source"].map({name: config.sources[name].role for name in sources})
    days["size"] = days["volume"].where(days["role"] == "traffic", days["counted"])
    days["source_rows"] = days.groupby(["source", "day"])["counted"].transform("sum")
    alike = days[["role", "topic", "day"]].assign(checksum=cells["checksum"])
    is_twin = alike.loc[days.sort_values("source").index].duplicated()
    days["is_twin"] = 1.0 * (is_twin & days["role"].isin(_ADDED_UP) & (days["counted"] > 1))
    readers = _readers(config)
    parts = [
        part
        for name, own in days.groupby("source")
        for part in _of_source(config, str(name), own, readers, day_number(as_of))
    ]
    return described(pd.concat(parts, ignore_index=True) if parts else days)


def _readers(config: Config) -> dict[tuple[str, str], list[str]]:
    """By role and topic, the studies that read it. A role with no topics has the empty one."""
    found = defaultdict(list)
    for study in config.studies:
        for role, topics in config.needs(study).topics.items():
            for topic in {"", *topics} if ROLES[role].topic else {""}:
                found[role, topic].append(study)
    return found


def _of_source(
    config: Config,
    name: str,
    days: pd.DataFrame,
    readers: dict[tuple[str, str], list[str]],
    as_of: int,
) -> list[pd.DataFrame]:
    source, calendar = config.sources[name], Calendar.of(config, name)
    busiest = days.groupby("topic")["sampled_units"].max().nlargest(_MOST_TOPICS)
    # Any other name could be a stray cell, or a person's.
    plain = filter(_PLAIN_NAME.fullmatch, busiest.index[busiest >= FEWEST_UNITS])
    named = {topic for role, topic in readers if role == source.role}
    is_shown = days["topic"].isin({"", *named, *plain})
    others = days[~is_shown].groupby("day", dropna=False, as_index=False)[["n_rows", "size"]].sum()
    parts = [others.assign(source=name, topic=OTHERS)] if len(others) else []
    totals = days[days["day"] <= as_of].groupby("day")["counted"].sum()
    for topic, own in days[is_shown].groupby("topic"):
        studies = readers.get((source.role, str(topic)), [])
        turning = turning_days(config, studies)
        for span in _spans(own, totals.index.max()) if studies else ():
            is_judged = own["day"].isin(span)
            judged, own = own[is_judged].set_index("day").reindex(span), own[~is_judged]
            judged = judged.fillna(dict.fromkeys(_COUNTS, 0)).assign(source_rows=totals)
            judged = judged.assign(source=name, topic=topic, role=source.role).reset_index()
            parts.append(_with_departures(judged, source, calendar, turning))
        parts += [own] if len(own) else []
    return parts


def _spans(days: pd.DataFrame, last: float) -> Iterator[pd.Index[float]]:
    """Each stretch of days between long pauses. A stray row from long ago starts no outage."""
    dated = np.sort(days["day"][(days["day"] <= last) & (days["counted"] > 0)])
    for own in np.split(dated, np.flatnonzero(np.diff(dated) > _LONGEST_PAUSE) + 1):
        if len(own):
            end = min(last, own[-1] + LONGEST * (len(own) > 1))
            yield pd.Index(np.arange(own[0], end + 1), name="day")


def _with_departures(
    days: pd.DataFrame, source: Source, calendar: Calendar, turning: set[int]
) -> pd.DataFrame:
    numbers, is_excluded = days.select_dtypes(float), days["day"].isin(calendar.excluded).to_numpy()
    kept = np.where(is_excluded, np.nan, numbers.to_numpy().T)
    cells = dict(zip(numbers.columns, kept, strict=True)) | {"day": days["day"].to_numpy()}
    feed = Feed(source.role, cells, calendar, turning, source.max_silent_days or 0)
    found = pd.DataFrame(feed.departures())
    notes = {"holiday": feed.holidays, "real": calendar.real, "excluded": calendar.excluded}
    found["note"] = days["day"].map({day: k for k, own in notes.items() for day in own})
    return pd.concat([days, found], axis=1)


def sample_columns(days: pd.DataFrame) -> pd.DataFrame:
    """The columns that the macro `sample_statistics` gives rise to. `days` has a `stride`."""
    priced, rounded = days["sampled_priced"].where(days["sampled_priced"] > 0), _rounded
    return days.assign(
        n_units=days["sampled_units"] * days["stride"],
        repeat_share=1 - days["sampled_distinct"] / days["sampled_rows"],
        empty_share=days["sampled_empty"] / priced,
        zero_share=days["sampled_zero"] / priced,
        sampled_share=1 / days["stride"],
        **{k: rounded(days[k]) for k in ("lower_quartile", "median", "upper_quartile", "largest")},
    )


def _rounded(values: pd.Series[float]) -> pd.Series[float]:
    """A long number that strayed into the column of values must not be stored whole."""
    return values.map(lambda value: float(f"{value:.{_DIGITS}g}"))


def described(days: pd.DataFrame) -> pd.DataFrame:
    days = sample_columns(days)
    is_bids, usable = days["role"] == "bids", days["counted"] + days["repeats"]
    distinct = (1 - days["repeat_share"].fillna(0)) * days["counted"]
    days = days.assign(
        topic=days["topic"].astype(object).where(days["topic"] != "", None),
        n_units=days["n_units"].where(days["role"] != "traffic"),
        repeat_share=1 - distinct / usable.where(usable > 0),
        smallest=_rounded(days["smallest"]),
        total=days["total"].where(days["total"].abs() < 1e12, _rounded(days["total"])),
        volume=days["size"],
        wins=(days["sampled_priced"] * days["stride"]).where(is_bids),
        expected_wins=(days["sampled_chance"] * days["stride"]).where(days["missing_values"] == 0),
    )
    found = days.reindex(columns=COLUMNS)
    return found.sort_values(["source", "topic", "day"], ignore_index=True)
