"""Reads a DataFrame that is indexed by time as targets and controls on a timeline."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from measurement.checks.suites import judge_directly
from measurement.errors import InputError
from measurement.stats.moments import Floats
from measurement.stats.structural import Scale
from measurement.studies.common.columns import listed, numbers, require_frame, series
from measurement.studies.impact.flight import Flight
from measurement.studies.impact.setting import Setting
from measurement.studies.impact.spend import Spend
from measurement.studies.impact.timeline import Timeline

# By the number of digits, the ways in which whole numbers spell times, the likeliest first.
_SPELLINGS = {
    6: ("%Y%m", "%G%V"),
    8: ("%Y%m%d",),
    10: ("%Y%m%d%H", "s"),
    12: ("%Y%m%d%H%M",),
    13: ("ms",),
    14: ("%Y%m%d%H%M%S",),
    16: ("us",),
    19: ("ns",),
}


def _spelt(cells: Any, form: str) -> pd.DatetimeIndex:
    whole = np.asarray(cells, np.int64)
    if "%" not in form:
        return pd.DatetimeIndex(pd.to_datetime(whole, unit=form))  # type: ignore[call-overload]
    is_week = form.endswith("%V")
    texts = [f"{each}{'1' * is_week}" for each in whole]
    times = pd.to_datetime(texts, format=form + "%u" * is_week)
    if not 1900 <= times.year.min() <= times.year.max() <= 2200:
        raise ValueError("These are counts, and no dates.")
    return times


def _times(index: pd.Index[Any]) -> tuple[pd.Index[Any], Callable[[Any], Any]]:
    """The index as times or plain counts, and how to read `start` and `end` to match."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp(), lambda time: time
    if not pd.api.types.is_numeric_dtype(index):
        with suppress(TypeError, ValueError):
            return pd.to_datetime(index, format="ISO8601"), lambda time: time
    elif len(index) and not index.hasnans and (index.to_numpy() % 1 == 0).all():
        for form in _SPELLINGS.get(len(str(int(index.min()))), ()):

            def read(time: Any, form: str = form) -> Any:
                with suppress(ValueError):
                    return _spelt([time], form)[0] if isinstance(time, Real) else time
                return time

            with suppress(ValueError):
                return _spelt(index, form), read
        return index.astype(np.int64), lambda time: time
    raise InputError("The index must hold times or whole numbers. Use pandas.to_datetime on it.")


def read_frame(
    frame: pd.DataFrame,
    target: Any,
    ends: tuple[Any, Any],
    spend: float | None,
    confidence: float,
    choices: tuple[int | None, bool | None, Scale] = (None, None, "auto"),
    placebos: int = 0,
    *,
    sum_targets: bool,
) -> tuple[Setting, dict[str, Floats]]:
    require_frame(frame, confidence)
    times, read = _times(frame.index)
    if times.hasnans or times.has_duplicates or len(times) < 2:
        raise InputError("The index must have several times, and each only once. Pivot the frame.")
    order = times.argsort()
    timeline, places = Timeline.of(times[order])
    flight = Flight.of(timeline, *map(read, ends))
    if (stop := min(flight.stop, len(timeline.times))) <= flight.first:
        raise InputError(f"No row is from start={ends[0]!r} to the end; the last is {times.max()}.")
    chosen = [target] if isinstance(target, tuple) and target in frame else listed(target)
    names = [str(series(frame, name).name) for name in dict.fromkeys(chosen)]
    columns = {
        str(name): timeline.spread(places, numbers(frame, name, gaps_allowed=True)[order])[:stop]
        for name in frame.columns
    }
    if not names or len(columns) < len(frame.columns):
        raise InputError("Give at least one target, and each column a name of its own.")
    outcomes = {name: columns.pop(name) for name in names}
    if sum_targets:
        outcomes = {" + ".join(names): np.sum(list(outcomes.values()), axis=0)}
    if spend is not None and not (isinstance(spend, Real) and spend and isfinite(spend)):
        raise InputError("spend must be an amount other than 0, and negative for a cut.")
    if spend and len(outcomes) > 1:
        raise InputError("spend is for one target. Set sum_targets=True, or leave it out.")
    setting = Setting.of(
        replace(timeline, times=timeline.times[:stop]),
        flight,
        columns,
        structure=timeline.structure(*choices),
        placebos=placebos,
        alpha=1 - confidence,
        treatment="intervention",
        spend=Spend.of_amount(spend, flight) if spend else None,
    )
    outcomes = {name: setting.counted(outcome) for name, outcome in outcomes.items()}
    for name, outcome in outcomes.items():
        for verdict in judge_directly(setting.shortage(name, outcome)):
            if not verdict.passed and verdict.diagnostic.check != "history_varies":
                raise InputError(verdict.diagnostic.detail.split(", or set")[0].rstrip(".") + ".")
    setting.require_cycles(choices[0])
    return setting, outcomes
