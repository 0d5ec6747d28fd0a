"""Runs the passes over a study's units, and turns their sums into findings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from measurement.clock import day_start
from measurement.config.project import key_of
from measurement.stats.intervals import Looks
from measurement.studies.common.details import Detail, Export, Findings
from measurement.studies.common.findings import ALL, Diagnostic, Estimate
from measurement.studies.common.numbers import SPEND, against_spend, scaled
from measurement.studies.common.study import Study
from measurement.studies.incrementality import attribution, methods
from measurement.studies.incrementality.credit import Rule
from measurement.studies.incrementality.design import Design
from measurement.studies.incrementality.export import Recipe
from measurement.studies.incrementality.marts import Marts
from measurement.studies.incrementality.model import Model, Tests, randomisation_checks
from measurement.studies.incrementality.moments import summarise
from measurement.studies.incrementality.plan import spec_of
from measurement.studies.incrementality.streams import Streams

EFFECT = "per_impression"
_PLANNED_DAYS, _FEW_CONVERSIONS = 28, 100


def like_row(study: Study, metric: str) -> Estimate:
    spec = spec_of(study)
    return Estimate(
        metric=metric,
        treatment=spec.campaign_id or study.name,
        estimand=EFFECT,
        method="",
        status="blocked" if spec.is_over(study.as_of) else "immature",
    )


def analyse(
    study: Study,
    marts: Marts,
    counts: Counter[str],
    conversions: Counter[int],
    found: list[Diagnostic],
) -> Findings:
    """Adds its checks to `found`."""
    spec, is_over = spec_of(study), spec_of(study).is_over(study.as_of)
    design, streams = marts.design(counts, conversions.total())
    moments = marts.warehouse.map_units(streams.everything, partial(summarise, design))
    assert moments is not None
    planned = (spec.last_day - spec.start).days + 1 if spec.end else _PLANNED_DAYS
    daily = Looks.continual(1 - spec.confidence, len(design.day_starts), {planned: 1})
    looks, tests = Looks(daily.alpha) if is_over else daily, Tests(daily, is_over)
    found += randomisation_checks(design, moments, tests)
    models = [Model(design, moments, number) for number in range(len(design.outcomes))]
    rules, credits = attribution.share_out(models, streams)
    estimates, details = [], list[Detail]()
    for model, rule, credit in zip(models, rules, credits, strict=True):
        seen = conversions[key_of(str(study.config.metrics[model.metric].event))]
        effects = list(_effects(study, model, looks, counts, seen))
        cost, features, _ = model.impressions
        for row in effects:
            place = design.segments.index(row.segment)
            estimates += with_returns(study, row, features[place, 0], cost[place])
        if is_over:
            found.append(model.strength_check())
        if any(row.published and row.method == model.method for row in effects):
            found += [*model.checks(tests), attribution.reconciliation(model, rule, credit)]
            details += attribution.credit_details(model, rule, credit, spec.start)
            details += attribution.bid_details(model, effects, study.seed)
            details += [
                attribution.test_rows(model),
                *attribution.wide_details(model, rule, streams),
            ]
    return Findings(estimates, details, _exports(study, design, rules, streams))


def _exports(study: Study, design: Design, rules: list[Rule], streams: Streams) -> list[Export]:
    spec = spec_of(study)
    recipe = Recipe(design, rules, day_start(spec.start, study.config.timezone)).as_text()
    converters = streams.of_converters(with_ids=True)
    selects = {
        "conversions": converters,
        "shares": converters,
        "impressions": streams.of_impressions,
    }
    return [
        Export(f"attribution_{name}", select, recipe, spec.metrics, attribution.CREDIT)
        for name, select in selects.items()
    ]


def _effects(
    study: Study, model: Model, looks: Looks, counts: Counter[str], conversions: int
) -> Iterator[Estimate]:
    design, like = model.design, like_row(study, model.metric)
    doubts = []
    if conversions < _FEW_CONVERSIONS:
        doubts.append(f"With only {conversions} conversions, the interval is rough.")
    if counts["certain_wins"]:
        doubts.append(
            f"{counts['certain_wins']:,} wins had a submit_probability of 1, and so no holdout. "
            "They and their cost are left out."
        )
    if counts["unpriced"]:
        doubts.append(f"{counts['unpriced']:,} wins have no cost, and count as free.")
    for place, segment in enumerate(design.segments):
        impressions = round(model.impressions[1][place, 0])
        if not impressions or not design.has_own_effect(segment):
            continue
        own = replace(like, segment=segment)
        for row in methods.rows(model.solution, place, own, looks, model.products.clusters - 1):
            if row.published:
                withheld = counts["withheld"] if segment == ALL else None
                numbers = replace(row.numbers, n_treated=impressions, n_control=withheld)
                row = replace(row, numbers=numbers)
            yield row.doubted(doubts)


def with_returns(study: Study, effect: Estimate, impressions: float, cost: float) -> list[Estimate]:
    total = replace(
        effect, estimand="incremental_total", numbers=scaled(effect.numbers, impressions)
    )
    is_money = study.config.metrics[effect.metric].aggregate == "sum"
    ratio = against_spend(total, float(cost), is_money=is_money)
    return [effect, total, replace(ratio, rests_on=(*effect.rests_on, SPEND))]
