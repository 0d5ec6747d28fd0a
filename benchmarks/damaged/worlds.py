"""Each world draws a study on a healthy feed. Its damage goes into one source."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from damaged import faults
from damaged.faults import DAY

REFERENCE = Path(__file__).parents[3] / "shared/reference"
OF_LOGS = ["outage", "hours lost", "trickle", "loaded twice", "unit", "zeros", "absurd value"]
OF_LOGS.append("last day")
OF_SERIES = ["outage", "zeros", "loaded twice", "unit", "absurd value", "last day"]


@dataclass(frozen=True)
class Case:
    """In its settings and rows, NAME stands for the name that the study is given."""

    study: dict
    # By role, the rows.
    logs: dict
    estimand: str
    first: pd.Timestamp
    last: pd.Timestamp
    kinds: list
    # From a kind of damage and a generator, the role and its damaged rows.
    damage: Callable


@cache
def _read(name, *times):
    return pd.read_csv(REFERENCE / name, parse_dates=list(times))


def _day(rng, first, last):
    return pd.Timestamp(first) + rng.integers((pd.Timestamp(last) - pd.Timestamp(first)).days) * DAY


def _dates(start, end):
    return {"start": start.date(), "end": end.date()}


def _experiment(rng, rows, start, enrolment, window, pre_days):
    """Units enter all at once or one by one. The effect is on values, or adds or removes rows."""
    log = pd.DataFrame({"unit_id": rows.unit_id.unique()})
    log["arm"] = rng.choice(["old", "new"], len(log))
    log["assigned_at"] = start + pd.to_timedelta(rng.uniform(0, enrolment, len(log)), "D").floor(
        "s"
    )
    rows, lift = rows.merge(log), rng.choice([0, 0.05, 0.1, 0.3, 1, -0.3])
    treated = (rows.arm == "new") & (rows.occurred_at >= rows.assigned_at)
    if rng.random() < 0.6:
        rows["value"] = rows.value * (1 + lift * treated)
    else:
        chosen = treated & (rng.random(len(rows)) < abs(lift))
        extra = rows[chosen].assign(occurred_at=lambda own: own.occurred_at + pd.Timedelta("7s"))
        rows = pd.concat([rows, extra], ignore_index=True) if lift > 0 else rows[~chosen]
    end = start + max(enrolment - 1, 0) * DAY
    study = {"kind": "experiment", "control": "old", "metrics": ["NAME"], **_dates(start, end)}
    study |= {"window_days": window, "pre_days": pre_days}
    last = end + window * DAY
    rows = rows[rows.occurred_at < last + DAY]

    def damage(kind, rng):
        return "events", faults.of_log(kind, rng, rows, "occurred_at", "value", start, last)

    logs = {"assignments": log, "events": rows}
    return Case(study, logs, "overall", start, last, [*OF_LOGS, "one arm", "one arm"], damage)


def grocery(rng):
    rows = _read("grocery_baskets.csv.gz", "at")
    rows = rows.rename(columns={"household": "unit_id", "at": "occurred_at"})
    enrolment, window = [(0, 21), (0, 14), (7, 14), (14, 7)][rng.integers(4)]
    start = _day(rng, "2017-02-01", pd.Timestamp("2018-01-01") - (enrolment + window) * DAY)
    rows = rows[rows.occurred_at >= start - rng.choice([28, 120]) * DAY].drop(columns="store")
    return _experiment(rng, rows, start, enrolment, window, 28)


def _minutes():
    rows = _read("site_minutes.csv.gz", "time")
    return rows.assign(time=rows.time.dt.tz_localize(None), visits=rows.value.round().clip(0))


def visits(rng):
    """The site's real visits, each given to one of 20,000 users and a random value."""
    rows = _minutes()
    times = rows.time.repeat(rng.binomial(rows.visits.astype(int), 0.3)).reset_index(drop=True)
    rows = pd.DataFrame(
        {"occurred_at": times + pd.to_timedelta(rng.integers(0, 60, len(times)), "s")}
    )
    rows["unit_id"] = (20_000 * rng.random(len(rows)) ** 2).astype(int)
    rows["value"] = rng.lognormal(2, 1, len(rows)).round(2)
    return _experiment(rng, rows, _day(rng, "2017-10-19", "2017-10-23"), 3, 5, 3)


def conversion_rate(rng):
    """The site's real visits by the minute, with conversions drawn at a rate that may change."""
    rows, start = _minutes(), _day(rng, "2017-10-22", "2017-10-26")
    last = start + 4 * DAY
    rate = np.where(rows.traffic_source == "email", 0.1, 0.05) * (
        1 + 0.3 * (rows.time.dt.hour > 11)
    )
    rate = rate * np.where(rows.time >= start, rng.choice([1, 1.1, 0.7]), 1)
    rows = rows.assign(volume=rows.visits, value=rng.binomial(rows.visits.astype(int), rate) * 1.0)
    rows = rows[rows.time < last + DAY].rename(columns={"time": "date"}).drop(columns="visits")
    study = {
        "kind": "kpi_change",
        "supply": "traffic_source",
        "analysis": [start.date(), last.date()],
    }
    study["reference"] = [(start - n * DAY).date() for n in (5, 1)]

    def damage(kind, rng):
        return "traffic", faults.of_log(kind, rng, rows, "date", "value", start, last)

    return Case(study, {"traffic": rows}, "total_change", start, last, OF_LOGS, damage)


