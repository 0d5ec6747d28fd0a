"""Sets each day of a feed against its usual days, in columns that the role's suite can bound.

Every column is a ratio to the usual. It is 1 on a day that chance, a holiday, a study's own effect
or the owner's declaration accounts for.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.checks.calendar import Calendar
from measurement.stats import counts
from measurement.stats.moments import Floats
from measurement.stats.runs import (
    GROSS,
    LONGEST,
    Run,
    local_level,
    middle,
    rises,
    row_quantile,
    same_weekdays,
)

RATIOS = (
    "volume_in_dip volume_since_fall last_day_loaded copies_per_row value_factor values_kept "
    "largest_factor wins_logged"
).split()
# An effect of a study lasts at least so many days, and leaves at least this share of the rows.
_SHORTEST_EFFECT, _LEAST_UNDER_AN_EFFECT = 5, 0.25
# A smaller change in prices is a new unit only if it lasts, and sells no more or less.
_PLAIN_FACTOR, _DAYS_OF_A_CURRENCY, _STEADY_VOLUME = np.log(3), 3, 0.15
_ALL, _ROWS_IN_COPIES, _MOST_COPIES = 0.95, 25, 6
_FEW_REPEATS = 0.25


@dataclass(frozen=True)
class Feed:
    """One topic of one source, with a cell for every day from its first to the source's last."""

    role: str
    cells: Mapping[str, Floats]
    calendar: Calendar
    turning_days: set[int]
    max_silent_days: int
    holidays: set[int] = field(default_factory=set)

    def __getitem__(self, name: str) -> Floats:
        return self.cells[name]

    @cached_property
    def ratios(self) -> dict[str, Floats]:
        return {name: np.ones(len(self["day"])) for name in RATIOS}

    def departures(self) -> dict[str, Floats]:
        with np.errstate(invalid="ignore", divide="ignore"):
            self._outages()
            self._missing_hours()
            if np.nansum(self["sampled_priced"]):
                self._lost_values()
                self._units()
                self._partial_units()
                self._absurd_values()
            self._copies()
            self._mark("copies_per_row", np.flatnonzero(self["is_twin"] == 1), 2)
            if self.role == "bids":
                self._wins()
            medians = np.where(self.ratios["value_factor"] == 1, self["median"], np.nan)
            usual = pd.Series(local_level(medians, 14)).ffill().to_numpy(float)
            return {**self.ratios, "usual_volume": self._usual, "usual_median": np.asarray(usual)}

    def gross_departures(self) -> dict[str, Floats]:
        """Those that need only the sample's statistics, and that no treatment would cause."""
        with np.errstate(invalid="ignore", divide="ignore"):
            self._lost_values()
            self._copies()
            for run in self._shifts(self["geometric_mean"]):
                if abs(run.shift) >= GROSS:
                    self._mark("value_factor", run.days, run.ratio)
        return self.ratios

    def _mark(self, name: str, places: slice | NDArray[np.intp], ratio: float | Floats) -> None:
        days = self["day"][places]
        is_open = isinstance(places, slice) and self._lasts(days)
        is_suspect = np.isin(days, self.calendar.undeclared(days, is_open=is_open))
        known = self.ratios[name][places]
        is_suspect &= ~(np.abs(np.log(ratio)) <= np.abs(np.log(known)))
        self.ratios[name][places] = np.where(is_suspect, ratio, known)

    def _lasts(self, days: Floats) -> bool:
        return len(days) >= LONGEST or days[-1] == self["day"][-1]

    def _could_be_an_effect(self, run: Run) -> bool:
        lasts = run.is_open or run.length >= _SHORTEST_EFFECT
        return lasts and self["day"][run.first] in self.turning_days

    @cached_property
    def _lump(self) -> float:
        """So much volume counts as one independent arrival."""
        if self.role == "traffic":
            # A volume may be in any unit, so its busiest day is taken for a thousand or more.
            return min(1.0, float(np.nanmax(self["size"], initial=0)) / 1000) or 1.0
        arrivals = self["sampled_units"] * self["stride"]
        lumps = (self["size"] / arrivals)[arrivals > 0]
        return max(float(np.median(lumps)), 1.0) if len(lumps) else 1.0

    @cached_property
    def _dips(self) -> tuple[list[Run], list[Run], Floats]:
        sizes = self["size"].copy()
        # A feed may begin at any hour.
        sizes[0] = np.nan
        return counts.count_dips(sizes, self["day"], self._lump)

    @property
    def _usual(self) -> Floats:
        return self._dips[2]

    def _shortfall(self, places: slice, ratio: float, *, is_open: bool) -> None:
        days = self["day"][places]
        if self.calendar.is_holiday_lull(days, self["size"][places] / self._usual[places]):
            self.holidays.update(map(int, days))
        elif is_open and len(days) == 1:
            self._mark("last_day_loaded", places, ratio)
        else:
            self._mark("volume_since_fall" if is_open else "volume_in_dip", places, ratio)

    def _outages(self) -> None:
        abrupt, gradual, usual = self._dips
        for run in (*abrupt, *gradual):
            seen = self["size"][run.days]
            ratio = float(np.nansum(seen) / np.nansum(usual[run.days]))
            # Any one event may end with its study, so long as the source goes on.
            ends = run.is_open and bool(np.nansum(self["source_rows"][run.days] - 4 * seen) > 0)
            if run in gradual:
                # So may a log of the study's windows alone, which dwindles to its last day.
                ends |= run.is_open and not seen[-2:].sum() > 0.7 * seen[-4:-2].sum()
                since = self["day"][run.first] - np.arange(_SHORTEST_EFFECT + 2)
                is_effect = ends and not self.turning_days.isdisjoint(since)
            else:
                is_effect = self._could_be_an_effect(run) and run.length > 1
                is_effect &= ends or ratio > _LEAST_UNDER_AN_EFFECT
            if not is_effect and not 0 < (seen == 0).sum() <= self.max_silent_days:
                self._shortfall(run.days, ratio, is_open=run.is_open)

    def _missing_hours(self) -> None:
        """Silent hours show an outage where the volume is too bursty to."""
        covered, usual = self["day_covered"], self._usual
        ratios = covered / np.fmin(row_quantile(same_weekdays(covered), 0.25), local_level(covered))
        is_short = (ratios < 0.9) & (self["size"] < usual * (1 + ratios) / 2)
        is_short &= self.ratios["volume_since_fall"] == 1
        is_short &= np.all([self.ratios[name] > ratios for name in RATIOS[:3]], axis=0)
        for place in map(int, np.flatnonzero(is_short)):
            due = usual[place] / self._lump * (1 - ratios[place])
            is_known = self["day"][place] in self.holidays
            if counts.is_beyond_chance(0, due / 2) and not is_known and ratios[place] > 0:
                is_last = place == len(covered) - 1
                self._shortfall(slice(place, place + 1), ratios[place], is_open=is_last)

    def _copies(self) -> None:
        distinct, rows = self["sampled_distinct"], self["sampled_rows"]
        copies, surplus = rows / distinct, rows - distinct
        # By chance at most half of the distinct rows would occur an even number of times.
        in_step = np.fmax(self["sampled_in_twos"], self["sampled_in_threes"]) >= _ALL * distinct
        in_step &= copies <= _MOST_COPIES
        # Without their values, the lines of an order look alike.
        surplus = np.where(self.ratios["values_kept"] < 1, 0, surplus)
        is_copied = in_step & (distinct[in_step].sum() >= _ROWS_IN_COPIES / 2)
        usual = float(row_quantile((copies - 1)[None, :], 0.25)[0])
        if usual >= _FEW_REPEATS:
            is_copied &= (distinct >= _ROWS_IN_COPIES) | (in_step.mean() > _ALL)
        else:
            # On a busy day more rows are alike by chance.
            crowding = np.fmax(distinct / local_level(distinct, 14), 1) ** 2
            due = 2 * usual * crowding * distinct
            is_copied |= np.sqrt(surplus) - np.sqrt(due + 3 / 8) >= counts.Z / 2
        if self.role == "events" and np.nanmax(self["hours"], initial=0) > 2:
            # Lines of one order share a moment and differ in value. Copies never differ.
            differing = np.nansum(distinct - self["sampled_moments"])
            varies = np.nansum(self["lower_quartile"] < self["upper_quartile"]) > len(rows) / 2
            if varies and differing < np.nansum(surplus) / 10:
                is_copied |= surplus >= counts.Z
        places = np.flatnonzero(is_copied)
        self._mark("copies_per_row", places, copies[places])

    @cached_property
    def _valued(self) -> Floats:
        return self["sampled_priced"] - self["sampled_empty"] - self["sampled_zero"]

    @cached_property
    def _quartiles(self) -> list[Floats]:
        return [np.log(np.abs(self[f"{end}_quartile"])) for end in ("lower", "upper")]

    def _shifts(self, means: Floats) -> Iterator[Run]:
        low, high = self._quartiles
        spread = float(np.nan_to_num(middle(np.abs(high - low)))) / 1.35
        return counts.level_shifts(np.log(means), self._valued, spread)

    def _units(self) -> None:
        means = self["geometric_mean"]
        if self.role == "traffic":
            means = np.abs(np.where(self["total"] == 0, np.nan, self["total"]) / self["size"])
        for run in self._shifts(means):
            is_gross = abs(run.shift) >= GROSS
            if not is_gross and self._could_be_an_effect(run):
                continue
            if abs(run.shift) < _PLAIN_FACTOR:
                volume = _shift(np.log(self._valued + 0.5), run)
                usual = np.nansum(self["size"][run.days]) / np.nansum(self._usual[run.days])
                is_steady = min(abs(volume), abs(np.log(usual))) < _STEADY_VOLUME
                is_long = run.length >= _DAYS_OF_A_CURRENCY or abs(run.shift) > np.log(1.8)
                is_alike = all(_shift(each, run) / run.shift > 0.5 for each in self._quartiles)
                if not (is_steady and is_long and (is_alike or abs(run.shift) > np.log(2))):
                    continue
            # The sample could be of a few units, but the total is of them all.
            rows = self["n_rows"] * self._valued / self["sampled_rows"]
            exact = np.log(np.abs(self["total"]) / rows)
            if np.nanmax(self["stride"]) == 1 or _shift(exact, run) / run.shift > 0.5:
                self._mark("value_factor", run.days, run.ratio)

    def _partial_units(self) -> None:
        """A new unit in some rows only, as from one platform, lifts every day's largest value.
        A changed sign is a factor of -1."""
        for run in rises(
            np.log(np.where(self._largest > 0, self._largest, np.nan)), GROSS, counts.Z
        ):
            if run.length > 1 and (self.ratios["value_factor"][run.days] == 1).all():
                self._mark("value_factor", run.days, run.ratio)
        is_busy = self._valued >= _ROWS_IN_COPIES
        signs = np.sign(self["lower_quartile"]) + np.sign(self["upper_quartile"])
        # The first days settle which sign is usual.
        if usual := np.nan_to_num(middle(signs[is_busy][:7])):
            is_flipped = is_busy & (signs == -usual)
            if (np.abs(signs[is_busy]) == 2).mean() > _ALL:
                self._mark("value_factor", np.flatnonzero(is_flipped), -1)

    @cached_property
    def _largest(self) -> Floats:
        return np.asarray(np.fmax(np.abs(self["largest"]), np.abs(self["smallest"])))

    def _lost_values(self) -> None:
        for run in counts.share_dips(self._valued, self["sampled_priced"]):
            # Where many values are zero anyway, their share is an outcome like any other.
            if run.usual >= np.log(0.8) or run.ratio < _LEAST_UNDER_AN_EFFECT:
                share = np.nansum(self._valued[run.days]) / np.nansum(
                    self["sampled_priced"][run.days]
                )
                self._mark("values_kept", run.days, min(share / np.exp(run.usual), run.ratio))

    def _absurd_values(self) -> None:
        is_rescaled = self.ratios["value_factor"] > np.exp(_PLAIN_FACTOR)
        largest = np.where(is_rescaled, np.nan, self._largest)
        factors = counts.improbable_maxima(largest)
        # It decides a result if it outweighs the noise in the total of three ordinary days.
        typical = np.abs(self["total"]) / np.sqrt(self["n_rows"])
        places = np.flatnonzero((factors > 1) & (largest > np.sqrt(3) * local_level(typical, 14)))
        self._mark("largest_factor", places, factors[places])

    def _wins(self) -> None:
        wins, due = self["sampled_priced"], self["sampled_chance"]
        # Wins can exceed their summed chance, so they are set against several times as many tries.
        for run in counts.share_dips(wins, 4 * due):
            self._mark("wins_logged", run.days, run.ratio)
        # The other days may all be short too. With no chance logged, there is no telling.
        rest = np.flatnonzero((self.ratios["wins_logged"] == 1) & (self["missing_values"] == 0))
        seen, expected = np.nansum(wins[rest]), np.nansum(due[rest])
        if counts.is_beyond_chance(seen, expected):
            self._mark("wins_logged", rest, seen / expected)


def _shift(series: Floats, run: Run) -> float:
    """How far another series moved on a run's days, against the two weeks before."""
    return middle(series[run.days]) - middle(series[max(run.first - 14, 0) : run.first])
