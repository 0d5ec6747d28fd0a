"""Measures how far an experiment's assumptions hold. The suite in expectations/ judges them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from measurement.stats.adjustment import Adjustment
from measurement.stats.balance import final_ratio_p_value, no_difference_test, sample_ratio_p_value
from measurement.stats.delta import CONTROL, TREATED, Linear
from measurement.stats.intervals import daily_and_last
from measurement.studies.common.findings import ALL, DESIGN, Diagnostic
from measurement.studies.experiment.comparison import Comparison, Summary
from measurement.studies.experiment.design import Level
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.methods import (
    COMPLEMENT,
    COVARIATES,
    DENOMINATOR,
    TRIGGER,
    segment_assumption,
)

SUITE = "experiment"
# Imbalance before assignment below this many standard deviations is not worth an alarm.
BALANCE_TOLERANCE = 0.02
# No method needs this one to be unbiased, but a reader needs it to interpret them.
POPULATION = "population"
# A denominator is taken not to have moved if its p-value is above this.
_STEADY = 0.1

diagnostic = partial(Diagnostic, suite=SUITE)


def sample_ratio(
    periods: Mapping[str, tuple[Mapping[str, int], Mapping[str, float]]],
    check: str = "sample_ratio",
    counted: str = "units",
    *,
    is_final: bool = False,
) -> Diagnostic:
    """`periods` has the units and the allocation of each, by words that say when it was."""
    arms = list(next(iter(periods.values()))[1])
    counts, weights = (
        np.array([[own[side].get(arm, 0) for arm in arms] for own in periods.values()], float)
        for side in (0, 1)
    )
    p_value, worst = sample_ratio_p_value(counts, weights)
    if len(counts) == 1:
        last = final_ratio_p_value(counts[0], weights[0])
        p_value = daily_and_last(p_value, last, is_final=is_final)
    split = "; ".join(
        f"{arm} has {count:,.0f} {counted} ({count / max(counts[worst].sum(), 1):.1%}) "
        f"against a planned {weight / weights[worst].sum():.1%}"
        for arm, count, weight in zip(arms, counts[worst], weights[worst], strict=True)
    )
    advice = "Check `allocation` and `ramp`, and how arms are logged."
    detail = f"The sample ratio is off{list(periods)[worst]}: {split}. {advice}"
    return diagnostic(check=check, observed=p_value, detail=detail)


def moved_segments(inputs: Inputs, shares: Mapping[str, list[Summary]]) -> Iterator[Diagnostic]:
    """Arms must share out alike among segments, if those were fixed before assignment."""
    for attribute, summaries in shares.items():
        tests = []
        for summary, arm in product(summaries, inputs.treatments):
            sample = summary.comparison(inputs.control, arm).everyone
            level = summary.design.response
            if sample.defines(level):
                gap, is_final = sample.difference(level), not inputs.running
                p_value, size = no_difference_test(sample.arms, gap, is_final=is_final)
                treated, control = (sample.level(level, side).value for side in (TREATED, CONTROL))
                seen = f"{summary.design.metric} is {treated:.1%} of {arm} and {control:.1%}"
                tests += [(p_value, -abs(size), seen)] if treated or control else []
        if tests:
            yield diagnostic(
                check="segment_balance",
                subject=attribute,
                observed=min(min(tests)[0] * len(tests), 1),
                assumption=segment_assumption(attribute),
                detail=f"{min(tests)[2]} of control. It was probably recorded after assignment: "
                "use its value from before.",
            )


def moved_covariates(inputs: Inputs) -> list[Diagnostic]:
    """A test of no treatment effect on everything that a method assumes to be untouched."""
    tests: dict[tuple[object, ...], Diagnostic] = {}
    for comparison in inputs.comparisons():
        for level, test in _shared(list(_tests(comparison, is_final=not inputs.running))):
            # Metrics that share a covariate share its test.
            key = (test.check, comparison.treatment, level)
            first = tests.setdefault(key, test)
            # An empty tuple means every metric.
            metrics = first.metrics and test.metrics and (*first.metrics, *test.metrics)
            tests[key] = replace(first, metrics=tuple(dict.fromkeys(metrics)))
    return list(tests.values())


def _shared(tests: list[tuple[Level, Diagnostic]]) -> Iterator[tuple[Level, Diagnostic]]:
    """All metrics share the trigger, so a fault that one of them shows counts against the rest.

    A ratio's trigger rate and complement also move with its denominator, which is its own affair.
    """
    is_steady = all(test.observed > _STEADY for _, test in tests if test.check == "denominator")
    for level, test in tests:
        is_shared = is_steady and test.assumption in (TRIGGER, COMPLEMENT)
        yield level, replace(test, metrics=()) if is_shared else test


def _tests(comparison: Comparison, *, is_final: bool) -> Iterator[tuple[Level, Diagnostic]]:
    design, sample, arm = comparison.design, comparison.everyone, comparison.treatment

    def test(
        check: str, assumption: str, name: str, level: Level, advice: str, gap: Linear | None = None
    ) -> Iterator[tuple[Level, Diagnostic]]:
        if not sample.defines(level):
            return
        p_value, size = no_difference_test(
            sample.arms, gap or sample.difference(level), is_final=is_final
        )
        of_study = check == "pre_period_balance"
        tolerated = of_study and abs(size) < BALANCE_TOLERANCE
        treated, control = (sample.level(level, side).value for side in (TREATED, CONTROL))
        yield (
            level,
            diagnostic(
                check=check,
                subject=f"{name} in {arm}",
                observed=1.0 if tolerated else p_value,
                detail=f"{name} is {treated:.4g} in {arm} and {control:.4g} in control. {advice}",
                assumption=assumption,
                metrics=() if of_study else (design.metric,),
                treatment=ALL if of_study else arm,
            ),
        )

    advice = "The arms differed before assignment: check the randomisation and `assigned_at`."
    for name, level in design.pre_period.items():
        yield from test("pre_period_balance", DESIGN, name, level, advice)
    advice = "Either it was recorded after assignment, or the randomisation is broken."
    for name, level in design.attributes.items():
        yield from test("covariate_balance", COVARIATES, name, level, advice)
    if design.known:
        name = f"the share of units with a value for {design.metric}"
        advice = "Units are missing because of their arm, so those that remain are not comparable."
        yield from test("attrition", DESIGN, name, design.known, advice)
    if design.defined:
        name = f"the share of units with a denominator for {design.metric}"
        advice = "So the arms' averages are over different kinds of unit."
        yield from test("ratio_population", POPULATION, name, design.defined, advice)
    if not (trigger := design.trigger):
        return
    advice = "The treatment changes the trigger rate, or the trigger is not logged in every arm."
    for name, level in trigger.rates.items():
        yield from test("trigger_rate", TRIGGER, f"{name} of {design.metric}", level, advice)
    # Taking out what the other covariates explain makes a leak easier to see.
    others = Adjustment.fit(sample.arms, sample.differences(trigger.rates | design.covariates))
    advice = "The treatment reaches beyond the trigger: widen its `scope`, or log it earlier."
    if sample.defines(trigger.complement):
        gap = sample.difference(trigger.complement)
        name = f"untriggered {design.metric}"
        adjusted = gap - others.correction(gap)
        yield from test(
            "untriggered_complement", COMPLEMENT, name, trigger.complement, advice, adjusted
        )
    if trigger.denominator:
        name, advice = f"the denominator of {design.metric}", "The treatment changes it."
        yield from test("denominator", DENOMINATOR, name, trigger.denominator, advice)
