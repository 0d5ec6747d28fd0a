"""28 + 14 days of 1,000 rows, whose mix shifts and whose rates rise by 3%. The headline is the
unexplained part. A watch compares one day with eight weeks. It and `backtest` withhold nothing.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from checks.table import Fault, gated, outcome
from helpers import traffic_by_hand
from measurement.studies.kpi_change import outputs
from measurement.studies.kpi_change.simulator import World, draw, truth

SHARE, WORLD = 1, World(rows_per_day=1000, lift=0.03)


@cache
def unexplained():
    """It is the rise in rates at the new mix, so a change in the reference's mix leaves it be."""
    return truth(WORLD)["unexplained"]


def study(fault, seed, has_truth=True):
    rng = np.random.default_rng(seed)
    rows = draw(WORLD, rng)
    found = traffic_by_hand.explained(fault(rows, rng) if fault else rows)
    tests = [*found.overlap_checks(), *found.backtest()]
    result = gated("kpi_change", outputs.estimates(found), tests)
    return outcome(result, unexplained() if has_truth else None, estimand="unexplained")


def watch(fall, seed):
    world = replace(WORLD, supply=0, lift=-fall, reference_days=56)
    rows = draw(world, np.random.default_rng(seed))
    found = traffic_by_hand.explained(rows, traffic_by_hand.START, rolling={})
    result = gated("kpi_change", outputs.estimates(found), outputs.watch(found))
    return outcome(result, estimand="total_change")


def renamed(share, rows, rng):
    is_new = (rows.day >= 0) & (rows.device == "mobile") & (rng.random(len(rows)) < share)
    return rows.assign(device=rows.device.mask(is_new, "Mobile"))


def tied(rows, _):
    return rows[(rows.day >= 0) | ((rows.device == "mobile") == (rows.country == "BR"))]


def rare(rows, rng):
    return rows[(rows.day >= 0) | (rows.device != "mobile") | (rng.random(len(rows)) < 0.003)]


def stepped(size, rows, _):
    return rows.assign(value=rows.value * np.where(rows.day >= -14, 1 + size, 1))


def broken(fault, *sizes, **options):
    return partial(study, partial(fault, *sizes), **options)


HEALTHY = {"None": partial(study, None), "None, on a watched day": partial(watch, 0)}
FAULTS = [
    Fault("overlap", "Mobile, two thirds of the volume, is renamed", broken(renamed, 1)),
    Fault("overlap", "A third of mobile is", broken(renamed, 1 / 3)),
    Fault("balance", "In the reference, Brazil and mobile were the same traffic", broken(tied)),
    Fault("effective_share", "Mobile was 0.3% of the reference", broken(rare)),
    Fault("backtest", "Rates rose 3% in mid-reference", broken(stepped, 0.03, has_truth=False)),
    Fault("backtest", "They rose 10%", broken(stepped, 0.1, has_truth=False)),
    Fault("on_forecast", "The KPI falls 5%", partial(watch, 0.05)),
    Fault("on_forecast", "It falls 15%", partial(watch, 0.15)),
]
