"""Each source's rows, counted by topic and day in the mart `source_days`."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from datetime import date

from measurement.clock import day_number
from measurement.config.project import key_of
from measurement.studies.common.spec import Period
from measurement.warehouse.base import Warehouse


@dataclass(frozen=True)
class Tally:
    """`topic` is the event or the experiment. `repeats` are surplus rows of an event id, and
    `superseded` those of them that differ from the row that counts."""

    topic: str | None
    day: int | None
    n_rows: int
    repeats: int
    superseded: int
    missing_keys: int
    missing_values: int
    missing_sessions: int
    latest_us: int | None
    checksum: int


@dataclass(frozen=True)
class Profile:
    tallies: list[Tally]

    @property
    def rows(self) -> int:
        return self.total("n_rows")

    @property
    def usable(self) -> int:
        return self.rows - self.total("missing_keys")

    @property
    def topics(self) -> set[str]:
        return {tally.topic for tally in self.tallies if tally.topic is not None}

    def total(self, count: str) -> int:
        return sum(getattr(tally, count) for tally in self.tallies)

    def where(self, keep: Callable[[Tally], bool]) -> Profile:
        return Profile([tally for tally in self.tallies if keep(tally)])

    def about(self, *topics: str | None) -> Profile:
        return self.where(lambda tally: tally.topic in topics)

    def between(self, first: float, last: float) -> Profile:
        return self.where(lambda tally: tally.day is not None and first <= tally.day <= last)

    def on(self, days: Iterable[date]) -> Profile:
        numbers = set(map(day_number, days))
        return self.where(lambda tally: tally.day in numbers)

    def without(self, days: Iterable[date]) -> Profile:
        numbers = set(map(day_number, days))
        return self.where(lambda tally: tally.day not in numbers) if numbers else self

    def during(self, period: Period) -> Profile:
        return self.between(day_number(period.first), day_number(period.last))

    def rows_by_day(self, until: int) -> Counter[int]:
        rows: Counter[int] = Counter()
        for tally in self.tallies:
            if tally.day is not None and tally.day <= until:
                rows[tally.day] += tally.n_rows
        return rows


def read_profiles(warehouse: Warehouse, sources: Iterable[str]) -> dict[str, Profile]:
    by_key = {key_of(name): (name, Profile([])) for name in sources}
    counts = ", ".join(each.name for each in fields(Tally))
    for row in warehouse.rows(f"select source_key, {counts} from {warehouse.marts}.source_days"):
        by_key[row.pop("source_key")][1].tallies.append(Tally(**row))
    return dict(by_key.values())
