"""Which steps of a timeline an intervention covers, and how much of each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from measurement.stats.moments import Floats
from measurement.studies.impact.timeline import Timeline

_DAY = pd.Timedelta(days=1)
_FRIDAY, _SUNDAY, _LATE_IN_A_MONTH = 4, 6, 25


def step_edges(timeline: Timeline) -> pd.DatetimeIndex:
    """The day on which each step begins, and the day after the last.

    A step is dated by its first day, unless every date is at the end of a month.
    """
    days = pd.DatetimeIndex(timeline.times).tz_localize(None).normalize()
    if getattr(timeline.stride, "months", 0) and days.day.min() >= _LATE_IN_A_MONTH:
        days = pd.DatetimeIndex([day + pd.offsets.MonthBegin() - timeline.stride for day in days])
    return pd.DatetimeIndex([*days, days[-1] + timeline.stride])


@dataclass(frozen=True)
class Flight:
    first: int
    # For each step from `first` on, the share of its days that the intervention covers. They go
    # on to its end, even where the timeline stops sooner.
    shares: Floats
    # Whether its weeks could be dated by their first day or by their last. Its steps then hold
    # the whole intervention either way, but no telling how much of it each one holds.
    is_ambiguous: bool = False

    @classmethod
    def of(cls, timeline: Timeline, start: Any, end: Any = None) -> Self:
        known = len(timeline.times)
        timeline = timeline if end is None else timeline.to(end)
        if not getattr(timeline.stride, "months", 0) and getattr(timeline.stride, "days", 0) < 2:
            first = timeline.place_of(start, "start")
            stop = known if end is None else timeline.place_of(end, "end", inclusive=True)
            return cls(first, np.ones(max(stop - first, 0)))
        edges = step_edges(timeline)
        dates = pd.DatetimeIndex(timeline.times).tz_localize(None).normalize()
        begins = timeline.moment(start, "start").tz_localize(None).normalize()
        last = edges[-1] - _DAY
        if end is not None:
            last = timeline.moment(end, "end", last=True).tz_localize(None).normalize()
        is_ambiguous = getattr(timeline.stride, "days", 0) == 7 and dates[0].day_of_week >= _FRIDAY
        if begins in dates:
            # Dates that are taken from the rows themselves stand for whole steps.
            is_ambiguous &= not (last in dates or last + _DAY in edges)
            last = edges[int(dates.searchsorted(last)) + 1] - _DAY if last in dates else last
            begins = edges[int(dates.searchsorted(begins))]
        elif end is None and (begins - _DAY) in dates and dates[0].day_of_week == _SUNDAY:
            last = dates[-1]
        days = np.asarray((edges - begins).days, float)
        shares = np.diff(days.clip(0, (last - begins).days + 1)) / np.diff(days)
        first = max(int(edges.searchsorted(begins, "right")) - 1, 0)
        stop = int(edges.searchsorted(last, "right"))
        stop += is_ambiguous and last not in dates and stop < known
        return cls(first, shares[first:stop], bool(is_ambiguous))

    @property
    def stop(self) -> int:
        return self.first + len(self.shares)
