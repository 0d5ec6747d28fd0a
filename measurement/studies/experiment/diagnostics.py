"""Measures how far an experiment's assumptions hold. The suite in expectations/ judges them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from measurement.stats.adjustment import Adjustment
from measurement.stats.balance import no_difference_test, sample_ratio_p_value
from measurement.stats.delta import CONTROL, TREATED, Linear
from measurement.studies.experiment.comparison import Comparison, Inputs
from measurement.studies.experiment.design import Level
from measurement.studies.experiment.methods import COMPLEMENT, COVARIATES, DENOMINATOR, TRIGGER
from measurement.studies.findings import ALL, DESIGN, Diagnostic

SUITE = "experiment"
# Imbalance before assignment below this many standard deviations is not worth an alarm.
BALANCE_TOLERANCE = 0.02
# No method needs this one to be unbiased, but a reader needs it to interpret them.
POPULATION = "population"

diagnostic = partial(Diagnostic, suite=SUITE)


def sample_ratio(units: Mapping[str, int], allocation: Mapping[str, float]) -> Diagnostic:
    counts = [units.get(arm, 0) for arm in allocation]
    split = "; ".join(
        f"{arm} has {count:,} units ({count / max(sum(counts), 1):.1%}) "
        f"against a planned {weight / sum(allocation.values()):.1%}"
        for (arm, weight), count in zip(allocation.items(), counts, strict=True)
    )
    return diagnostic(
        check="sample_ratio",
        observed=sample_ratio_p_value(counts, list(allocation.values())),
        detail=f"The sample ratio is off: {split}. Check `allocation`, and how arms are logged.",
    )


def moved_covariates(inputs: Inputs) -> list[Diagnostic]:
    """A test of no treatment effect on everything that a method assumes to be untouched."""
    tests: dict[tuple[object, ...], Diagnostic] = {}
    for comparison in inputs.comparisons():
        for level, test in _tests(comparison, is_final=not inputs.running):
            # Metrics that share a covariate share its test.
            key = (test.check, comparison.treatment, level)
            first = tests.setdefault(key, replace(test, metrics=()))
            tests[key] = replace(first, metrics=first.metrics + test.metrics)
    return list(tests.values())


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
