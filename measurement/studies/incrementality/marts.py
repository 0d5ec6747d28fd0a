"""Surveys a study's opportunities in the warehouse, and designs its model to fit them."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta
from math import log

import numpy as np

from measurement.clock import HOUR, day_end, day_start
from measurement.errors import InputError
from measurement.sources.columns import attribute_field
from measurement.stats.moments import Floats
from measurement.studies.common.bins import bin_edges, bin_labels
from measurement.studies.common.findings import NONE, OTHERS
from measurement.studies.common.study import Study
from measurement.studies.incrementality import wins
from measurement.studies.incrementality.design import Attribute, Design, Outcome
from measurement.studies.incrementality.plan import spec_of
from measurement.studies.incrementality.streams import Streams
from measurement.warehouse.base import Warehouse

MOST_LEVELS = 200_000
# A level needs so many impressions for an effect of its own, and so many levels may have one.
_FEWEST_IMPRESSIONS, _MOST_PER_ATTRIBUTE, _MOST_FEATURES = 200, 8, 20
_NEGATIVES, _BANDS, _SPILL = 10, 3, 3
_COUNTS = {
    "invalid": "not is_valid",
    "not_randomised": "is_valid and not is_used",
    "certain_wins": "is_valid and not is_used and won = 1",
    "included": "is_used",
    "withheld": "is_used and submitted = 0",
    "impressions": "is_used and won = 1",
    "holdout_wins": "is_valid and won = 1 and submitted = 0",
    "unpriced": "is_used and won = 1 and not coalesce(cost >= 0, false)",
    "no_chance": "is_used and win_probability is null",
    "no_bid": "is_used and not coalesce(bid > 0, false)",
}


@dataclass(frozen=True)
class Marts:
    study: Study
    warehouse: Warehouse
    # A plan also uses the bids that had no holdout.
    usable: str = "is_used"

    def _own(self, mart: str) -> str:
        return f"{self.warehouse.marts}.incrementality_{mart} where study_key = {self.study.key}"

    @property
    def bids(self) -> str:
        return f"{self._own('opportunities')} and {self.usable}"

    @property
    def events(self) -> str:
        return f"{self._own('events')} and {self.usable}"

    def bid_counts(self) -> dict[int, Counter[str]]:
        """By source."""
        tests = {name: sql.replace("is_used", self.usable) for name, sql in _COUNTS.items()}
        counts = {name: f"count(case when {sql} then 1 end)" for name, sql in tests.items()}
        counts["repeated"] = "sum(case when conflicts then 0 else copies - 1 end)"
        counts["conflicting"] = "sum(case when conflicts then copies - 1 else 0 end)"
        answer = self.warehouse.execute(
            f"select source_key, {', '.join(counts.values())} from {self._own('opportunities')} "
            "group by source_key"
        )
        return {
            key: Counter(dict(zip(counts, map(int, own), strict=True))) for key, *own in answer.rows
        }

    def event_counts(self) -> list[tuple[int, int, int, int]]:
        """By source and event: rows, and those from the study's start."""
        return self.warehouse.execute(
            f"select source_key, event_key, count(*), count(case when time_us >= 0 then 1 end) "
            f"from {self.events} group by source_key, event_key"
        ).rows

    def design(self, counts: Counter[str], conversions: int) -> tuple[Design, Streams]:
        study, spec, zone = self.study, spec_of(self.study), self.study.config.timezone
        start, last = day_start(spec.start, zone), min(study.as_of, spec.last_day)
        days = (spec.start + timedelta(n) for n in range((last - spec.start).days + 1))
        slots, signal = spec.all_events(study.config), spec.retargeting
        surveyed = [self._survey(name) for name in spec.attributes]
        design = Design(
            stop=day_end(last, zone) - start,
            day_starts=[day_start(day, zone) - start for day in days],
            outcomes=[
                Outcome(name, slots.index(str(metric.event)), metric.aggregate == "sum")
                for name, metric in spec.parts(study.config).items()
            ],
            kernel_hours=sorted(spec.kernel_hours),
            by_unit=spec.randomised_by == "unit",
            kernel_shape=spec.kernel_shape,
            logged=[attribute for attribute, _, _ in surveyed],
            repeat=round(spec.repeats_within * HOUR) or None,
            retargeting=(slots.index(signal.event), round(signal.hours * HOUR)) if signal else None,
            gaps=self._gaps(start, day_end(last, zone)),
        )
        if spec.negatives or spec.kernel_shape != 1:
            ((units,),) = self.warehouse.execute(
                f"select count(distinct unit_id) from {self.bids}"
            ).rows
            each = (spec.negatives or _NEGATIVES) * max(conversions / units, 1)
            design = replace(design, spacing=round(design.stop / each))
        columns = {f"level_{n}": sql for n, (_, sql, _) in enumerate(surveyed)}
        if counts["no_chance"]:
            columns = self._win_columns(has_bids=not counts["no_bid"]) | columns
            design = replace(design, win_models=wins.learn_wins(design, self._win_cells(columns)))
        else:
            columns["win_probability"] = "win_probability"
        wide = {
            each.name: (self.field(each.name), labels) for each, _, labels in surveyed if labels
        }
        return design, Streams(self.warehouse, self.bids, self.events, columns, wide)

    def _gaps(self, start: int, stop: int) -> list[tuple[int, int]]:
        """Where units are randomised, the bids that are left out still act on the days after."""
        spec, zone = spec_of(self.study), self.study.config.timezone
        after = round(_SPILL * max(spec.kernel_hours) * HOUR) * (spec.randomised_by == "unit")
        gaps: list[tuple[int, int]] = []
        for day in (day for day in self.study.excluded_days() if day >= spec.start):
            first, last = (
                day_start(day, zone) - start,
                min(day_end(day, zone) + after, stop) - start,
            )
            if gaps and first <= gaps[-1][1]:
                first = gaps.pop()[0]
            gaps.append((first, last))
        return gaps

    def field(self, name: str) -> str:
        kind = "number" if self.study.is_numeric("bids", name) else "text"
        return f"{attribute_field(name)}_{kind}"

    def _survey(self, name: str) -> tuple[Attribute, str, list[str]]:
        """The attribute, the SQL for its level, and its values if the model cannot hold them."""
        field, spec, warehouse = self.field(name), spec_of(self.study), self.warehouse
        room = min(_MOST_PER_ATTRIBUTE, _MOST_FEATURES // len(spec.attributes) + 1)
        is_number = self.study.is_numeric("bids", name)
        counts = warehouse.execute(
            f"select {field}, sum(won) from {self.bids} group by {field} "
            f"limit {(room if is_number else MOST_LEVELS) + 1}"
        ).rows
        if len(counts) > MOST_LEVELS:
            raise InputError(f"The attribute {name!r} has over {MOST_LEVELS:,} values. Group them.")
        if is_number and len(counts) > room:
            return (*self._bands(name, field), [])
        ranked = sorted((-won, self._label(value), value) for value, won in counts)
        named = ranked if len(ranked) <= room else ranked[: room - 1]
        labels = [label for _, label, _ in named] + [OTHERS] * (len(named) < len(ranked))
        sizes = [-won for won, _, _ in named] + [-sum(won for won, _, _ in ranked[len(named) :])]
        tests = (
            f"{field} is null"
            if value is None
            else f"{field} = cast('{value!r}' as {warehouse.double})"
            if is_number
            else f"{field} = {warehouse.literal(value)}"
            for _, _, value in named
        )
        cases = " ".join(f"when {test} then {level}" for level, test in enumerate(tests))
        modelled = [n for n in range(1, len(labels)) if sizes[n] >= _FEWEST_IMPRESSIONS]
        every = sorted({label for _, label, _ in ranked}) if len(named) < len(ranked) else []
        return Attribute(name, labels, modelled), f"case {cases} else {len(named)} end", every

    @staticmethod
    def _label(value: str | float | None) -> str:
        return NONE if value is None else value if isinstance(value, str) else f"{value:.15g}"

    def _bands(self, name: str, field: str) -> tuple[Attribute, str]:
        edges = bin_edges(self.warehouse, f"select {field} from {self.bids}", field, "1", _BANDS)
        labels = bin_labels(edges)
        cases = "".join(f"when {field} < {edge:.17e} then {n} " for n, edge in enumerate(edges))
        sql = f"case when {field} is null then {len(labels)} {cases}else {len(edges)} end"
        sizes = dict(
            self.warehouse.execute(f"select {sql}, sum(won) from {self.bids} group by 1").rows
        )
        modelled = [n for n in sorted(sizes) if n and sizes[n] >= _FEWEST_IMPRESSIONS]
        return Attribute(name, labels + [NONE] * (len(labels) in sizes), modelled), sql

    def _win_columns(self, *, has_bids: bool) -> dict[str, str]:
        """A bid that is logged only when submitted would tell the arms apart, so it is not used."""
        step = "0"
        if has_bids:
            ((usual,),) = self.warehouse.execute(f"select avg(ln(bid)) from {self.bids}").rows
            # The odd offset keeps round bids away from the steps' edges.
            centre = round(usual, 1) - log(1.0123)
            step = f"cast(floor((ln(bid) - {centre:.15e}) / {wins.STEP:e}) as int)"
        fold = f"(ascii(right(unit_id, 1)) + ascii(right(unit_id, 2))) % {wins.FOLDS}"
        return {"fold": fold, "bid_step": step}

    def _win_cells(self, columns: dict[str, str]) -> Floats:
        named = ", ".join(f"{sql} as {name}" for name, sql in columns.items())
        cells = self.warehouse.execute(
            f"select {', '.join(columns)}, count(*), sum(won) "
            f"from (select {named}, won from {self.bids} and submitted = 1) as own "
            f"group by {', '.join(columns)}"
        )
        return np.array(sorted(cells.rows), dtype=float).reshape(-1, len(columns) + 2)
