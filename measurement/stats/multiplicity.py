"""P-values that allow for a family of comparisons."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from measurement.stats.moments import Floats

type Correction = Literal["bonferroni", "holm", "benjamini_hochberg", "none"]


def corrected(
    p_values: Sequence[float], method: Correction, alpha: float, planned: int | None = None
) -> tuple[Floats, Floats]:
    """The adjusted p-values, and for each the error rate of an interval that agrees with it.

    Comparisons that were `planned` but have no p-value count as not significant.
    """
    given, size = np.asarray(p_values, float), planned or len(p_values) or 1
    order = np.argsort(given, kind="stable")
    ranked, ranks = given[order], np.arange(1, len(given) + 1)
    if method == "holm":
        ranked = np.maximum.accumulate(ranked * (size + 1 - ranks))
        # A test past the first that fails is held to the same level as that one.
        levels = alpha / (size + 1 - np.minimum(ranks, (ranked <= alpha).sum() + 1))
    elif method == "benjamini_hochberg":
        ranked = np.minimum.accumulate((ranked * size / ranks)[::-1])[::-1]
        levels = np.full(len(given), alpha * max(int((ranked <= alpha).sum()), 1) / size)
    else:
        size = size if method == "bonferroni" else 1
        ranked, levels = ranked * size, np.full(len(given), alpha / size)
    back = np.argsort(order)
    return np.minimum(ranked, 1)[back], levels[back]
