"""Linear algebra on tall matrices."""

from collections.abc import Callable, Iterator

import numpy as np

from measurement.stats.moments import Floats

# A column adds nothing once the earlier ones explain all but this share of its squares.
_REDUNDANT = 1e-9
_CELLS_IN_CACHE = 2**16


def chunks(rows: int, width: int) -> Iterator[slice]:
    size = max(_CELLS_IN_CACHE // max(width, 1), 1024)
    return (slice(start, start + size) for start in range(0, rows, size))


def gram(matrix: Floats, weights: Floats | None = None) -> Floats:
    """X'WX, with no copy of X."""
    if weights is None:
        return matrix.T @ matrix
    total, roots = np.zeros((matrix.shape[1],) * 2), np.sqrt(weights)
    for rows in chunks(*matrix.shape):
        part = matrix[rows] * roots[rows, None]
        total += part.T @ part
    return total


def independent(products: Floats) -> list[int]:
    """From a Gram matrix, the columns that earlier columns do not explain."""
    left, kept = products.copy(), []
    for place, size in enumerate(products.diagonal()):
        if size > 0 and left[place, place] > _REDUNDANT * size:
            kept.append(place)
            rest = slice(place + 1, None)
            left[rest, rest] -= np.outer(left[place, rest], left[place, rest] / left[place, place])
    return kept


def inverse(products: Floats) -> Floats:
    """Of a Gram matrix, in standard units. Redundant columns get zeros."""
    kept, result = independent(products), np.zeros_like(products)
    scale = np.outer(*[np.sqrt(products.diagonal()[kept])] * 2)
    result[np.ix_(kept, kept)] = np.linalg.inv(products[np.ix_(kept, kept)] / scale) / scale
    return result


def newton(objective: Callable[[Floats], tuple[float, Floats, Floats]], start: Floats) -> Floats:
    """Minimises a convex mean loss, which gives its value, gradient and Hessian."""
    point, (loss, gradient, hessian) = start, objective(start)
    for _ in range(100):
        step = inverse(hessian) @ gradient
        if (gain := float(step @ gradient)) < 1e-12:
            return point - step
        for size in 0.5 ** np.arange(40):
            trial = objective(point - size * step)
            if trial[0] <= loss - 1e-4 * size * gain:
                point, (loss, gradient, hessian) = point - size * step, trial
                break
        else:
            break
    return point
