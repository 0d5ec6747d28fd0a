"""Penalised instrumental variables for many sparse features, with no dense matrix."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, cg

from measurement.stats.moments import Floats

# As multiples of a typical feature's information.
_PENALTIES = 10.0 ** np.arange(3, -2.1, -0.5)


def _ridge(slopes: sparse.csr_array, moments: Floats, penalty: float, start: Floats) -> Floats:
    """By conjugate gradients, preconditioned with the diagonal."""
    diagonal, forward = np.asarray(slopes.power(2).sum(0)) + penalty, aslinearoperator(slopes)
    normal = forward.T @ forward + aslinearoperator(penalty * sparse.eye_array(len(start)))
    scaling = sparse.diags_array(1 / diagonal)
    return np.asarray(cg(normal, slopes.T @ moments, start, rtol=1e-10, maxiter=500, M=scaling)[0])


def penalised(
    slopes: Sequence[sparse.csr_array], moments: Sequence[Floats], variances: Floats
) -> Floats:
    """Coefficients shrunk toward zero, by as much as best meets the held-out folds' moments.

    Each fold gives Z'X and Z'y. `variances` are those of the moments, up to a factor.
    """
    scale = np.divide(1, np.sqrt(variances), out=np.zeros(len(variances)), where=variances > 0)
    folds = [
        (sparse.csr_array(sparse.diags_array(scale) @ own), scale * observed)
        for own, observed in zip(slopes, moments, strict=True)
    ]
    whole, observed = sum((own for own, _ in folds[1:]), folds[0][0]), scale * sum(moments)
    zero, typical = np.zeros(whole.shape[1]), float((whole.diagonal() ** 2).mean())
    if not typical:
        return zero
    rests = [(whole - own, observed - seen) for own, seen in folds]
    fits, best, least = [zero] * len(folds), 0.0, sum(seen @ seen for _, seen in folds)
    for penalty in typical * _PENALTIES:
        # A fold's rest has less information, and so needs the penalty scaled to match.
        lighter = penalty * (1 - 1 / len(folds))
        fits = [_ridge(*rest, lighter, fit) for rest, fit in zip(rests, fits, strict=True)]
        misfits = (seen - own @ fit for (own, seen), fit in zip(folds, fits, strict=True))
        if (loss := sum(each @ each for each in misfits)) >= least:
            break
        best, least = penalty, loss
    return _ridge(whole, observed, best, zero) if best else zero
