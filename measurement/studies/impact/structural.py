"""One target's structural counterfactual, with its backtests and checks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import special

from measurement.errors import InputError
from measurement.stats.intervals import Looks
from measurement.stats.moments import Floats
from measurement.stats.structural import Forecast, Structure, Total
from measurement.studies.common.findings import Diagnostic, Estimate, Numbers
from measurement.studies.impact.setting import FEWEST_STEPS, STRUCTURAL, Setting, diagnostic

# The model's own intervals count for so many backtests.
_TRUST = 8
_BACKTEST_CONTROLS, _CONTROLS_EXAMINED = 30, 5
# A relation may change by this share, and a control's shift may move the total by so many errors.
_HARMLESS_CHANGE, _HARMLESS_SHIFT = 0.25, 1


@dataclass(frozen=True)
class Impact:
    """Small enough to keep for thousands of targets."""

    name: str
    outcome: Floats
    total: Total
    # The counterfactual with its two ends, and how the running total's doubt grows.
    expected: list[Floats]
    growth: Floats
    controls: pa.Table
    structure: dict[str, Any]
    diagnostics: list[Diagnostic]

    @classmethod
    def of(cls, setting: Setting, name: str, outcome: Floats) -> Self:
        start, structure = setting.start, setting.structure
        if structure.scale == "log" and np.nanmin(outcome[:start]) <= 0:
            raise InputError(f"{name} has values of zero or less, so `scale` cannot be log.")
        fit = Forecast.fit(outcome, setting.controls, start, structure)
        structure = replace(structure, scale="log" if fit.is_log else "linear")
        errors, independent = _backtest(setting, outcome, fit, structure)
        typical = float(np.sqrt((errors**2).mean())) if len(errors) else None
        widening = max(
            np.sqrt((_TRUST + independent * (typical or 0) ** 2) / (_TRUST + independent)), 1
        )
        means, deviations = fit.pointwise()
        misfit = _misfit_in_excursions(setting, outcome - fit.in_units(means))
        widening = np.hypot(widening, misfit / (fit.total.deviation or np.inf))
        total = fit.total.widened(widening)
        radius = -special.stdtrit(total.freedom, setting.alpha / 2) * deviations * widening
        expected = [fit.in_units(means + side * radius) for side in (0, -1, 1)]
        if fit.is_log:
            # The sum of medians falls short of the total's own centre.
            expected[0][start:] *= total.expected / expected[0][start:][fit.counted].sum()
        slopes = fit.coefficients[:, fit.fixed :].mean(0) * fit.unit / fit.control_units
        controls = pa.table(
            {
                "control": pa.array(setting.names, pa.string()),
                "inclusion_probability": fit.inclusion,
                "weight": slopes,
            }
        )
        chosen = {
            "scale": structure.scale,
            **fit.describe(structure),
            "backtests": len(errors),
            "backtest_error": typical,
            "widening": float(widening),
        }
        found = list(_checks(setting, name, fit, total, typical))
        return cls(name, outcome, total, expected, fit.growth_of_doubt(), controls, chosen, found)

    def observed(self, setting: Setting) -> float:
        return float(np.nansum(self.outcome[setting.start :]))

    def p_value(self, setting: Setting) -> float:
        return 2 * float(special.ndtr(-abs(self.total.z_score(self.observed(setting)))))

    def report(
        self,
        setting: Setting,
        alpha: float,
        p_value: float,
        notes: tuple[str, ...] = (),
        first: int = 0,
    ) -> tuple[list[Estimate], pa.Table]:
        """The estimates, and the series from the step `first` on."""
        observed, baseline = self.observed(setting), self.total.expected
        lower, upper = self.total.interval(alpha)
        seen = ~np.isnan(self.outcome)
        steps = int(seen[setting.start :].sum())
        numbers = Numbers(
            estimate=observed - baseline,
            std_error=self.total.deviation,
            ci_lower=observed - upper,
            ci_upper=observed - lower,
            p_value=p_value,
            n_treated=steps,
            n_control=int(seen.sum()) - steps,
        )
        reasons = (*notes, *setting.notes, *setting.gap_note(self.outcome))
        numbers = with_known_total(numbers, observed)
        estimates = setting.estimates(
            self.name, STRUCTURAL, numbers, self.outcome, interval_kind="credible", reasons=reasons
        )
        doubt = [self.growth * (upper - baseline), self.growth * (baseline - lower)]
        return estimates, setting.series(
            self.name, STRUCTURAL, self.outcome, self.expected, doubt, first
        )


def with_known_total(numbers: Numbers, observed: float) -> Numbers:
    """Adds the baseline and the lift, where all the doubt is the baseline's."""
    baseline = observed - (numbers.estimate or 0)
    numbers = replace(numbers, baseline=baseline)
    if not baseline:
        return numbers
    numbers = replace(numbers, relative_lift=(observed - baseline) / abs(baseline))
    ends = [end for end in (numbers.ci_lower, numbers.ci_upper) if end is not None]
    if not ends or any((observed - end) * baseline <= 0 for end in ends):
        return numbers
    lower, upper = sorted(end / abs(observed - end) for end in ends)
    return replace(numbers, relative_ci_lower=lower, relative_ci_upper=upper)


