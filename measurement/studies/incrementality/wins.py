"""Learns the chance of winning an auction from the bids that were submitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from measurement.stats.linear import gram, newton
from measurement.stats.moments import Floats
from measurement.studies.incrementality.design import Design

FOLDS = 2
# Bids are grouped into steps of this much in their logarithm, about the usual bid.
STEP = 0.2


def _terms(design: Design, steps: NDArray[Any], levels: Sequence[NDArray[Any]]) -> Floats:
    size = np.clip(steps * STEP, -3, 3)
    flags = (
        own[:, None] == np.arange(1, len(each.labels))
        for each, own in zip(design.logged, levels, strict=True)
    )
    return np.column_stack([np.ones(len(size)), size, size**2, size**3, *flags])


def learn_wins(design: Design, cells: Floats) -> list[list[float]]:
    """A logit for each fold, fitted on the other folds' units.

    `cells` has the fold, the bid's step and each level, and then the bids submitted and won.
    """
    folds, steps, *levels, submitted, won = cells.T
    terms = _terms(design, steps, levels)

    def fit(rows: NDArray[np.bool_]) -> list[float]:
        tries, wins, size = submitted * rows, won * rows, submitted @ rows + 1

        def objective(point: Floats) -> tuple[float, Floats, Floats]:
            scores = terms @ point
            chance = expit(scores)
            # A light ridge settles a level that always wins, or that these folds lack.
            loss = tries @ np.logaddexp(0, scores) - wins @ scores + point @ point / 2
            gradient = (tries * chance - wins) @ terms + point
            hessian = gram(terms, tries * chance * (1 - chance)) + np.eye(len(point))
            return loss / size, gradient / size, hessian / size

        return list(map(float, newton(objective, np.zeros(terms.shape[1]))))

    return [fit(folds != fold) for fold in range(FOLDS)]


def predict_wins(design: Design, columns: Sequence[NDArray[Any]]) -> Floats:
    """For submitted and withheld bids alike. `columns` has the fold, the step and each level."""
    folds, steps, *levels = columns
    scores = _terms(design, steps, levels) @ np.array(design.win_models).T
    return np.asarray(expit(scores[np.arange(len(folds)), folds]))
