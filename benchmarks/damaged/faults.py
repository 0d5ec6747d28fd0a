"""Draws the kind, the days and the size of a fault."""

import numpy as np
import pandas as pd

DAY = pd.Timedelta(days=1)
FACTORS = [100, 100, 0.01, 1000, 10, 150, 7.2, 1.35, 0.78]


def _days(rng, times, first, last, *, lasting=0.0):
    """Up to four days or, with the chance `lasting`, all from some day on."""
    begins = first + rng.integers((last - first).days + 1) * DAY
    length = 10_000 if rng.random() < lasting else rng.choice([1, 1, 2, 3, 4])
    return (times >= begins) & (times < begins + length * DAY)


def _some(rng, rows):
    """All of them half the time, and otherwise 30% to 90%."""
    return rng.random(len(rows)) < (1 if rng.random() < 0.5 else rng.uniform(0.3, 0.9))


def of_log(kind, rng, rows, time, value, first, last):
    times = rows[time]
    days, lasting = _days(rng, times, first, last), _days(rng, times, first, last, lasting=0.6)
    match kind:
        case "outage":
            return rows[~(days & _some(rng, rows))]
        case "hours lost":
            begins = first + pd.Timedelta(days=rng.uniform(0, (last - first).days))
            return rows[~times.between(begins, begins + pd.Timedelta(hours=rng.uniform(6, 60)))]
        case "trickle":
            dying = _days(rng, times, first, last - DAY, lasting=1)
            return rows[~dying | (rng.random(len(rows)) < 10 ** rng.uniform(-2.5, -0.5))]
        case "one arm":
            days = _days(rng, times, first, last, lasting=0.25)
            return rows[~(days & _some(rng, rows) & (rows.arm == rng.choice(["old", "new"])))]
        case "loaded twice":
            return pd.concat([rows, rows[(days | (rng.random() < 0.3)) & _some(rng, rows)]])
        case "unit":
            return rows.assign(**{value: rows[value] * np.where(lasting, rng.choice(FACTORS), 1)})
        case "zeros":
            return rows.assign(**{value: rows[value].mask(lasting & _some(rng, rows), 0)})
        case "absurd value":
            inside = rows.index[times.between(first, last + DAY) & (rows[value] > 0)]
            size = rows[value][inside].median() * 10 ** rng.uniform(2, 7)
            return rows.assign(**{value: rows[value].mask(rows.index == rng.choice(inside), size)})
        case "wins unlogged":
            span = lasting | (rng.random() < 0.4)
            won = rows.won & ~(span & (rng.random(len(rows)) < rng.uniform(0.1, 0.9)))
            return rows.assign(won=won, cost=rows.cost * won)
        case "last day":
            return rows[times < last + pd.Timedelta(days=rng.uniform(0.1, 0.9))]


def of_series(kind, rng, wide, first, last):
    """It strikes the target, one control, or the whole feed. A brief dip or doubling of the whole
    feed is what a holiday or a sale looks like, so those faults strike one series."""
    controls = [name for name in wide if name != "target"]
    names = [["target"], [rng.choice(controls)], list(wide)][rng.choice(3, p=[0.6, 0.2, 0.2])]
    names = ["target"] if len(names) > 1 and kind in ("outage", "zeros", "loaded twice") else names
    days, lasting = (_days(rng, wide.index, first, last, lasting=each) for each in (0, 0.6))
    where, factor = {
        "outage": (days, rng.uniform(0.1, 0.7)),
        "zeros": (days | (lasting & (rng.random() < 0.3)), 0),
        "loaded twice": (days, 2),
        "unit": (lasting, rng.choice(FACTORS)),
        "absurd value": (wide.index == wide.index[days][0], 10 ** rng.uniform(1.5, 6)),
        "last day": (wide.index == last, rng.uniform(0.1, 0.8)),
    }[kind]
    wide = wide.copy()
    wide.loc[where, names] *= factor
    return wide
