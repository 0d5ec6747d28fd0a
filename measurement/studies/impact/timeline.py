"""Places a series' times on a regular grid, so that a missing one stays a gap."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.stats.structural import Scale, Structure

MOST_STEPS = 20_000
_HOUR, _DAY = 3600, 86_400
_SHORTEST_MONTH = 24 * _DAY
# The cycle to look for, by the step in seconds or in months.
_SEASONS = {_DAY: 7, 7 * _DAY: 52}
_MONTHLY_SEASONS = {1: 12, 3: 4}


@dataclass(frozen=True)
class Timeline:
    # Every step's time, from the first that has a row to the last.
    times: pd.Index[Any]
    season: int | None
    # From one time to the next, where they are not whole numbers.
    stride: Any = None

    @classmethod
    def of(cls, index: pd.Index[Any]) -> tuple[Self, NDArray[np.int64]]:
        """With each of the index's places on it. Its times are distinct, and sorted."""
        if not isinstance(index, pd.DatetimeIndex):
            ticks = index.to_numpy(np.int64)
            places, step = _places(ticks)
            return cls(pd.Index(ticks[0] + step * np.arange(places[-1] + 1)), 7), places
        months = np.asarray(index.year * 12 + index.month, dtype=np.int64)
        seconds = index.as_unit("s").astype(np.int64).to_numpy()
        gaps, stride = np.diff(seconds), pd.DateOffset()
        if (np.diff(months) > 0).all() and gaps.min() > _SHORTEST_MONTH:
            places, step = _places(months)
            stride, season = pd.DateOffset(months=step), _MONTHLY_SEASONS.get(step)
        elif gaps.min() >= _DAY - _HOUR:
            # A clock change makes a day an hour longer or shorter.
            places, step = _places((seconds - seconds[0] + _DAY // 2) // _DAY)
            stride, season = pd.DateOffset(days=step), _SEASONS.get(step * _DAY)
        else:
            places, step = _places(seconds)
            stride, season = pd.DateOffset(seconds=step), None if _DAY % step else _DAY // step
        if places[-1] >= len(index):
            absent = np.setdiff1d(np.arange(places[-1]), places)
            earlier = places.searchsorted(absent) - 1
            times = (
                index[n] + stride * int(k)
                for n, k in zip(earlier, absent - places[earlier], strict=True)
            )
            index = index.union(pd.DatetimeIndex(list(times)))
        return cls(index, season, stride), places

    @property
    def steps_into_week(self) -> int | None:
        """For steps of under a day, the first one's place in its week."""
        if not (seconds := getattr(self.stride, "seconds", 0)) or not self.season:
            return None
        first = self.times[0]
        return int((first.day_of_week * _DAY + (first - first.normalize()).seconds) // seconds)

    def structure(self, season: int | None, trend: bool | None, scale: Scale) -> Structure:
        """With the usual season for its steps, unless one is given."""
        is_usual = season in (None, self.season)
        into_week = self.steps_into_week if is_usual else None
        return Structure(self.season if is_usual else season, trend, scale, 0, into_week)

    def to(self, time: Any) -> Self:
        """With further steps, up to the first that begins after that time."""
        step = self.times[1] - self.times[0] if self.stride is None else self.stride
        times, moment = list(self.times), self.moment(time, "end", last=True)
        while times[-1] <= moment and len(times) < 2 * MOST_STEPS:
            times.append(times[-1] + step)
        return replace(self, times=pd.Index(times))

    def spread(self, places: NDArray[np.int64], values: Floats) -> Floats:
        cells = np.full((len(self.times), *values.shape[1:]), np.nan)
        cells[places] = values
        return cells

    def _span(self, time: Any) -> list[pd.Timestamp]:
        """The first and last instant of a time, or of a day, month or year that is given whole."""
        is_whole = isinstance(time, int | np.integer | str | date) and len(str(time)) <= 10
        if is_whole:
            pd.to_datetime(str(time), format="ISO8601")
            time = pd.Period(str(time))
        ends = [time.start_time, time.end_time] if isinstance(time, pd.Period) else [time] * 2
        zone = getattr(self.times, "tz", None)
        moments = (pd.to_datetime(each, format="ISO8601").floor("s") for each in ends)
        return [each if each.tz else each.tz_localize(zone) for each in moments]

    def moment(self, time: Any, name: str, *, last: bool = False) -> Any:
        """The first or last instant of a time that the user gave, in the index's own terms."""
        try:
            found = float(time) if self.stride is None else self._span(time)[last]
            self.times.searchsorted(found)
        except TypeError, ValueError, AttributeError:
            raise InputError(
                f"{name}={time!r} is not a time like the index's {self.times[0]}."
            ) from None
        return found

    def place_of(self, time: Any, name: str, *, inclusive: bool = False) -> int:
        """The number of steps before that time, or up to its end."""
        moment = self.moment(time, name, last=inclusive)
        return int(self.times.searchsorted(moment, "right" if inclusive else "left"))


def _places(ticks: NDArray[np.int64]) -> tuple[NDArray[np.int64], int]:
    step = int(np.gcd.reduce(np.diff(ticks))) or 1
    places = (ticks - ticks[0]) // step
    if places[-1] >= MOST_STEPS or (places[-1] > 5 * len(places) and len(places) > 2):
        raise InputError(
            f"The {len(ticks):,} times span {places[-1] + 1:,} equal steps. They must be regular, "
            f"mostly present, and at most {MOST_STEPS:,}. Sum them by day, or leave out stray ones."
        )
    return places, step
