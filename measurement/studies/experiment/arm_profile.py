"""The daily profile of an experiment's events by arm, and outages in one arm only."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from measurement.checks.calendar import Calendar, spell, turning_days
from measurement.checks.daily_profile import sample_columns
from measurement.checks.damage import NEXT_STEP
from measurement.checks.departures import Feed
from measurement.clock import day_number
from measurement.config.project import key_of
from measurement.results.cells import number
from measurement.stats.counts import arm_dips
from measurement.stats.moments import Floats
from measurement.stats.runs import Run
from measurement.studies.common.details import Detail, dated_table
from measurement.studies.common.feeds import Feeds
from measurement.studies.common.findings import Diagnostic
from measurement.studies.common.spec import Period
from measurement.studies.experiment.census import Census, cohorts
from measurement.studies.experiment.plan import PROFILED_BEFORE, spec_of
from measurement.warehouse.base import Warehouse

_CHECK = "arms_logged"
# A lasting loss in a treated arm could be its effect, or the end of one, unless it is this deep. So
# could one that sets in with the treatment, unless the arm all but falls silent.
_LASTING, _SILENT, _DEAD, _LEVEL = 0.7, 0.2, 0.05, 0.9
# By the check that it mirrors: a ratio of the profile, its bounds, and the words for a failure.
_GROSS = {
    "loaded_once": ("copies_per_row", 0, 1.5, "each row occurs {} times"),
    "same_unit": ("value_factor", 1 / 8, 8, "values are {} times the usual"),
    "values_present": ("values_kept", 0.25, 1, "only {} of the usual values are not zero or empty"),
}


@dataclass(frozen=True)
class _Loss:
    arm: str
    days: list[int]
    ratio: float
    words: str
    mirrors: str | None = None


class ArmProfile:
    def __init__(self, feeds: Feeds, census: Census, warehouse: Warehouse) -> None:
        self._feeds, self._census, self._spec = feeds, census, spec_of(feeds.study)
        self._losses: dict[tuple[str, str], list[_Loss]] = defaultdict(list)
        self._parts: list[pd.DataFrame] = []
        names = {key_of(log.name): log.name for log in feeds.logs("events")}
        if not names or len(census.arms) < 2:
            return
        answer = warehouse.execute(
            f"select * from {warehouse.marts}.experiment_days where study_key = {feeds.study.key}"
        )
        self._cohorts = cohorts(feeds.study, warehouse, census)
        cells = pd.DataFrame(answer.rows, columns=answer.columns, dtype=object)
        if census.enrolled:
            before = max(self._spec.pre_days, PROFILED_BEFORE)
            cells = cells[cells["day"] >= day_number(census.enrolled.first) - before]
        for (key, topic), own in cells[cells["source_key"].isin(names)].groupby(
            ["source_key", "topic"]
        ):
            rows = own.drop(columns=["study_key", "source_key", "topic", "arm"]).astype(float)
            with np.errstate(invalid="ignore", divide="ignore"):
                self._examine(names[int(str(key))], str(topic), rows.assign(arm=own["arm"]))

    def _examine(self, source: str, topic: str, rows: pd.DataFrame) -> None:
        arms, study = sorted(self._census.arms), self._feeds.study
        days = np.arange(max(rows["day"].min(), rows["day"].max() - 3660), rows["day"].max() + 1)
        calendar, turning = (
            Calendar.of(study.config, source),
            turning_days(study.config, [study.name]),
        )
        is_kept = ~np.isin(days, [day_number(day) for day in self._feeds.excluded])
        owns = [rows[rows["arm"] == arm].set_index("day").reindex(days) for arm in arms]
        total, before, after = (
            np.array([own[name].fillna(0) for own in owns]) * is_kept
            for name in ("sampled_rows", "rows_before", "rows_after")
        )
        counts, units = np.array([before, total - before - after, after]), self._units(arms, days)
        lump = max(float((rows["sampled_rows"] / rows["sampled_units"]).median()), 1)
        for place, (arm, own) in enumerate(zip(arms, owns, strict=True)):
            ratios, losses = np.ones(len(days)), self._losses[source, topic]
            for run in arm_dips(counts / lump, units, place, days):
                suspect = calendar.undeclared(days[run.days], is_open=run.is_open)
                share = total[place, run.days].sum() / total[:, run.days].sum()
                is_level = share >= _LEVEL * units[:, place].sum() / units.sum()
                first = int(days[run.first])
                if suspect and not self._could_be_an_effect(arm, run, first, is_level):
                    seen = total[place, run.days].mean() * own["stride"].max()
                    words = f"{number(seen, 3)} rows a day, {run.ratio:.0%} of its usual share"
                    losses.append(_Loss(arm, suspect, run.ratio, words))
                    ratios[np.isin(days, suspect)] = run.ratio
            cells = {
                str(k): np.where(is_kept, v, np.nan) for k, v in own.drop(columns="arm").items()
            }
            feed = Feed("events", cells | {"day": days}, calendar, turning, 0)
            losses += _gross_losses(arm, days, feed.gross_departures())
            own = own.assign(
                day=days, n_rows=own["sampled_rows"].fillna(0) * own["stride"].fillna(1)
            )
            self._parts.append(
                own.assign(source=source, topic=topic, arm=arm, volume_vs_arms=ratios)
            )

    def _units(self, arms: list[str], days: Floats) -> Floats:
        """By phase, arm and day: the units yet to be assigned, in their window, and past it."""
        firsts = np.array([day for _, day in self._cohorts])
        sizes = np.array([[own[arm] for own in self._cohorts.values()] for arm in arms])
        begun, over = (
            sizes @ (days - firsts[:, None] - lag + 0.5).clip(0, 1)
            for lag in (0, self._spec.window_days or np.inf)
        )
        return np.array([sizes.sum(1)[:, None] - begun, begun - over, over])

    def _could_be_an_effect(self, arm: str, run: Run, first: int, is_level: bool) -> bool:
        """`is_level` says that the arm still has as many rows for each unit as the others."""
        spec, enrolled = self._spec, self._census.enrolled
        if arm == spec.control:
            return False
        if first in map(day_number, [*spec.ramp, *([enrolled.first] if enrolled else [])]):
            return run.ratio > (_DEAD if run.is_open else _SILENT)
        return run.is_open and (is_level or run.ratio > _LASTING)

    def diagnostics(
        self, period: Period, event: str, spared: Collection[str]
    ) -> Iterator[Diagnostic]:
        for log in self._feeds.logs("events", event):
            subject, known = f"{event} in {log.name}", self._feeds.found
            losses = [
                each
                for each in self._losses[log.name, event]
                if each.mirrors not in spared and self._feeds.touches("events", each.days, period)
                # The whole source's profile may already say so.
                if not any(
                    (k.source, k.topic) == (log.name, event)
                    and k.check == each.mirrors
                    and set(each.days) & set(k.days or ())
                    for k in known
                )
            ]
            if not losses:
                yield log.diagnostic(_CHECK, 1, "", subject=subject)
            for each in losses:
                detail = (
                    f"{event!r} in the source {log.name} is damaged in the arm {each.arm} of "
                    f"{self._feeds.study.name} on {spell(each.days)}: {each.words}. {NEXT_STEP}"
                )
                days = tuple(each.days)
                yield log.diagnostic(
                    _CHECK, each.ratio, detail, subject=subject, days=days, topic=event
                )

    def details(self) -> list[Detail]:
        if not self._parts:
            return []
        rows = sample_columns(pd.concat(self._parts, ignore_index=True))
        return [Detail("arm_profiles", dated_table(rows.rename(columns={"arm": "treatment"})))]


def _gross_losses(arm: str, days: Floats, ratios: dict[str, Floats]) -> Iterator[_Loss]:
    for check, (name, least, most, words) in _GROSS.items():
        if (is_out := (ratios[name] < least) | (ratios[name] > most)).any():
            ratio = float(ratios[name][is_out][0])
            suspect, share = list(map(int, days[is_out])), ratio if ratio < 1 else 1 / ratio
            yield _Loss(arm, suspect, share, words.format(number(ratio, 3)), check)
