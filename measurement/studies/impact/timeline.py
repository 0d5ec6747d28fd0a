"""Places a series' times on a regular grid, so that a missing one stays a gap."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.errors import InputError
from measurement.stats.moments import Floats

MOST_STEPS = 20_000
_DAY = 86_400
# The cycle to look for, by the step in seconds or in months.
_SEASONS = {3600: 24, _DAY: 7, 7 * _DAY: 52}
_MONTHLY_SEASONS = {1: 12, 3: 4}


@dataclass(frozen=True)
class Timeline:
    # Every step's time, from the first that has a row to the last.
    times: "pd.Index[Any]"
    season: int | None

    @classmethod
    def of(cls, index: "pd.Index[Any]") -> tuple[Self, NDArray[np.int64]]:
        """With each of the index's places on it. Its times are distinct, and sorted."""
        if not isinstance(index, pd.DatetimeIndex):
            ticks = index.to_numpy(np.int64)
            places, step = _places(ticks)
            return cls(pd.Index(ticks[0] + step * np.arange(places[-1] + 1)), 7), places
        clock = index.tz_localize(None)
        months = np.asarray(clock.year * 12 + clock.month, dtype=np.int64)
        if (np.diff(months) > 0).all() and (clock.day.nunique() == 1 or clock.is_month_end.all()):
            places, step = _places(months)
            offset = (
                pd.offsets.MonthEnd(step)
                if clock.is_month_end.all()
                else pd.DateOffset(months=step)
            )
            times = pd.date_range(index[0], periods=places[-1] + 1, freq=offset)
            return cls(times, _MONTHLY_SEASONS.get(step)), places
        # Days follow the wall clock across its changes, and shorter steps do not.
        is_daily = len(set(clock.time)) == 1
        seconds = (clock if is_daily else index).as_unit("s").astype(np.int64).to_numpy()
        places, step = _places(seconds)
        stride = (
            pd.DateOffset(days=step // _DAY)
            if is_daily and index.tz
            else pd.Timedelta(seconds=step)
        )
        return cls(
            pd.date_range(index[0], periods=places[-1] + 1, freq=stride), _SEASONS.get(step)
        ), places

    def spread(self, places: NDArray[np.int64], values: Floats) -> Floats:
        cells = np.full((len(self.times), *values.shape[1:]), np.nan)
        cells[places] = values
        return cells

    def place_of(self, time: Any, name: str, *, inclusive: bool = False) -> int:
        """The number of steps before that time. A bare date that is included counts whole."""
        times = self.times
        try:
            if not isinstance(times, pd.DatetimeIndex):
                return int(times.searchsorted(float(time), "right" if inclusive else "left"))
            text = str(time) if isinstance(time, int | np.integer | pd.Period) else time
            moment = pd.to_datetime(text, format="ISO8601")
            moment = moment.tz_localize(times.tz) if moment.tz is None else moment
            is_day = isinstance(text, date) and not isinstance(text, datetime)
            if inclusive and (is_day or (isinstance(text, str) and len(text) == 10)):
                return int(times.searchsorted(moment + pd.DateOffset(days=1)))
            return int(times.searchsorted(moment, "right" if inclusive else "left"))
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                f"{name}={time!r} is not a time like the index's {times[0]}."
            ) from None


def _places(ticks: NDArray[np.int64]) -> tuple[NDArray[np.int64], int]:
    step = int(np.gcd.reduce(np.diff(ticks))) or 1
    places = (ticks - ticks[0]) // step
    if places[-1] >= MOST_STEPS or (places[-1] > 5 * len(places) and len(places) > 2):
        raise InputError(
            f"The {len(ticks):,} times span {places[-1] + 1:,} equal steps. They must be regular, "
            f"mostly present, and at most {MOST_STEPS:,}. Sum them by day, or leave out stray ones."
        )
    return places, step
