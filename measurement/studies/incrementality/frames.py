"""The instrumental-variables estimators for a pandas DataFrame."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.instruments import Equation, solve
from measurement.stats.intervals import Looks
from measurement.stats.linear import independent, inverse
from measurement.stats.products import OfColumns
from measurement.studies.common.columns import Names, encode, listed, numbers, require_frame, series
from measurement.studies.common.findings import Estimate
from measurement.studies.incrementality import methods

_FEW_CLUSTERS = 30
_MERGED = "The instruments move {} alike, so only the sum of their effects is known."


def instrumental_variables(
    frame: pd.DataFrame,
    *,
    outcome: str,
    endogenous: Names,
    instruments: Names,
    controls: Names = (),
    cluster: str | None = None,
    confidence: float = 0.95,
) -> Result:
    """The effect of each endogenous column, by `ols`, `2sls`, `hausman` and the headline `gmm`.

    Args:
        frame: One row for each observation, with no gaps in the columns that are used.
        outcome: The outcome's column.
        endogenous: The regressors whose effects are wanted.
        instruments: Columns that move them, and that affect the outcome in no other way.
        controls: Exogenous regressors. A constant is always added.
        cluster: The column within whose values errors may be correlated. Errors are robust to
            unequal variances in any case.
        confidence: The level of the intervals.

    Text columns become a flag for each category. `details["tests"]` has the Hausman test,
    Hansen's J and each regressor's first-stage strength.
    """
    require_frame(frame, confidence)
    names = [listed(each) for each in (controls, instruments, endogenous)]
    used = [outcome, *(name for each in names for name in dict.fromkeys(each))]
    for name in (name for name in used if used.count(name) > 1):
        raise InputError(f"The column {name!r} is given in two roles. Keep it in one.")
    exogenous, excluded, causes = (encode(frame, each, gaps_allowed=False) for each in names)
    if not causes or not excluded:
        raise InputError("Give at least one endogenous column, and at least one instrument.")
    if len(frame) < len(exogenous) + max(len(excluded), len(causes)) + 3:
        raise InputError(f"There are too few rows for so many columns: {len(frame):,}.")
    codes = None if cluster is None else pd.factorize(series(frame, cluster))[0].astype(np.int64)
    if codes is not None and (codes.min() < 0 or codes.max() < 1):
        raise InputError(
            f"The column {cluster!r} must name a cluster for each row, and not one only."
        )
    given = [numbers(frame, outcome), *exogenous.values(), *excluded.values()]
    products = OfColumns([*given, *causes.values()], codes)
    fixed = [0, *range(2, 2 + len(exogenous))]
    moving = list(range(2 + len(exogenous), 1 + len(given)))
    groups = _moved_alike(products, fixed, moving, causes)
    if len(groups) < len(causes):
        # The coefficient of a group's mean is the sum of its members'.
        products = OfColumns([*given, *(np.mean([causes[n] for n in g], 0) for g in groups)], codes)
    regressors = fixed + list(range(1 + len(given), len(products.total)))
    gram = products.total[np.ix_(fixed + moving, fixed + moving)]
    equation = Equation(
        1, regressors, fixed + moving, gram, regressors, regressors, True, len(frame)
    )
    solution = solve(products, equation, np.eye(len(regressors))[len(fixed) :])

    freedom = len(frame) - len(regressors) if codes is None else products.clusters - 1
    estimates = []
    for place, group in enumerate(groups):
        keys: dict[str, Any] = {"metric": str(outcome), "estimand": "coefficient", "method": ""}
        like = Estimate(**keys, treatment=" + ".join(group), status="blocked")
        own = list(methods.rows(solution, place, like, Looks(1 - confidence), freedom))
        if len(group) > 1:
            reasons = (_MERGED.format(" and ".join(group)),)
            own = [replace(row, reasons=reasons + row.reasons) for row in own]
            for name in group:
                own += methods.blank_rows(replace(like, treatment=name, reasons=reasons))
        estimates += own
    if products.clusters < _FEW_CLUSTERS:
        doubt = f"With only {products.clusters} clusters, the interval is rough."
        estimates = [row.doubted([doubt]) for row in estimates]
    agreement = methods.diagnostic(
        check="over_identification",
        observed=solution.over_identification.p_value,
        assumption=methods.INSTRUMENTS,
        detail="The instruments point to different effects, so one of them is not valid, or the "
        "effect differs between the units that they move.",
    )
    tested = [agreement] if solution.over_identification.freedom else []
    verdicts = judge_directly(share_budget("incrementality", tested))
    tests = pd.DataFrame(methods.tests(solution, [" + ".join(each) for each in groups]))
    details = {"tests": tests}
    return Result.of(
        "incrementality", "observational", gate(estimates, verdicts), verdicts, details
    )


def _moved_alike(
    products: OfColumns, fixed: list[int], moving: list[int], causes: Mapping[str, NDArray[Any]]
) -> list[list[str]]:
    """Groups regressors that the instruments move strongly, and their differences not at all."""
    total, own = products.total, slice(-len(causes), None)

    def explained(columns: list[int]) -> tuple[NDArray[np.float64], int]:
        gram = total[np.ix_(columns, columns)]
        return total[own, columns] @ inverse(gram) @ total[columns, own], len(independent(gram))

    (by_controls, before), (by_all, after) = explained(fixed), explained(fixed + moving)
    moved, noise = by_all - by_controls, (total[own, own] - by_all) / (total[0, 0] - after)
    chance = special.chdtri(max(after - before, 1), 1e-4)
    groups = [[name] for name in causes]
    for a, b in combinations(range(len(causes)), 2):
        apart, spread = (each[a, a] + each[b, b] - 2 * each[a, b] for each in (moved, noise))
        # What chance could hide must be small beside the movement that they share.
        hidden = chance * spread + 1e-9 * moved[a, a]
        if apart <= hidden < 0.1 * min(moved[a, a], moved[b, b]) and groups[a] is not groups[b]:
            merged = groups[a] + groups[b]
            groups = [merged if each is groups[a] or each is groups[b] else each for each in groups]
    return [list(each) for each in dict.fromkeys(map(tuple, groups))]
