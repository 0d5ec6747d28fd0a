"""8,000 households and 150 spots, broken down by three networks. The headline is the effect on the
exposed, unless a row says so.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from checks.table import Fault, gated, outcome
from helpers import tv_by_hand
from measurement.stats.intervals import Looks
from measurement.studies.tv.comparison import compare
from measurement.studies.tv.descriptions import viewing_percentiles
from measurement.studies.tv.simulator import World, draw, sightings

SHARE = 1


class Panel:
    """The eligible households. A fault changes their rows in place."""

    def __init__(self, seed, **changes):
        self.rng = np.random.default_rng(seed)
        drawn = draw(World(**changes), self.rng)
        self.own = tv_by_hand.households(drawn)
        rows, seen = self.own.viewing.index, sightings(drawn.viewing, drawn.spots)
        networks = drawn.spots.network.to_numpy()[seen.spot]
        self.seen = {
            f"network={n}": np.bincount(seen.household, networks == n, len(drawn.income))[rows]
            for n in range(3)
        }
        self.effects, self.revenue = drawn.effects[rows], self.own.outcomes["store_revenue"]

    @property
    def exposed(self):
        return self.own.viewing.impressions.to_numpy() > 0

    def buy_more(self, who, factor):
        """In every period, and with no change in the campaign's effect."""
        self.revenue[who] *= factor
        self.revenue[who, 2] -= (factor - 1) * self.effects[who]

    def end(self, segment="all"):
        exposed = self.exposed
        own = replace(self.own, impressions={k: each[exposed] for k, each in self.seen.items()})
        found = compare(sample := own.sample(), "tv", Looks())
        tests = [*found.diagnostics, *viewing_percentiles(own, found)[1]]
        truth = np.average(self.effects[exposed], weights=sample.segments.get(segment))
        return outcome(gated("tv", found.estimates, tests), truth, segment=segment)


def plain(seed, **changes):
    return Panel(seed, **changes).end()


def lone_region(share, controls, seed):
    """Its households buy half as much again."""
    panel = Panel(seed)
    inside = panel.exposed & (panel.rng.random(len(panel.effects)) < share)
    inside[panel.rng.choice(np.flatnonzero(~panel.exposed), controls)] = True
    panel.own.attributes["in_region"] = 1.0 * inside
    panel.buy_more(inside, 1.5)
    return panel.end()


def sets_left_on(share, seed):
    """They log five times the hours, and a spot that nobody saw."""
    panel = Panel(seed)
    viewing, is_on = panel.own.viewing, panel.rng.random(len(panel.effects)) < share
    viewing.loc[is_on, ["before_hours", "during_hours", "network_hours", "expected_spots"]] *= 5
    viewing.loc[is_on, "propensity"] = 1 - (1 - viewing.propensity[is_on]) ** 5
    viewing.loc[is_on, "impressions"] += 1
    for spots in panel.own.expected.values():
        spots[is_on] *= 5
    panel.seen["network=0"] += is_on
    return panel.end()


def keen_audience(seed):
    panel = Panel(seed)
    panel.buy_more(panel.seen["network=0"] > 0, 1.5)
    return panel.end("network=0")


HEALTHY = {"None": plain}
FAULTS = [
    Fault("overlap", "1,000 spots reach 77% of the panel", partial(plain, spots=1000)),
    Fault("overlap", "2,000 spots air", partial(plain, spots=2000)),
    Fault(
        "balance",
        "5% of the exposed are in a region with no control",
        partial(lone_region, 0.05, 0),
    ),
    Fault("viewing_percentiles", "10% of the sets are left on", partial(sets_left_on, 0.1)),
    Fault("effective_sample_size", "A panel of 300", partial(plain, households=300)),
    Fault(
        "largest_weight",
        "20% of the exposed are in a region with one control",
        partial(lone_region, 0.2, 1),
    ),
    Fault("placebo", "The exposed buy 50% more anyway", partial(plain, hidden_targeting=0.5)),
    Fault("placebo", "They buy twice as much", partial(plain, hidden_targeting=1)),
    Fault(
        "segment_placebo", "One network's exposed buy 50% more anyway; that network", keen_audience
    ),
]
