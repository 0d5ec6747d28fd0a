"""Values for every level of attributes that have too many for the model itself.

Each level's departure from the model is fitted to what the model leaves of its instrument's moment.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from measurement.stats.moments import Floats, Sums
from measurement.stats.wide import penalised
from measurement.studies.incrementality.credit import Rule
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.model import Model
from measurement.studies.incrementality.moments import Windows
from measurement.studies.incrementality.timeline import Timeline

FOLDS = 4
# An impression with less of its effect in an opportunity's window is left to the noise.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Levels(Sums):
    # The folds' Z'X, one above another, and likewise their Z'e.
    slopes: Any
    misfits: Floats
    variances: Floats
    # By level: impressions, their cost, and their value in the model.
    impressions: Floats


def summarise(
    design: Design, labels: list[pa.Array], rule: Rule, residual: Floats, rows: pa.Table
) -> Levels:
    timeline, starts = Timeline(rows, design), np.cumsum([0, *map(len, labels)])
    windows, bids, size, window = Windows(timeline), timeline.bids, starts[-1], design.windows[-1]
    codes = np.column_stack(
        [
            start + pc.index_in(timeline.texts(f"wide_{n}", timeline.bid_rows), own).to_numpy()
            for n, (start, own) in enumerate(zip(starts, labels, strict=False))
        ]
    )

    def flags(cells: Floats, offsets: Any, width: int) -> sparse.csr_array:
        pointers = np.arange(len(bids) + 1) * len(labels)
        parts = np.repeat(cells, len(labels)), (codes + offsets).ravel(), pointers
        return sparse.csr_array(parts, shape=(len(bids), width))

    instrument = windows.surprise * timeline.chances
    folds = timeline.clusters[bids.units, None] % FOLDS
    instruments = flags(instrument, folds * size, FOLDS * size)
    levels = flags(np.ones(len(bids)), 0, size)
    own, seen = timeline.pairs(bids, -window, window)
    ages, ends = bids.times[own] - timeline.impressions.times[seen], design.stop - bids.times[own]
    delivered = (design.remaining(ages) - design.remaining(ages + ends.clip(max=window))) @ rule.mix
    near = delivered > _NEGLIGIBLE
    shape = len(bids), len(timeline.impressions)
    overlaps = sparse.csr_array((delivered[near], (own[near], seen[near])), shape=shape)
    shown = levels[np.flatnonzero(timeline.won)]
    cells = np.column_stack(
        [np.ones(len(bids)), timeline.of_bids("value"), timeline.features @ rule.values]
    )
    hours, following = windows.following(window)
    return Levels(
        sparse.csr_array(instruments.T @ overlaps @ shown),
        instruments.T @ (following @ residual),
        levels.T @ (instrument**2 * hours),
        shown.T @ cells[timeline.won],
    )


def residual_of(model: Model) -> Floats:
    """Turns the longest window's columns into what the model leaves unexplained."""
    return np.asarray(
        model.adjustments[len(model.design.windows) - 1] @ np.r_[1, -model.fit.coefficients]
    )


def values(found: Levels) -> tuple[Floats, Floats, Floats]:
    """By level: impressions, their cost, and the value of each."""
    size = len(found.variances)
    slopes = [found.slopes[fold * size : (fold + 1) * size] for fold in range(FOLDS)]
    departures = penalised(slopes, list(found.misfits.reshape(FOLDS, size)), found.variances)
    impressions, cost, modelled = found.impressions.T
    return impressions, cost, modelled / np.maximum(impressions, 1) + departures
