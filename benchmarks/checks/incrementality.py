"""12,000 units and 290,000 bids, of which 30% are withheld, with kernels of 3 and 18 hours. A study
is read at its end. The headline is the conversions that an impression causes.
"""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from checks.table import Fault, gated, outcome
from helpers import bids_by_hand
from measurement.stats.intervals import Looks
from measurement.studies.common.findings import Estimate
from measurement.studies.incrementality import attribution, methods
from measurement.studies.incrementality.design import Outcome
from measurement.studies.incrementality.model import Model, Tests, randomisation_checks
from measurement.studies.incrementality.moments import summarise
from measurement.studies.incrementality.simulator import DAYS, World, draw

SHARE = 0.5


def reconciliation(model, rows):
    units, slots, times = (rows[name].to_numpy() for name in ("unit", "slot", "time"))
    converters = rows.filter(np.isin(units, units[(slots == 0) & (times >= 0)]))
    warehouse = SimpleNamespace(map_units=lambda own, summarise: summarise(own))
    streams = SimpleNamespace(warehouse=warehouse, of_converters=lambda: converters)
    (rule,), (credit,) = attribution.share_out([model], streams)
    return attribution.reconciliation(model, rule, credit)


def study(seed, fault=None, **changes):
    world, rng = World(**changes), np.random.default_rng(seed)
    drawn = draw(world, rng)
    rows = bids_by_hand.stream(fault(drawn, rng) if fault else drawn)
    design = bids_by_hand.design_of(world, rows, outcomes=[Outcome("web_orders", 0, False)])
    model = Model(design, summarise(design, rows), 0)
    tests = Tests(Looks.continual(0.05, DAYS, {DAYS: 1}), is_final=True)
    like = Estimate(metric=model.metric, treatment="", estimand="", method="", status="blocked")
    estimates = list(methods.rows(model.solution, 0, like, Looks(), model.products.clusters - 1))
    found = [*randomisation_checks(design, model.moments, tests), model.strength_check()]
    if any(row.published and row.method == model.method for row in estimates):
        found += [*model.checks(tests), reconciliation(model, rows)]
    return outcome(gated("incrementality", estimates, found), drawn.per_impression)


def with_bids(drawn, **columns):
    return replace(drawn, bids=drawn.bids.assign(**columns))


def misstated(drawn, _):
    return with_bids(drawn, submit_probability=0.7)


def stale_chances(drawn, _):
    bids = drawn.bids
    return with_bids(
        drawn, win_probability=bids.win_probability * np.where(bids.submitted, 1, 0.95)
    )


def slow_clock(hours, drawn, _):
    events = drawn.conversions
    return replace(drawn, conversions=events.assign(time=events.time - hours * 3600))


def lost_long_shots(drawn, _):
    chances, won = drawn.bids.win_probability, drawn.bids.won
    return with_bids(drawn, won=won & (chances > chances[won].quantile(0.2)))


def lost_wins(share, drawn, rng):
    return with_bids(drawn, won=drawn.bids.won & (rng.random(len(drawn.bids)) > share))


def broken(fault=None, **changes):
    return partial(study, fault=fault, **changes)


HEALTHY = {"None": study}
FAULTS = [
    Fault(
        "submit_rate",
        "69% are submitted, and the log says 70%",
        broken(misstated, submit_probability=0.69),
    ),
    Fault("arms_alike", "Withheld bids log a chance of winning 5% too low", broken(stale_chances)),
    Fault(
        "earlier_conversions",
        "The conversions' clock is an hour behind",
        broken(partial(slow_clock, 1)),
    ),
    Fault("earlier_conversions", "It is 8 hours behind", broken(partial(slow_clock, 8))),
    Fault(
        "instrument_strength",
        "1,000 units, and 1% withheld",
        broken(units=1000, submit_probability=0.99),
    ),
    Fault(
        "over_identification",
        "The least likely fifth of the wins are not logged",
        broken(lost_long_shots),
    ),
    Fault("effect_ends", "Most of the effect takes 4 days", broken(delay_hours=96)),
    Fault("holdout_lift", "It takes 10 days", broken(delay_hours=240)),
    Fault("holdout_lift", "The same, with units randomised", broken(delay_hours=240, by_unit=True)),
    Fault("credit_reconciles", "Half of the wins are not logged", broken(partial(lost_wins, 0.5))),
    Fault("credit_reconciles", "90% are not", broken(partial(lost_wins, 0.9))),
]
