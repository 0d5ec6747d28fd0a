"""Which sources a study really draws on, and how they stood when it was run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

from measurement.clock import day_number
from measurement.config.project import Config, digest
from measurement.config.roles import ROLES
from measurement.sources.bindings import Bindings
from measurement.sources.columns import attribute_field
from measurement.sources.profiles import Profile

FEW_ROWS, _END_OF_TIME = 10, 10**7
_HOW_ROWS_ARE_READ = {"file", "table", "columns", "timezone", "encoding", "decimal", "date_order"}


@dataclass(frozen=True)
class Watermark:
    rows: int
    latest: str | None
    used: bool
    # The rest is of the study's own topics and days. `selection` hashes how they were chosen.
    selection: str
    rows_in_period: int
    checksum: str
    # By role and topic: the day on which its rows begin, or began before they aged out.
    beginnings: dict[str, int] = field(default_factory=dict)
    # For a finished study, by role and topic: each day's number, rows and checksum.
    days: dict[str, list[list[int]]] = field(default_factory=dict)


def topic_key(role: str, topic: str | None) -> str:
    return f"{role}:{topic or ''}"


def beginning(profiles: Iterable[Profile]) -> int | None:
    """The day of the tenth row, since a few strays or deletions say nothing."""
    rows: Counter[int] = sum((each.rows_by_day(_END_OF_TIME) for each in profiles), Counter())
    days = sorted(rows)
    reached = accumulate(rows[day] for day in days)
    return next((day for day, count in zip(days, reached, strict=True) if count >= FEW_ROWS), None)


@dataclass(frozen=True)
class Lineage:
    config: Config
    bindings: Bindings
    profiles: Mapping[str, Profile]

    def sources(self, study: str, earlier: Mapping[str, Watermark]) -> list[str]:
        """The sources that hold the study's rows, or that should have.

        An empty or unreadable source cannot say what it is for. The study's last run may know.
        Failing that, it is taken to hold whatever is found nowhere else, and if nothing is
        missing, to matter to every study.
        """
        candidates = self.config.sources_of(study)
        own = []
        for name in candidates:
            role = self.config.sources[name].role
            holds = self._holds(name, study)
            if holds is None and name in earlier:
                holds = earlier[name].used or self._lacks(study, role)
            elif holds is None:
                explained = any(self._lacks(other, role) for other in self._served())
                holds = self._lacks(study, role) or not explained
            # With none that holds its rows, all of them help to say why.
            if holds or (self._lacks(study, role) and name in self.bindings.found):
                own.append(name)
        return own

    def _served(self) -> list[str]:
        read = self.bindings.found.keys() | self.bindings.faults.keys()
        return [name for name in self.config.studies if read >= set(self.config.sources_of(name))]

    def _topics(self, name: str, wanted: set[str]) -> set[str] | None:
        """Those of the wanted topics that a source has. None if there is no telling."""
        source, binding = self.config.sources[name], self.bindings.found.get(name)
        if source.only_topic:
            return wanted & {source.only_topic}
        if binding is None:
            return None
        if source.role == "units":
            return {topic for topic in wanted if attribute_field(topic) in binding.columns}
        if ROLES[source.role].topic not in binding.columns:
            return wanted
        topics = self.profiles[name].topics
        return wanted & topics if topics else None

    def _holds(self, name: str, study: str) -> bool | None:
        needs = self.config.needs(study)
        if name in needs.sources:
            return True
        wanted = needs.topics[self.config.sources[name].role]
        topics = self._topics(name, wanted)
        return None if topics is None else bool(topics)

    def _lacks(self, study: str, role: str) -> bool:
        wanted = self.config.needs(study).topics.get(role, set())
        names = (n for n in self.config.sources_of(study) if self.config.sources[n].role == role)
        return bool(wanted.difference(*(self._topics(name, wanted) or () for name in names)))

    def beginnings(self, study: str, name: str) -> dict[str, int]:
        profile, role = self.profiles.get(name, Profile([])), self.config.sources[name].role
        firsts = {
            topic_key(role, topic): beginning([profile.about(topic)])
            for topic in {None, *self.config.needs(study).topics[role]}
        }
        return {key: day for key, day in sorted(firsts.items()) if day is not None}

    def watermarks(self, study: str, as_of: date, used: Collection[str]) -> dict[str, Watermark]:
        marks = {}
        for name in self.config.sources_of(study):
            profile, role = self.profiles.get(name, Profile([])), self.config.sources[name].role
            period = self.config.studies[study].period(role, as_of)
            first, last = day_number(period.first), day_number(period.last)
            topics = {None, *self.config.needs(study).topics[role]}
            reading = self.config.sources[name].model_dump(include=_HOW_ROWS_ARE_READ)
            own = [
                tally
                for tally in (profile.tallies if name in used else ())
                if tally.topic in topics and (tally.day is None or first <= tally.day <= last)
            ]
            days = defaultdict(list)
            for topic, *counts in sorted(
                (t.topic or "", t.day, t.n_rows, t.checksum) for t in own if t.day is not None
            ):
                days[topic_key(role, topic)].append(counts)
            marks[name] = Watermark(
                rows=profile.rows,
                latest=_latest(profile, as_of),
                used=name in used,
                selection=digest(
                    [sorted(map(str, topics)), first, last, reading, self.config.timezone]
                ),
                rows_in_period=sum(tally.n_rows for tally in own),
                checksum=digest(sorted((str(t.topic), str(t.day), t.checksum) for t in own)),
                beginnings=self.beginnings(study, name) if name in used else {},
                days=dict(days) if self.config.studies[study].is_over(as_of) else {},
            )
        return marks


def _latest(profile: Profile, as_of: date) -> str | None:
    """Rows dated after the run do not move the watermark."""
    times = [tally.latest_us or 0 for tally in profile.between(0, day_number(as_of)).tallies]
    if not times:
        return None
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=max(times))).isoformat()