def _misfit_in_excursions(setting: Setting, effects: Floats) -> float:
    """History cannot say how the target follows a shock of a new size, such as a first holiday. So
    whatever sets those steps apart from the others is counted as error."""
    after = effects[setting.start :]
    far, near = (after[~np.isnan(after) & own] for own in (setting.excursions, ~setting.excursions))
    return float((far - np.median(near)).sum()) if len(near) else 0.0


def _backtest(
    setting: Setting, outcome: Floats, fit: Forecast, structure: Structure
) -> tuple[Floats, float]:
    """Standardised errors at pretended starts, and how many of their windows fit side by side."""
    start, present = setting.start, np.flatnonzero(~np.isnan(outcome[: setting.start]))
    horizon = min(len(outcome) - start, (start - present[0]) // 4)
    earliest = present[max(2 * len(present) // 5, FEWEST_STEPS - 1)] + 1
    if earliest > start - horizon:
        return np.empty(0), 0
    origins = np.unique(np.linspace(start - horizon, earliest, setting.placebos).astype(int))
    likeliest = np.sort(np.argsort(-fit.inclusion, kind="stable")[:_BACKTEST_CONTROLS])
    controls, errors = setting.controls[:, likeliest], []
    for origin in origins:
        own = outcome[: origin + horizon]
        if not np.isnan(own[origin:]).all():
            earlier = Forecast.fit(own, controls[: len(own)], int(origin), structure)
            errors.append(earlier.total.z_score(float(np.nansum(own[origin:]))))
    return np.array(errors), min(len(errors), (start - earliest) / horizon)


def _shift(setting: Setting, place: int) -> tuple[float, float]:
    """A control's own departure from what the others and its past foretold: as z, and in total."""
    name = setting.names[place]
    if name not in setting.shifts:
        own, start = setting.controls[:, place], setting.start
        structure = replace(setting.structure, scale="auto")
        total = Forecast.fit(
            own, np.delete(setting.controls, place, axis=1), start, structure
        ).total
        observed = float(own[start:].sum())
        setting.shifts[name] = total.z_score(observed), observed - total.expected
    return setting.shifts[name]


def _checks(
    setting: Setting, name: str, fit: Forecast, total: Total, backtest_error: float | None
) -> Iterator[Diagnostic]:
    check = partial(diagnostic, subject=name, metrics=(name,))
    yield check(
        check="converged",
        observed=fit.total.scale_reduction,
        assumption=STRUCTURAL,
        detail=f"The sampler's chains disagree about {name}. Remove controls that copy each other.",
    )
    if backtest_error is not None:
        yield check(
            check="backtest",
            observed=backtest_error,
            detail=f"At pretended starts, forecasts of {name} missed by {backtest_error:.1f} of "
            "their errors. Shorten `history_days` to leave out a break, or add better controls.",
        )
    if not setting.names:
        return
    change, error = fit.change_of_relation()
    freedom = max(int(fit.seen.sum()) // 2 - 2, 1)
    yield check(
        check="stable_relation",
        observed=Looks().p_value_beyond(change, error, _HARMLESS_CHANGE, freedom),
        detail=f"The controls' pull on {name} changed by {change:+.0%} between the halves of its "
        "history. Shorten `history_days`, or choose other controls.",
    )
    # With one control, a shock that it shares with the target looks like being treated.
    important = [n for n in np.argsort(-fit.inclusion, kind="stable") if fit.inclusion[n] > 0.5]
    looks = 1 if setting.is_final else len(fit.counted)
    examined = important[:_CONTROLS_EXAMINED] if len(setting.names) > 1 else []
    # A control that moved makes those that lean on it look odd too, so it is named first.
    for place in sorted(examined, key=lambda place: -abs(_shift(setting, place)[0])):
        z, shift = _shift(setting, place)
        moved = fit.effect_of_control(place, shift, setting.controls[setting.start :, place].sum())
        is_harmless = abs(moved) <= _HARMLESS_SHIFT * total.deviation
        yield check(
            check="controls_unaffected",
            subject=f"{setting.names[place]}, for {name}",
            observed=1.0 if is_harmless else min(2 * looks * float(special.ndtr(-abs(z))), 1),
            detail=f"The control {setting.names[place]} itself moved after the start, unlike the "
            f"others, and that shifts the effect on {name} by about {-moved:+.3g}. Remove it if "
            "the intervention could have reached it, and any total that includes the target: that "
            "makes sound controls look moved too.",
        )
