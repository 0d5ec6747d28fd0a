"""Solutions of the instrument moments, as rows of the results."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import Any

from measurement.stats.instruments import Contrasts, Solution
from measurement.stats.intervals import Looks, ratio_interval
from measurement.studies.common.findings import ALL, Diagnostic, Estimate, Numbers
from measurement.studies.common.numbers import with_interval

METHODS = ("ols", "2sls", "gmm", "hausman")
INSTRUMENTS = "instruments"
# Past this first-stage χ², the usual interval holds whatever the endogeneity.
_STRONG = 105
_MANY_CLUSTERS = 50
_CONFINED = "Its instruments vary in hardly more than one cluster or row, so its error is unknown."
_PREFERENCE = {"2sls": 0, "gmm": 1}
_FOR_CONTRAST = "For contrast only: it takes whatever went with the treatment to be its effect."
_PENALISED = "It gives up some bias for less noise. Its error and interval are those of 2sls."

diagnostic = partial(Diagnostic, suite="incrementality")


def blank_rows(like: Estimate) -> list[Estimate]:
    return [
        replace(
            like,
            method=method,
            preference=_PREFERENCE.get(method),
            rests_on=() if method == "ols" else (INSTRUMENTS,),
        )
        for method in METHODS
    ]


def rows(
    solution: Solution, place: int, like: Estimate, looks: Looks, freedom: float
) -> Iterator[Estimate]:
    """Each method's estimate of one contrast. `like` has the keys, and a weak one's status."""
    spread = float(solution.effective_clusters[place])
    for row in blank_rows(like):
        is_causal = row.method != "ols"
        own_freedom = (
            min(freedom, max(spread - 1, 1)) if is_causal and spread < _MANY_CLUSTERS else freedom
        )
        own = solution.contrasts.get("2sls" if row.method == "hausman" else row.method)
        if own is None:
            reason = "There are too few clusters to weight the instruments."
            yield replace(row, status="blocked", reasons=(reason,))
        elif is_causal and own.strength[place] and spread < 2:
            yield replace(row, reasons=(_CONFINED,))
        elif not (numbers := _numbers(own, place, looks, own_freedom)):
            yield replace(row, reasons=(weakness(own, place),))
        else:
            reasons: tuple[str, ...] = ()
            if row.method == "hausman":
                numbers, reasons = _penalised(numbers, solution.penalised[place]), (_PENALISED,)
            elif own.strength[place] < _STRONG:
                reasons = ("The instruments are not strong, and the interval allows for that.",)
            row = replace(row, numbers=numbers, interval_kind=looks.interval_kind)
            if row.method == "ols":
                yield replace(row, status="warning", reasons=(_FOR_CONTRAST,))
            else:
                yield replace(row, status="ok", reasons=reasons)


def weakness(own: Contrasts, place: int) -> str:
    if not own.strength[place]:
        return (
            "It cannot be told apart from the other regressors: they are collinear, or there are "
            "too few instruments."
        )
    return (
        "The instruments barely move it apart from the other regressors: its first-stage χ² is "
        f"{own.strength[place]:.3g}, and {own.needed[place]:.3g} or more is needed."
    )


def _numbers(own: Contrasts, place: int, looks: Looks, freedom: float) -> Numbers | None:
    estimate, variance, tilt, strength, needed = (float(each[place]) for each in vars(own).values())
    if strength < needed:
        return None
    numbers = with_interval(estimate, variance, looks, freedom)
    if strength >= _STRONG or not numbers.std_error:
        return numbers
    # Anderson and Rubin's interval is Fieller's, for the reduced form over the first stage.
    at_zero = variance + 2 * estimate * tilt + estimate**2 / strength
    critical, covariance = looks.critical_value(freedom), tilt + estimate / strength
    ends = ratio_interval(estimate, 1, (at_zero, 1 / strength), covariance, critical)
    if not ends or at_zero <= 0:
        return None
    p_value = looks.p_value(estimate / sqrt(at_zero), freedom)
    return replace(numbers, ci_lower=ends[0], ci_upper=ends[1], p_value=p_value)


def _penalised(numbers: Numbers, estimate: float) -> Numbers:
    """Never further from the causal estimate than its interval allows."""
    if numbers.ci_lower is None or numbers.ci_upper is None:
        return numbers
    return replace(numbers, estimate=min(max(float(estimate), numbers.ci_lower), numbers.ci_upper))


def tests(solution: Solution, subjects: list[str]) -> list[dict[str, Any]]:
    named = {"hausman": solution.hausman, "hansen_j": solution.over_identification}
    found: list[dict[str, Any]] = [
        {"test": name, "subject": ALL, **vars(test), "p_value": test.p_value}
        for name, test in named.items()
        if test.freedom
    ]
    strengths = zip(subjects, solution.contrasts["2sls"].strength.clip(max=1e12), strict=True)
    return found + [
        {
            "test": "first_stage",
            "subject": name,
            "statistic": each,
            "freedom": None,
            "p_value": None,
        }
        for name, each in strengths
    ]
