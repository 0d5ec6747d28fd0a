"""Each setting's revenue and satisfactions, by every method and on either half of the auctions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa

from measurement.stats import replay as kernel
from measurement.stats.auction import Page
from measurement.stats.clicks import WORTH_TERMS, ClickModel
from measurement.stats.importance import WEIGHTED_METHODS, Bounded, Value, Weighted
from measurement.stats.moments import Floats, Sums
from measurement.stats.streams import Integers
from measurement.studies.common.auctions import CLUSTERS, Auctions

REPLAY, LOGGED = "replay", -1
CHOOSING, VALUING, BOTH = (0,), (1,), (0, 1)
_CANDIDATES_FOR_GRADIENTS = 200_000


@dataclass(frozen=True)
class Replayed(Sums):
    # By cluster: all auctions, and those with a random λ.
    counts: Floats
    sums: Floats
    gradients: Floats
    # By half, the auctions that the gradients are summed over.
    sampled: Floats
    # By cluster, for auctions that were not shuffled: their three real values, and their number.
    served: Floats


@dataclass(frozen=True)
class Replayer:
    """It travels to Spark's executors."""

    page: Page
    settings: Floats
    models: Sequence[ClickModel]
    max_weight: float
    candidates: int

    def __call__(self, rows: pa.Table) -> Replayed:
        log = Auctions(rows, self.page)
        return self.replay(log, log.clusters, *log.groups())

    def replay(
        self, log: Auctions, clusters: Integers, groups: Integers, partners: Floats
    ) -> Replayed:
        slopes = np.array([each.slopes for each in self.models])
        sums = np.zeros((CLUSTERS, len(self.settings) + 1, kernel.SUMS))
        gradients = np.zeros((2, len(self.settings) + 1, 3, slopes.shape[1] + WORTH_TERMS))
        sampled = log.numbers // 2 % max(self.candidates // _CANDIDATES_FOR_GRADIENTS, 1) == 0
        ads, own, observed = (e.take(log.tie_order, 0) for e in (log.ads, log.own, log.observed))
        kernel.replay(
            *(ads, own, observed, log.starts, log.lambdas, groups, partners, clusters),
            *(self.page, self.settings, slopes, np.array([each.worths for each in self.models])),
            *(float(self.max_weight), sampled, sums, gradients),
        )
        counts = [np.bincount(clusters, own, CLUSTERS) for own in (None, groups[:, 1] > 0)]
        served = np.vstack([log.served.T, np.ones(len(clusters))]) * ~log.is_shuffled
        return Replayed(
            np.array(counts, float),
            sums,
            gradients,
            np.bincount(clusters % 2, sampled, 2).astype(float),
            np.array([np.bincount(clusters, own, CLUSTERS) for own in served]),
        )


@dataclass(frozen=True, eq=False)
class Values:
    found: Replayed
    models: Sequence[ClickModel]
    # For each satisfaction, the least and the most that one ad has brought.
    extremes: Floats

    @classmethod
    def of(cls, found: Replayed, models: Sequence[ClickModel], outcomes: Floats) -> Self:
        return cls(
            found, models, np.array([outcomes.min(0, initial=0), outcomes.max(0, initial=0)]).T
        )

    @property
    def is_randomised(self) -> bool:
        return bool(self.found.counts[1].reshape(-1, 2).sum(0).min() > 0)

    @property
    def freedom(self) -> float:
        return max(np.count_nonzero(self.found.counts[0]) / 2 - 1, 1)

    def auctions(self, setting: int, method: str) -> Floats:
        """By cluster, how many a value rests on."""
        weighted = self.found.served[-1] if setting == LOGGED else self.found.counts[1]
        return np.asarray(self.found.counts[0] if method == REPLAY else weighted)

    def _sums(self, setting: int, halves: tuple[int, ...]) -> tuple[Floats, Floats]:
        is_in = np.isin(np.arange(CLUSTERS) % 2, halves)
        return self.found.counts * is_in, self.found.sums[:, setting].T * is_in

    def replayed(self, setting: int, metric: int, halves: tuple[int, ...] = BOTH) -> Value:
        """Its noise is that of the auctions, and that of each half's model."""
        (counts, _), sums = self._sums(setting, halves)
        mean = Value.mean(sums[kernel.PREDICTED + metric], counts)
        pulls = [mean.pulls]
        for half, model in enumerate(self.models):
            share = counts[half::2].sum() / counts.sum() / max(self.found.sampled[half], 1)
            slopes, worths = np.split(
                self.found.gradients[half, setting, metric] * share, [-WORTH_TERMS]
            )
            pulls += [
                slopes @ model.slope_noise,
                worths @ model.worth_noise[metric - 1] * (metric > 0),
            ]
        return Value(mean.estimate, np.concatenate(pulls))

    @cache  # noqa: B019
    def methods(
        self, setting: int, metric: int, halves: tuple[int, ...] = BOTH
    ) -> dict[str, Bounded]:
        found = {REPLAY: Bounded.exact(self.replayed(setting, metric, halves))}
        if not self.is_randomised:
            return found
        if setting == LOGGED:
            # The random λ's are only a part of what was served, and may be unlike the rest.
            served = self.found.served * np.isin(np.arange(CLUSTERS) % 2, halves)
            mean = Bounded.exact(Value.mean(served[metric], served[-1]))
            return found | dict.fromkeys(WEIGHTED_METHODS, mean)
        (_, counts), sums = self._sums(setting, halves)

        def room(prices: Floats, ads: Floats) -> tuple[Floats, Floats]:
            """From no ad being clicked to all of them."""
            least, most = self.extremes[metric - 1]
            return (least * ads, most * ads) if metric else (0 * prices, prices)

        unexplored, clipped = (
            sums[at : at + 2] for at in (kernel.UNEXPLORED_ROOM, kernel.CLIPPED_ROOM)
        )
        weighted = Weighted(
            counts,
            sums[kernel.WEIGHT],
            sums[kernel.WEIGHTED + metric],
            sums[kernel.CLIPPED + metric],
            float(sums[kernel.UNEXPLORED].sum() / counts.sum()),
            room(*unexplored),
            room(*(unexplored + clipped)),
        )
        return found | weighted.methods()

    def per_random_auction(self, setting: int, *places: int) -> Value:
        (_, counts), sums = self._sums(setting, BOTH)
        return Value.mean(sums[list(places)].sum(0), counts)

    def misfit(self, setting: int, metric: int) -> Value:
        return self.per_random_auction(setting, kernel.MISFIT + metric)

    def tilt(self, setting: int, metric: int) -> Value:
        """The model's value of the weighted random auctions, less its value of all auctions."""
        if setting == LOGGED:
            return Value(0, np.zeros(CLUSTERS))
        (counts, _), sums = self._sums(setting, BOTH)
        places = kernel.TILT + metric, kernel.PREDICTED_IF_RANDOM + metric
        whole = Value.mean(sums[kernel.PREDICTED + metric], counts)
        return self.per_random_auction(setting, *places) + whole * -1

    def unexplored(self, setting: int) -> float:
        return self.per_random_auction(setting, kernel.UNEXPLORED).estimate

    def effective_size(self, setting: int) -> float:
        weight, squares = self.found.sums[:, setting, [kernel.WEIGHT, kernel.SQUARED_WEIGHT]].sum(0)
        return float(weight**2 / (squares or 1))