def _impact(rng, wide, start, days):
    """The effect is steady, or a launch that fades."""
    last = start + (days - 1) * DAY
    wide = wide.loc[start - 200 * DAY : last].astype(float)
    shape = 3 * 0.6 ** np.arange(days) if rng.random() < 0.25 else np.ones(days)
    wide.loc[start:, "target"] *= (1 + rng.choice([0, 0.05, 0.1, 0.3, 1, -0.3]) * shape).clip(0.1)
    study = {
        "kind": "impact",
        "target": "NAME target",
        "controls": "NAME c*",
        **_dates(start, last),
    }

    def long(wide):
        rows = wide.rename_axis(index="date", columns=None).reset_index()
        return rows.melt("date", var_name="series").dropna()

    def damage(kind, rng):
        return "series", long(faults.of_series(kind, rng, wide, start, last))

    return Case(study, {"series": long(wide)}, "average", start, last, OF_SERIES, damage)


def wikipedia(rng):
    wide = _read("wikipedia_views.csv", "date").set_index("date")
    target, days = rng.choice(wide.columns), rng.choice([14, 28])
    wide = wide.rename(columns=lambda name: "target" if name == target else f"c {name}")
    return _impact(
        rng, wide, _day(rng, "2015-10-01", pd.Timestamp("2017-01-02") - days * DAY), days
    )


def geo(rng):
    """The target is the total of some areas of the untreated group, and 15 others are controls."""
    rows = _read("google_geo.csv", "date").query("geo_group == 1")
    wide = rows.pivot_table(index="date", columns="geo", values="sales", fill_value=0)
    areas = rng.permutation(wide.columns)
    target = wide[areas[15 : 15 + rng.choice([1, 5, 20])]].sum(axis=1)
    wide = wide[areas[:15]].add_prefix("c ").assign(target=target)
    return _impact(rng, wide, _day(rng, "2015-02-09", "2015-03-25"), 14)


def campaign(rng):
    """No real bid log with a holdout is public. An impression costs about 1, and returns 2."""
    start, users = _day(rng, "2026-01-05", "2026-11-01"), 12_000
    activity = rng.gamma(2, 0.5, users)
    who = np.repeat(np.arange(users), rng.poisson(8 * activity))
    busy = np.tile(rng.lognormal(0, 0.15, 7), 5) * rng.lognormal(0, 0.05, 35)

    def days(count, first):
        shares = busy[14 + first :]
        return first + rng.choice(len(shares), count, p=shares / shares.sum()) + rng.random(count)

    when, chance = days(len(who), 0), rng.uniform(0.3, 0.9, len(who))
    submitted = rng.random(len(who)) < 0.6
    won = submitted & (rng.random(len(who)) < chance)
    bids = pd.DataFrame({"opportunity_id": range(len(who)), "unit_id": who, "submitted": submitted})
    bids = bids.assign(submit_probability=0.6, win_probability=chance.round(3), won=won)
    bids["cost"] = won * rng.gamma(4, 0.25, len(who)).round(4)
    organic = np.repeat(np.arange(users), rng.poisson(0.3 * activity))
    caused = won & (rng.random(len(who)) < 0.05)
    times = np.r_[days(len(organic), -14), when[caused] + rng.exponential(0.3, caused.sum())]
    orders = pd.DataFrame({"unit_id": np.r_[organic, who[caused]]})
    orders["value"] = rng.gamma(4, 10, len(orders)).round(2)
    for rows, own in ((bids, when), (orders, times)):
        rows["occurred_at"] = start + pd.to_timedelta(own, "D").floor("s")
    last, orders = start + 20 * DAY, orders[times < 21]
    study = {"kind": "incrementality", "metrics": ["NAME"], **_dates(start, last)}

    def damage(kind, rng):
        strike = partial(faults.of_log, kind, rng, time="occurred_at", first=start, last=last)
        if kind == "wins unlogged" or rng.random() < 0.5:
            return "bids", strike(rows=bids, value="cost")
        return "events", strike(rows=orders, value="value")

    logs, kinds = {"bids": bids, "events": orders}, [*OF_LOGS, "wins unlogged"]
    return Case(study, logs, "roas", start, last, kinds, damage)


WORLDS = {
    each.__name__: each for each in (grocery, visits, conversion_rate, wikipedia, geo, campaign)
}
