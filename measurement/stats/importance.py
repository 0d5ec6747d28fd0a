"""A target policy's value from weighted logs, with room for what the logs never explored."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from measurement.stats.moments import Floats

WEIGHTED_METHODS = ("ips", "snips", "clipped")


def tail_shape(weights: Floats) -> float:
    """Hill's estimate, from the largest 3√n. From a half on, the weights have no variance."""
    count = int(min(len(weights) / 5, 3 * sqrt(len(weights))))
    top = np.sort(weights)[-count - 1 :]
    # A few repeated values are a policy's bounded choices, and not a tail.
    if top[0] <= 0 or len(np.unique(top)) < max(count / 2, 5):
        return 0.0
    return float(np.log(top[1:] / top[0]).mean())


@dataclass(frozen=True)
class Value:
    """An estimate with each independent cluster's pull on it."""

    estimate: float
    pulls: Floats

    @classmethod
    def ratio(cls, top: Floats, bottom: Floats) -> Value:
        total = float(bottom.sum()) or 1.0
        estimate = float(top.sum()) / total
        return cls(estimate, (top - estimate * bottom) / total)

    @classmethod
    def mean(cls, sums: Floats, counts: Floats) -> Value:
        own, clusters = cls.ratio(sums, counts), int((counts > 0).sum())
        return cls(own.estimate, own.pulls * sqrt(clusters / max(clusters - 1, 1)))

    @property
    def error(self) -> float:
        return sqrt(self.pulls @ self.pulls)

    def __add__(self, other: Value) -> Value:
        return Value(self.estimate + other.estimate, self.pulls + other.pulls)

    def __mul__(self, factor: float) -> Value:
        return Value(self.estimate * factor, self.pulls * factor)


@dataclass(frozen=True)
class Bounded:
    """A value, with what it would be if all that was not seen were at its worst and its best."""

    value: Value
    least: Value
    most: Value

    @classmethod
    def exact(cls, value: Value) -> Bounded:
        return cls(value, value, value)

    def less(self, other: Value) -> Bounded:
        return Bounded(*(each + other * -1 for each in (self.value, self.least, self.most)))

    def interval(self, critical: float) -> tuple[float, float]:
        own = (self.value, self.least, self.most)
        return (
            min(each.estimate - critical * each.error for each in own),
            max(each.estimate + critical * each.error for each in own),
        )


@dataclass(frozen=True)
class Weighted:
    """Sums by cluster. Each room is the least and the most that some missing weight could add."""

    counts: Floats
    weights: Floats
    rewards: Floats
    clipped_rewards: Floats
    unexplored_share: float
    unexplored_room: tuple[Floats, Floats]
    clipped_room: tuple[Floats, Floats]

    def methods(self) -> dict[str, Bounded]:
        def widened(value: Value, known: Value, room: tuple[Floats, Floats]) -> Bounded:
            return Bounded(value, *(known + Value.mean(each, self.counts) for each in room))

        plain = Value.mean(self.rewards, self.counts)
        normalised = Value.ratio(self.rewards, self.weights)
        clipped = Value.mean(self.clipped_rewards, self.counts)
        return {
            "ips": widened(plain, plain, self.unexplored_room),
            "snips": widened(
                normalised, normalised * (1 - self.unexplored_share), self.unexplored_room
            ),
            "clipped": widened(clipped, clipped, self.clipped_room),
        }
