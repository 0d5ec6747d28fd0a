"""Cuts a numeric column into bins of about equal weight, in the same places on every engine."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from measurement.stats.moments import Floats
from measurement.warehouse.base import Warehouse

# Steps in each unit of a grid that is linear near its centre, and logarithmic far from it.
_COARSE, _FINE, _TINY = 64, 1024, 1e-30


def bin_edges(warehouse: Warehouse, rows: str, column: str, weight: str, count: int) -> Floats:
    """The inner edges. A coarse grid finds where the values lie, whatever their outliers."""

    def tally(centre: float, spread: float, fineness: int) -> tuple[Floats, Floats]:
        step = f"floor(asinh(({column} - {centre:.17e}) / {spread:.17e}) * {fineness} + 0.5e0)"
        found = warehouse.execute(
            f"select {step}, sum({weight}) from ({rows}) as own where {column} is not null group "
            "by 1"
        )
        steps, weights = np.array(sorted(found.rows), float).T
        return steps / fineness, weights

    def quantiles(weights: Floats, parts: int) -> NDArray[np.intp]:
        below = weights.cumsum()
        return np.asarray(below.searchsorted(below[-1] * (np.arange(1, parts) - 1e-6) / parts))

    steps, weights = tally(0, _TINY, _COARSE)
    values = _TINY * np.sinh(steps)
    centre = float(values[quantiles(weights, 2)[0]])
    apart = np.flatnonzero(values != centre)
    order = apart[np.argsort(np.abs(values[apart] - centre), kind="stable")]
    spread = abs(values[order[quantiles(weights[order], 2)[0]]] - centre) if len(order) else 0
    spread = float(spread or abs(centre) / _COARSE or 1)
    steps, weights = tally(centre, spread, _FINE)
    cuts = quantiles(weights, count)
    edges = centre + spread * np.sinh(steps[cuts[cuts < len(steps) - 1]] + 0.5 / _FINE)
    # Rounded up to a few digits, for the labels' sake.
    digits = 3 - int(np.floor(np.log10(spread)))
    return np.unique([round(float(edge) + 0.5 * 10.0**-digits, digits) for edge in edges])


def bin_labels(edges: Floats) -> list[str]:
    shown = [f"{edge:.15g}" for edge in edges]
    if not shown:
        return ["any"]
    inner = (f"{low} to {high}" for low, high in pairwise(shown))
    return [f"under {shown[0]}", *inner, f"{shown[-1]} or more"]
