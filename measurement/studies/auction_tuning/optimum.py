"""The frontier of some settings' values, the best one above given floors, and the floors' cost."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from measurement.stats.moments import Floats


def on_frontier(values: Floats) -> NDArray[np.bool_]:
    """`values` has a row for each setting. True where no other is as good in every column."""
    return np.array(
        [not ((values >= own).all(1) & (values > own).any(1)).any() for own in values], bool
    )


def best_above(revenue: Floats, margins: Floats) -> int | None:
    """`margins` has, for each setting, how far it is sure to be above each floor."""
    allowed = np.flatnonzero((margins >= 0).all(1))
    return int(allowed[revenue[allowed].argmax()]) if len(allowed) else None


def shadow_prices(revenue: Floats, slack: Floats) -> Floats | None:
    """The revenue lost for each unit that a floor is raised, if traffic may mix the settings."""
    if not slack.shape[1]:
        return np.zeros(0)
    unit, units = np.abs(revenue).max() or 1, np.abs(slack).max(0).clip(1e-300)
    best = optimize.linprog(
        -revenue / unit, -(slack / units).T, np.zeros(len(units)), np.ones((1, len(revenue))), [1]
    )
    return np.abs(best.ineqlin.marginals) * unit / units if best.success else None
