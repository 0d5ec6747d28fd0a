"""Fits one outcome's model to the summed moments, and measures whether it holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from measurement.stats.instruments import Equation, Fit, Solution, bootstrap, solve
from measurement.stats.intervals import Looks, daily_and_last
from measurement.stats.linear import inverse
from measurement.stats.moments import Floats
from measurement.stats.products import ByCluster
from measurement.studies.common.findings import Diagnostic
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.methods import INSTRUMENTS, diagnostic, weakness
from measurement.studies.incrementality.moments import Moments

DRAWS = 200
LONGER_WINDOW, HOLDOUT = 0, 1
# Two readings of the effect that differ by less than this share are taken to agree.
_AGREEMENT = 0.1
_WAVES = 5


@dataclass(frozen=True)
class Tests:
    """P-values that stay valid under daily looks. The last look is sharper."""

    daily: Looks
    is_final: bool

    def p_value(self, gap: float, variance: float, tolerance: float = 0) -> float:
        error = float(np.sqrt(max(variance, 0)))
        both = (looks.p_value_beyond(gap, error, tolerance) for looks in (self.daily, Looks()))
        return daily_and_last(*both, is_final=self.is_final)

    def of_sum(self, by_cluster: Floats) -> float:
        return self.p_value(by_cluster.sum(), float(by_cluster @ by_cluster))


@dataclass(frozen=True)
class Model:
    design: Design
    moments: Moments
    # The outcome's place in the design.
    number: int

    @property
    def metric(self) -> str:
        return self.design.outcomes[self.number].metric

    @property
    def width(self) -> int:
        return len(self.design.kernel_hours) * len(self.design.features)

    @cached_property
    def adjustments(self) -> Floats:
        """By window: from its columns, this outcome and the ad stocks net of the controls."""
        count = len(self.design.outcomes)
        own, end = [self.number, *range(count, count + self.width)], count + self.width
        return np.array(
            [
                np.vstack([np.eye(end)[:, own], -inverse(each[:, end:]) @ each[:, own]])
                for each in self.moments.controls
            ]
        )

    @cached_property
    def products(self) -> ByCluster:
        """Rows: instruments, spare ones, and least squares. Columns: outcome and regressors."""
        moments, count, terms = self.moments, len(self.design.outcomes), self.width + _WAVES
        windows = zip([*moments.instruments, *moments.spare], self.adjustments, strict=True)
        causal = np.pad(
            np.hstack([own @ net for own, net in windows]), ((0, 0), (0, 0), (0, _WAVES))
        )
        plain = moments.plain[:, :terms][:, :, [self.number, *range(count, count + terms)]]
        return ByCluster(np.hstack([causal, plain])[moments.imbalance.any(1) | plain.any((1, 2))])

    @cached_property
    def impressions(self) -> tuple[Floats, Floats, Floats]:
        """By segment and day: the cost, the features, and those still to deliver by kernel."""
        sums, features = self.moments.impressions, len(self.design.features)
        to_come = sums[:, 1 + features :].reshape(len(sums), -1, features)
        return sums[:, 0], sums[:, 1 : 1 + features], to_come

    @cached_property
    def contrasts(self) -> Floats:
        """For each segment, the effect of its average impression."""
        sums = self.impressions[1][: len(self.design.segments)]
        return np.tile(sums / np.maximum(sums[:, :1], 1), len(self.design.kernel_hours))

    @cached_property
    def _equation(self) -> Equation:
        grams = self.moments.instrument_gram
        # Each window holds the shorter ones.
        gram = np.block([[grams[min(a, b)] for b in range(len(grams))] for a in range(len(grams))])
        plain = range(len(gram) + len(self.moments.spare), len(self.products.total))
        regressors = list(range(1, 1 + len(plain)))
        instruments = list(range(len(gram)))
        return Equation(0, regressors[: self.width], instruments, gram, list(plain), regressors)

    @cached_property
    def solution(self) -> Solution:
        return solve(self.products, self._equation, self.contrasts)

    @property
    def method(self) -> str:
        return "gmm" if "gmm" in self.solution.fits else "2sls"

    @property
    def fit(self) -> Fit:
        return self.solution.fits[self.method]

    def draws(self, seed: int) -> Floats:
        """By draw and segment."""
        sums = self.products.sums[:, self.solution.instruments, : 1 + self.width]
        return bootstrap(sums, self.fit, DRAWS, seed) @ self.contrasts.T

    def spare_moment(self, place: int) -> tuple[float, float, float, float]:
        """The lift that it shows, the excess of that over the model's, and each one's variance."""
        row = len(self._equation.instruments) + place
        sums = self.products.sums[:, :, : 1 + self.width]
        misfits = sums @ np.r_[1, -self.fit.coefficients]
        influence = misfits[:, self.solution.instruments] @ self.fit.response.T
        gaps, lifts = misfits[:, row] - influence @ sums[:, row, 1:].sum(0), sums[:, row, 0]
        return lifts.sum(), lifts.var() * len(lifts), gaps.sum(), gaps.var() * len(gaps)

    def strength_check(self) -> Diagnostic:
        own = self.solution.contrasts["2sls"]
        return diagnostic(
            check="instrument_strength",
            subject=self.metric,
            observed=float(own.strength[0]),
            limit=float(own.needed[0]),
            assumption=INSTRUMENTS,
            metrics=(self.metric,),
            detail=f"{weakness(own, 0)} Hold out more, or run for longer.",
        )

    def checks(self, tests: Tests) -> Iterator[Diagnostic]:
        def check(name: str, observed: float, detail: str) -> Diagnostic:
            return diagnostic(
                check=name,
                subject=self.metric,
                observed=float(observed),
                metrics=(self.metric,),
                assumption=INSTRUMENTS,
                detail=detail,
            )

        lift, _, gap, variance = self.spare_moment(LONGER_WINDOW)
        yield check(
            "effect_ends",
            tests.p_value(gap, variance, _AGREEMENT * abs(lift - gap)),
            f"Ads still move {self.metric} after the kernels have faded. Add a longer one to "
            "`kernel_hours`.",
        )
        lift, _, gap, variance = self.spare_moment(HOLDOUT)
        yield check(
            "holdout_lift",
            tests.p_value(gap, variance, _AGREEMENT * abs(lift - gap)),
            f"The plain holdout shows a lift of {lift:,.4g}, and the model {lift - gap:,.4g}. The "
            "effect may last longer than the kernels allow: add a longer one to `kernel_hours`.",
        )
        if (test := self.solution.over_identification).freedom:
            z = -special.ndtri(max(test.p_value / 2, 1e-300))
            yield check(
                "over_identification",
                1 if self._instruments_agree() else tests.p_value(z, 1),
                "Bids that are likely to win point to another effect than the rest. Add the "
                "`attributes` that set them apart, and check that every win is logged.",
            )

    def _instruments_agree(self) -> bool:
        """Whether the effect barely changes if the chance of winning is ignored."""
        step, total = len(self.design.features) + 1, self.products.total[:, : 1 + self.width]
        rows = [row for row in self._equation.instruments if row % step]
        other = np.linalg.lstsq(total[rows, 1:], total[rows, 0])[0]
        effect = self.contrasts[0] @ self.fit.coefficients
        return bool(abs(self.contrasts[0] @ other - effect) <= _AGREEMENT * abs(effect))


def randomisation_checks(design: Design, moments: Moments, tests: Tests) -> Iterator[Diagnostic]:
    *features, plain = moments.imbalance.T
    more = "more" if plain.sum() > 0 else "fewer"
    yield diagnostic(
        check="submit_rate",
        observed=tests.of_sum(plain),
        detail=f"{abs(plain.sum()):,.0f} {more} {'units' if design.by_unit else 'bids'} were "
        "submitted than submit_probability implies. Check that it is the chance that was really "
        "used, and that withheld bids are all logged.",
    )
    for name, own in zip(design.features, features, strict=True):
        yield diagnostic(
            check="arms_alike",
            subject=name,
            observed=tests.of_sum(own),
            detail=f"Submitted and withheld bids differ in their chance of winning, for {name}. "
            "The bid, its attributes and win_probability must be logged alike in both arms.",
        )
    units, mixed, unlike, expected = moments.arms
    # By bid, too few pairs cannot tell.
    share = mixed / units if design.by_unit else max(1 - (unlike + 10) / (expected + 10), 0)
    yield diagnostic(
        check="randomised_as_stated",
        observed=float(share),
        limit=0.01 if design.by_unit else 0.75,
        detail=f"{mixed:,.0f} of {units:,.0f} units have bids in both arms. Set `randomised_by: "
        f"{'bid' if design.by_unit else 'unit'}` if that is how the holdout was drawn.",
    )
    instrumented, weights = moments.earlier[:, 0], moments.earlier[:, 1].sum(0)
    for number, outcome in enumerate(design.outcomes):
        usual = weights[number] / (weights[-1] or 1)
        yield diagnostic(
            check="earlier_conversions",
            subject=outcome.metric,
            observed=tests.of_sum(instrumented[:, number] - usual * instrumented[:, -1]),
            detail=f"Whether a bid was submitted goes with earlier {outcome.metric}. The "
            "holdout is not random, or the logs' clocks differ.",
        )
