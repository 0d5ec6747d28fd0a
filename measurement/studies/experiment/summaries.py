"""Turns a study's units into the statistics that its readout needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np
import pyarrow as pa

from measurement.stats.cells import Cells
from measurement.stats.quantiles import Ladder
from measurement.studies.common.details import Detail
from measurement.studies.common.findings import ALL
from measurement.studies.experiment.attributes import attribute_levels
from measurement.studies.experiment.caps import Cap, capped
from measurement.studies.experiment.comparison import Arms, Summary
from measurement.studies.experiment.design import Design, Level, design_metric, is_uneven
from measurement.studies.experiment.features import Feature, column, constant, lookup
from measurement.studies.experiment.layout import Layout
from measurement.studies.experiment.quantiles import (
    THRESHOLD,
    TRIGGERED_THRESHOLD,
    design_quantile,
    readings_of,
)
from measurement.studies.experiment.recipes import Reading, Recipe
from measurement.studies.experiment.segments import Segmentation
from measurement.studies.experiment.units import ARM, STAGE, TRIGGERED, Blocks, Units


@dataclass(frozen=True)
class Summaries:
    metrics: list[Summary]
    # By attribute, the share of units in each of its segments.
    segment_shares: dict[str, list[Summary]] = field(default_factory=dict)
    caps: list[Cap] = field(default_factory=list)
    # The sum over all units of each feature that was asked for, and of each cap's flag.
    totals: dict[Feature, float] = field(default_factory=dict)

    def caps_table(self) -> Detail:
        rows = [
            {name: getattr(each, name) for name in ("metric", "part", "cap", "quantile")}
            | {"units_capped": round(self.totals[each.is_capped])}
            for each in self.caps
        ]
        return Detail("experiment_caps", pa.Table.from_pylist(rows))


def summarise(
    recipes: Sequence[Recipe],
    units: Units,
    layout: Layout,
    events: Mapping[str, Units] | None = None,
    totals: Sequence[Feature] = (),
) -> Summaries:
    """`events` has the rows of each quantile of events."""
    found, means, caps = {}, [], []
    for recipe in recipes:
        if recipe.metric.quantile:
            own = (events or {}).get(recipe.name, units)
            found[recipe.name] = _quantile(recipe, own, layout)
        else:
            limited, own_caps = capped(recipe, units)
            means.append(_finished(_design(limited, layout), limited, units))
            caps += own_caps
    shares = {
        each.attribute: [
            _finished(Design(name, Level((column(each.key) + constant(-code)).zero)), None, units)
            for code, name in enumerate(each.segments)
        ]
        for each in layout.segmentations
    }
    totals = [*totals, *(each.is_capped for each in caps)]
    blocks = [list(each.features) for each in means]
    extras = [list(each.features) for own in shares.values() for each in own]
    extras += [[each] for each in totals]
    has_trigger = any(design.trigger for design in means)
    segments: list[dict[str, Arms]] = [{} for _ in means]
    for number, pack in enumerate(_packs(units, layout, has_trigger)):
        own_blocks = blocks if number else blocks + extras
        keys = [*layout.keys, *(each.key for each in pack)]
        read = _read(units, own_blocks, keys, has_trigger) if own_blocks else []
        for arms, cells in zip(segments, read, strict=False):
            arms |= {} if number else {ALL: layout.arms_of(*cells)}
            arms |= {name: layout.arms_of(*own) for name, own in _divided(cells, pack)}
        if not number:
            rest = iter(everyone for everyone, _ in read[len(blocks) :])
    found |= {d.metric: Summary(d, arms) for d, arms in zip(means, segments, strict=True)}
    return Summaries(
        [found[recipe.name] for recipe in recipes],
        {
            name: [Summary(each, {ALL: layout.arms_of(next(rest), None)}) for each in own]
            for name, own in shares.items()
        },
        caps,
        {each: float(cells.n @ cells.mean[:, 0]) for each, cells in zip(totals, rest, strict=True)},
    )


def _design(recipe: Recipe, layout: Layout) -> Design:
    return design_metric(
        recipe.name,
        recipe.parts,
        per_unit=recipe.metric.per_unit,
        attributes=attribute_levels(recipe.attributes),
        triggered=recipe.triggered,
        arm_sizes=layout.effective_sizes,
    )


def _finished(design: Design, recipe: Recipe | None, units: Units) -> Design:
    design = replace(design, notes=recipe.notes if recipe else ())
    is_unit = recipe and recipe.events and recipe.events.is_unit
    return design.by_cluster(is_unit or constant(1)) if units.is_clustered else design


def _packs(units: Units, layout: Layout, has_trigger: bool) -> Iterator[list[Segmentation]]:
    """Segmentations that share a pass. A cluster can span segments, so then none do."""
    room = 0 if units.is_clustered else units.most_cells // (layout.sizes.size or 1)
    pack: list[Segmentation] = []
    for each in layout.segmentations:
        cells = prod(len(own.segments) - 1 for own in (*pack, each)) * (1 + has_trigger)
        if cells > room and (pack or units.is_clustered):
            yield pack
            pack = []
        pack.append(each)
    yield pack


type Pair = tuple[Cells, Cells | None]


def _read(units: Units, blocks: Blocks, keys: list[str], has_trigger: bool) -> list[Pair]:
    """Each block's cells: of everyone, and of the units that triggered."""
    if not has_trigger:
        return [(each, None) for each in units.cells(blocks, keys)]
    if units.is_clustered:
        inside = units.where(column(TRIGGERED)).cells(blocks, keys)
        return list(zip(units.cells(blocks, keys), inside, strict=True))
    return [(each, each.where(TRIGGERED, 1)) for each in units.cells(blocks, [*keys, TRIGGERED])]


