"""Measures whether weighted controls are a fair comparison for the exposed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.stats.weighting import (
    Logit,
    effective_size,
)
from measurement.studies.common.findings import ALL, Diagnostic, Estimate, Numbers

WEIGHTS, NO_CONFOUNDING = "weights", "no_confounding"
FEWEST_CONTROLS = 30
# A placebo effect matters once it is this share of the lift that is claimed.
_HARMLESS_SHARE = 0.1
diagnostic = partial(Diagnostic, suite="tv")


def groups_exist(exposed: int, controls: int, cause: str) -> Diagnostic:
    detail = f"There is no overlap: {exposed:,} are exposed and {controls:,} are controls. {cause}"
    return diagnostic(check="both_groups", observed=min(exposed, controls), detail=detail)


def weight_checks(
    names: list[str], gaps: Floats, weights: Floats, logit: Logit
) -> Iterator[Diagnostic]:
    size = effective_size(weights)
    # A handful of controls always falls short of some exposed unit.
    if len(weights) >= FEWEST_CONTROLS:
        yield diagnostic(
            check="overlap",
            observed=logit.unmatched_share,
            detail=f"There is too little overlap: {logit.unmatched_share:.0%} of the exposed were "
            "likelier to be exposed than any control, so no control shows what they would have "
            "done. Measure a shorter or lighter campaign, or run a geo test.",
        )
    if names:
        worst = int(np.abs(gaps).argmax())
        yield diagnostic(
            check="balance",
            observed=float(abs(gaps[worst])),
            assumption=WEIGHTS,
            detail=f"No weights make the controls like the exposed: {names[worst]} still differs "
            f"by {gaps[worst]:+.2f} standard deviations, so the groups lack overlap.",
        )
    yield diagnostic(
        check="effective_sample_size",
        observed=size,
        assumption=WEIGHTS,
        detail=f"Once weighted, {len(weights):,} controls count as only {size:.0f}: there is too "
        "little overlap with the exposed. Use a larger panel, or fewer covariates.",
    )
    yield diagnostic(
        check="largest_weight",
        observed=float(weights.max()),
        assumption=WEIGHTS,
        detail=f"One control carries {weights.max():.0%} of the weight. Use a larger panel, or "
        "look for an extreme value in a covariate.",
    )


def placebo_check(numbers: Numbers, freedom: float, claimed: Estimate) -> Diagnostic:
    """Tests whether the placebo effect is beyond what would be harmless."""
    gap, whole = numbers.estimate or 0, claimed.segment == ALL
    harmless = _HARMLESS_SHARE * abs((claimed.numbers.relative_lift or 0) * (numbers.baseline or 0))
    return diagnostic(
        check="placebo" if whole else "segment_placebo",
        subject=claimed.metric if whole else f"{claimed.metric}, {claimed.segment}",
        observed=Looks().p_value_beyond(gap, numbers.std_error or 0, harmless, freedom),
        assumption=NO_CONFOUNDING if whole else claimed.segment,
        metrics=(claimed.metric,),
        detail=f"Before any exposure, {claimed.metric} already differed by {gap:+.3g} between the "
        "exposed and their weighted controls. Add covariates that explain who was targeted.",
    )
