"""Experiments with long tails and a known truth, one for each kind of metric and design.

Each gives both potential outcomes. The truth is read from a draw of four million units.
"""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from measurement import readout


def people(rng, count, tail="lognormal"):
    """The treatment scales a unit's outcome by up to 1.2, and most for those who trigger."""
    habit = rng.normal(size=count)
    latent = 0.8 * habit + 0.6 * rng.normal(size=count)
    before = np.exp(0.8 * habit + 0.6 * rng.normal(size=count))
    untreated = np.exp(1.5 * latent)
    if tail == "pareto":
        untreated = (1 + np.exp(1.7 * latent)) ** (1 / 1.2)
    elif tail == "counts":
        untreated = rng.poisson(3 * np.exp(latent)).astype(float)
    elif tail == "rate":
        untreated = 1.0 * (latent > 1.3)
    elif tail == "sparse":
        untreated = untreated * (rng.random(count) < 0.2)
    triggered = rng.random(count) < 0.3
    treated = untreated * (1 + 0.2 * triggered)
    if tail in ("counts", "rate"):
        treated = untreated + triggered * (rng.random(count) < 0.2) * (
            tail == "counts" or latent < 1.3
        )
    return pd.DataFrame(
        {"y0": untreated, "y1": treated, "before": before, "triggered": triggered}
        | {"orders": 1 + rng.poisson(np.exp(latent)), "group": rng.integers(0, 3, count)}
        | {"chance": 0.5, "draw": np.arange(count), "stage": 0}
    )


