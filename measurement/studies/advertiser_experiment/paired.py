"""The effect on skewed spend, by randomisation inference within pairs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from measurement.stats.moments import Floats
from measurement.stats.pairs import Flips
from measurement.studies.common.findings import Diagnostic, Estimate, Numbers

OVERALL, PAIRED, SUITE = "overall", "paired", "advertiser_experiment"
_DOMINANT = 0.5
# If treatment began early, adjusting for a gap before the start takes as much off the effect.
_HARMLESS = 0.01


def paired(
    like: Estimate, outcomes: Floats, alpha: float, seed: int, losses: Floats | None = None
) -> Estimate:
    """`outcomes` has each advertiser's total before and during, in pairs with the treated first.

    `losses` is added to the outcomes of the treated.
    """
    before, during = outcomes.T.reshape(2, -1, 2)
    during = during if losses is None else during + losses.reshape(-1, 2) * [1, 0]
    flips, row = Flips.of(during, before, seed), replace(like, method=PAIRED, preference=1)
    lower, upper = flips.interval(alpha)
    if min(flips.control.sum(), flips.treated.sum(), lower) <= 0 or upper == np.inf:
        reason = "Too few pairs have a positive total in both arms to bound the lift."
        return replace(row, status="blocked", reasons=(reason,))

    def baseline(ratio: float) -> float:
        return float(during.mean(0) @ [1 / ratio, 1] / 2)

    ratio, gaps = flips.ratio, (flips.treated - flips.ratio * flips.control) ** 2
    numbers = Numbers(
        estimate=(ratio - 1) * baseline(ratio),
        std_error=flips.error * baseline(ratio**2),
        baseline=baseline(ratio),
        relative_lift=ratio - 1,
        n_treated=len(during),
        n_control=len(during),
    )
    if upper - lower < 1e-12:
        doubts = ["Nothing varies between pairs, so there is no interval or p-value."]
        return replace(row, numbers=replace(numbers, std_error=0.0)).doubted(doubts)
    numbers = replace(
        numbers,
        ci_lower=(lower - 1) * baseline(lower),
        ci_upper=(upper - 1) * baseline(upper),
        p_value=flips.p_value(),
        relative_ci_lower=lower - 1,
        relative_ci_upper=upper - 1,
    )
    notes = (f"One pair brings {gaps.max() / gaps.sum():.0%} of the noise.",)
    return replace(row, numbers=numbers, reasons=notes * bool(gaps.max() > _DOMINANT * gaps.sum()))


def against_losses(
    whole: Estimate, outcomes: Floats, losses: Floats, is_net: bool, alpha: float, seed: int
) -> Iterator[Estimate]:
    """The advertisers' own response, and what is left of it after the first-order loss."""
    like = replace(whole, numbers=Numbers(), status="ok", reasons=())
    other = paired(like, outcomes, alpha, seed, losses if is_net else -losses)
    response, net = (other, whole) if is_net else (whole, other)
    yield replace(response, estimand="response")
    if net.numbers.ci_lower is not None and net.numbers.ci_upper is not None:
        verdict = "outweighs" if net.numbers.ci_lower > 0 else "may or may not outweigh"
        verdict = "falls short of" if net.numbers.ci_upper < 0 else verdict
        loss = f"the first-order loss of {losses.mean():.4g} for each advertiser"
        told = f"The response {verdict} {loss}."
        net = replace(net, reasons=(told, *net.reasons))
    yield replace(net, estimand="net_gain")


def balance(metric: str, outcomes: Floats, seed: int) -> Diagnostic:
    before = outcomes[:, 0].reshape(-1, 2)
    treated, control = before.mean(0)
    is_close = abs(treated - control) <= _HARMLESS * abs(control)
    return Diagnostic(
        suite=SUITE,
        check="pre_period_balance",
        subject=metric,
        observed=1 if is_close else Flips.of(before, None, seed).p_value(),
        detail=f"Before the start, {metric} was {treated:.4g} among the treated and {control:.4g} "
        "among their controls. Check that arms were drawn at random, and `start`.",
    )
