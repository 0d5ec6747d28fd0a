"""Tells rows that have aged out of a source from rows that were corrected."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from measurement.sources.lineage import FEW_ROWS, Watermark

# With no whole day gone, a smaller loss on the first day is taken for a correction.
_PART_OF_A_DAY = 0.05
type Marks = Mapping[str, Watermark]


@dataclass(frozen=True)
class Ageing:
    sources: list[str]
    # Whether the days that remain have changed too.
    is_corrected: bool


def earliest(*runs: Marks) -> dict[str, int]:
    """By role and topic, the first day on which any of the sources' rows began."""
    found: dict[str, int] = {}
    for mark in (mark for marks in runs for mark in marks.values()):
        found |= {key: min(day, found.get(key, day)) for key, day in mark.beginnings.items()}
    return found


def _by_day(marks: Iterable[Watermark]) -> dict[str, dict[int, tuple[int, int]]]:
    """Added up over the sources, since old rows may have moved to an archive."""
    found: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
    for key, days in (each for mark in marks for each in mark.days.items()):
        for day, rows, checksum in days:
            before = found[key].get(day, (0, 0))
            found[key][day] = before[0] + rows, (before[1] + checksum) % 2**62
    return found


def ageing(then: Marks, now: Marks, *, same_code: bool) -> Ageing | None:
    """None unless a finished study's oldest rows are gone. Other code hashes rows differently."""
    old, new, firsts = _by_day(then.values()), _by_day(now.values()), earliest(now)
    aged, is_corrected = set(), False
    for key, before in old.items():
        after, first = new[key], firsts.get(key, max(before) + 1)
        lost = {day: before[day][0] - after.get(day, (0, 0))[0] for day in before if day <= first}
        whole = sum(rows for day, rows in lost.items() if day < first)
        part = lost.get(first, 0)
        if whole >= FEW_ROWS or part >= max(_PART_OF_A_DAY * before.get(first, (0,))[0], FEW_ROWS):
            aged |= {name for name, mark in then.items() if key in mark.days}
        else:
            lost = {}
        width = 2 if same_code else 1
        is_corrected |= any(
            before.get(day, ())[:width] != after.get(day, ())[:width]
            for day in {*before, *after}
            if lost.get(day, 0) <= 0
        )
    return Ageing(sorted(aged), is_corrected) if aged else None


def ageing_unrecorded(then: Marks, now: Marks, firsts: Mapping[str, int]) -> Ageing | None:
    """For a run that stored no days: rows are fewer, and they begin after the study's first day."""
    aged = [
        name
        for name, first in firsts.items()
        if name in then
        and now[name].rows_in_period < (1 - _PART_OF_A_DAY / 2) * then[name].rows_in_period
        and min(now[name].beginnings.values(), default=first + 1) > first
    ]
    return Ageing(aged, is_corrected=False) if aged else None