def clusters(rng, count, size=25, spread=1.0):
    """Sizes are log-normal, and a cluster's members share a factor."""
    sizes = np.ceil(size * rng.lognormal(-(spread**2) / 2, spread, count // size)).astype(int)
    members = np.repeat(np.arange(len(sizes)), sizes)
    shared = rng.lognormal(0, 0.4, len(sizes))[members]
    frame = people(rng, len(members))
    mild = frame.y0**0.5
    return frame.assign(y0=mild * shared, y1=mild * shared * 1.1, draw=members)


def uneven_events(rng, count):
    """Events in units of about five. Only those that trigger gain, and one in nine is treated."""
    frame = clusters(rng, count, size=5)
    triggered = (rng.random(len(frame)) < 0.3)[frame.draw]
    return frame.assign(y1=frame.y1.where(triggered, frame.y0), triggered=triggered, chance=1 / 9)


def ramp(rng, count, first=0.1):
    """Early units are worth twice as much and gain more, and only a tenth of them are treated."""
    frame = people(rng, count)
    early = rng.random(count) < 0.4
    untreated = frame.y0**0.7 * (1 + early)
    gain = 1 + frame.triggered * (0.2 + 0.2 * early)
    return frame.assign(
        y0=untreated, y1=untreated * gain, stage=~early, chance=np.where(early, first, 0.5)
    )


@dataclass(frozen=True, eq=False)
class World:
    metric: dict = field(default_factory=dict)
    draw: object = people
    count: int = 5000
    shape: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)

    def units(self, rng):
        frame = self.draw(rng, self.count, **self.shape)
        is_treated = rng.random(len(frame))[frame.draw] < frame.chance
        return frame.assign(arm=is_treated * 1, y=frame.y1.where(is_treated, frame.y0))

    def read(self, seed):
        metric = self.metric if "ratio" in self.metric else {"column": "y", **self.metric}
        units = self.units(np.random.default_rng(seed))
        options = {"covariates": "before", **self.options}
        return readout(units, arm="arm", control=0, metrics={"y": metric}, **options)

    @cache  # noqa: B019
    def population(self, estimand):
        frame = self.draw(np.random.default_rng(1), 4_000_000, **self.shape)
        return frame[frame.triggered] if estimand == "triggered" else frame

    @cache  # noqa: B019
    def truth(self, estimand, caps=()):
        """`caps` are those that were published, since they define the metric."""
        frame = self.population(estimand)
        if "quantile" in self.metric:
            return np.diff(np.quantile(frame[["y0", "y1"]], self.metric["quantile"], axis=0))[0]
        if not caps:
            return (frame.y1 - frame.y0).mean()
        untreated, treated, orders = frame[["y0", "y1", "orders"]].to_numpy()[:400_000].T
        if len(caps) == 1:
            return (treated.clip(max=caps[0]) - untreated.clip(max=caps[0])).mean()
        kept = [np.minimum(caps[0] / y, caps[1] / orders).clip(max=1) for y in (untreated, treated)]
        return kept[1] @ treated / (kept[1] @ orders) - kept[0] @ untreated / (kept[0] @ orders)

    def trial(self, seed):
        result = self.read(seed)
        caps = tuple(float(f"{each:.2g}") for each in result.details["caps"].get("cap", ()))
        rows = result.estimates[result.estimates.segment.isin(["all", "group=0"])]
        return [
            {"segment": row.segment, "estimand": row.estimand, "method": row.method}
            | {"covered": 1.0 * (row.ci_lower <= self.truth(row.estimand, caps) <= row.ci_upper)}
            | {"variance_reduction": row.variance_reduction}
            for row in rows.itertuples()
            if row.std_error >= 0 and row.method != "dilution"
        ]


TRIGGER, CLUSTER = {"triggered": "triggered"}, {"cluster": "draw"}
WORLDS = {
    "median, with triggers": World({"quantile": 0.5}, options=TRIGGER),
    "90th percentile, Pareto": World({"quantile": 0.9}, shape={"tail": "pareto"}),
    "99th percentile": World({"quantile": 0.99}, count=20_000),
    "90th percentile, 80% zeros": World({"quantile": 0.9}, shape={"tail": "sparse"}),
    "90th percentile of counts": World({"quantile": 0.9}, shape={"tail": "counts"}),
    "90th percentile of events": World({"quantile": 0.9}, clusters, 10_000, {"size": 5}, CLUSTER),
    "90th percentile of events, with triggers, 8 to 1": World(
        {"quantile": 0.9}, uneven_events, 20_000, options=CLUSTER | TRIGGER
    ),
    "retention, with triggers": World(shape={"tail": "rate"}, options=TRIGGER),
    "distinct count": World(shape={"tail": "counts"}),
    "filtered sum, 80% zeros": World(shape={"tail": "sparse"}),
    "winsorised Pareto, with triggers": World(
        {"winsorise": 0.99}, shape={"tail": "pareto"}, options=TRIGGER
    ),
    "winsorised ratio": World({"ratio": ["y", "orders"], "winsorise": 0.99}),
    "segment": World(options={"segments": "group"}),
    "400 clusters": World({}, clusters, 10_000, options=CLUSTER),
    "60 clusters": World({}, clusters, 1500, options=CLUSTER),
    "20 clusters": World({}, clusters, 500, {"spread": 0.5}, CLUSTER),
    "median, 200 clusters": World({"quantile": 0.5}, clusters, options=CLUSTER),
    "ramp, with triggers": World({}, ramp, 10_000, options={"stage": "stage", **TRIGGER}),
    "ramp, median": World({"quantile": 0.5}, ramp, 10_000, options={"stage": "stage"}),
    "ramp from 5%, 95th percentile": World(
        {"quantile": 0.95}, ramp, 10_000, {"first": 0.05}, {"stage": "stage"}
    ),
}


def many_comparisons(seed, correction="bonferroni", count=6000):
    """Five arms and twenty skewed, correlated metrics, with no effect anywhere."""
    rng = np.random.default_rng(seed)
    values = np.exp(0.5 * rng.normal(size=(count, 1)) + 0.8 * rng.normal(size=(count, 20)))
    frame = pd.DataFrame(values).add_prefix("y").assign(arm=rng.integers(0, 5, count))
    result = readout(frame, arm="arm", control=0, metrics=list(frame)[:20], correction=correction)
    return {
        "any significant": (result.estimates.p_value <= 0.05).any(),
        "any significant once adjusted": (result.estimates.adjusted_p_value <= 0.05).any(),
        "any arm shipped": (result.details["decisions"].decision == "ship").any(),
    }


def at_the_margin(seed):
    """The treatment takes exactly the 10% that is tolerated, in every segment alike."""
    rng = np.random.default_rng(seed)
    frame = people(rng, 6000).assign(arm=rng.integers(0, 2, 6000))
    frame["y"] = frame.y0**0.7 * (1 - 0.1 * frame.arm)
    options = {"margins": {"y": "10%"}, "segments": "group", "covariates": "before"}
    details = readout(frame, arm="arm", control=0, metrics="y", **options).details
    return {
        "shipped at the margin": details["decisions"].decision[0] == "ship",
        "effects said to differ": details["heterogeneity"].effects_differ[0],
    }