def _divided(cells: Pair, pack: Sequence[Segmentation]) -> Iterator[tuple[str, Pair]]:
    everyone, triggered = cells
    for each in pack:
        for code in map(int, np.unique(everyone.keys[each.key])):
            inside = triggered and triggered.where(each.key, code)
            yield each.segments[code], (everyone.where(each.key, code), inside)


def _quantile(recipe: Recipe, units: Units, layout: Layout) -> Summary:
    """Each grouping takes two passes: one for the quantiles, and one for the shares below them."""
    design = replace(design_quantile(recipe, units), uneven_split=is_uneven(layout.effective_sizes))
    design, readings = _finished(design, recipe, units), readings_of(recipe)
    sides = {THRESHOLD: (units, readings.whole)}
    if design.trigger and readings.triggered:
        sides[TRIGGERED_THRESHOLD] = units.where(column(TRIGGERED)), readings.triggered
    found = {}
    for division in (None, *layout.segmentations):
        pack, names = ([division], division.segments) if division else ([], [ALL])
        keys = [*(each.key for each in pack), ARM]
        shape = (*(len(each.segments) for each in pack), len(layout.arms))
        ladders, thresholds = [], {}
        for name, (own, reading) in sides.items():
            ladders.append(_ladders(own, reading, float(recipe.metric.quantile or 0), layout, pack))
            table = np.zeros(shape)
            for key, ladder in ladders[-1].items():
                table[key] = ladder.threshold
            thresholds[name] = lookup(keys, table)
        block = [feature.replacing(thresholds) for feature in design.features]
        (cells,) = _read(units, [block], [*keys[:-1], *layout.keys], len(sides) > 1)
        for segment, pair in _divided(cells, pack) if division else [(ALL, cells)]:
            prefix = (names.index(segment),) * len(pack)
            found[segment] = {
                arm: (
                    replace(whole, ladder=ladders[0].get((*prefix, code))),
                    replace(inside, ladder=ladders[-1].get((*prefix, code))),
                )
                for code, (arm, (whole, inside)) in enumerate(layout.arms_of(*pair).items())
            }
    return Summary(design, found)


def _ladders(
    units: Units, reading: Reading, probability: float, layout: Layout, pack: list[Segmentation]
) -> dict[tuple[int, ...], Ladder]:
    keys, weight = [each.key for each in pack], None
    if len(layout.sizes) > 1:
        (cells,) = units.cells([[constant(1)]], [*keys, *layout.keys])
        groups = [cells.where(e.key, code) for e in pack for code in range(len(e.segments))]
        counts = [layout.counts(each) for each in groups or [cells]]
        table = np.array([layout.shares(each)[:, None] / each.clip(1) for each in counts])
        weight = lookup([*keys, STAGE, ARM], table if pack else table[0])
    return units.ladders(reading.value, reading.among, probability, [*keys, ARM], weight)
