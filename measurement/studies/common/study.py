"""One study on one day, as each step of the pipeline is given it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from measurement.config.base import days_of
from measurement.config.project import Config, key_of, seed_of
from measurement.config.roles import plain_name
from measurement.errors import InputError, suggest
from measurement.sources.bindings import Binding, Bindings
from measurement.sources.columns import attribute_field
from measurement.studies.common.spec import StudySpec


@dataclass(frozen=True)
class Study:
    """One study on one day, with its sources as they were found."""

    name: str
    config: Config
    as_of: date
    bindings: Bindings

    @property
    def key(self) -> int:
        return key_of(self.name)

    @property
    def seed(self) -> int:
        return seed_of(self.name)

    def settings[Spec: StudySpec](self, kind: type[Spec]) -> Spec:
        spec = self.config.studies[self.name]
        assert isinstance(spec, kind)
        return spec

    def bound(self, role: str) -> dict[str, Binding]:
        """The sources of a role that could be read, and may hold rows for this study."""
        return {
            name: self.bindings.found[name]
            for name in self.config.sources_of(self.name)
            if name in self.bindings.found and self.config.sources[name].role == role
        }

    def excluded_days(self, *roles: str) -> list[date]:
        """The days that any of its sources of these roles leave out, up to the last that it reads.

        By default they are of every role but assignments, and go from all of those alike.
        """
        spec, found = self.config.studies[self.name], set[date]()
        topics = self.config.needs(self.name).topics
        for role in roles or topics.keys() - {"assignments"}:
            for name, binding in self.bound(role).items():
                days = days_of(self.config.sources[name].excluded_days)
                if days and (binding.topics is None or spec.reads(topics[role], binding.topics)):
                    period = spec.period(role, self.as_of)
                    found.update(day for day in days if period.first <= day <= period.last)
        return sorted(found)

    def require_attributes(
        self, role: str, numeric: Collection[str] = (), *, everywhere: bool = False
    ) -> None:
        """Raises InputError if one that the study reads is absent, or of the wrong type."""
        where, sources = f"studies.{self.name}", self.bound(role).values()
        unreadable = any(self.config.sources[name].role == role for name in self.bindings.faults)
        for name in sorted(self.config.needs(self.name).attributes(role)):
            found = [each.columns.get(attribute_field(name)) for each in sources]
            shown = plain_name(name)
            types = {column.is_numeric and name == shown for column in found if column}
            if (not types and not unreadable) or (everywhere and None in found):
                hint = suggest(shown, {header for each in sources for header in each.headers})
                lack = f"not every {role} source" if types else f"no {role} source"
                raise InputError(
                    f"{where}: {lack} has the column {shown!r}. {hint * (not types)}".strip()
                )
            if False in types and (True in types or name in numeric):
                raise InputError(
                    f"{where}: the column {name!r} holds text where numbers are needed."
                )

    def is_numeric(self, role: str, attribute: str) -> bool:
        found = (each.columns.get(attribute_field(attribute)) for each in self.bound(role).values())
        return all(column.is_numeric for column in found if column)
