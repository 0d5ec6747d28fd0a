"""A whole measurement.yml, and the references between its parts."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from measurement.checks.suites import load_suite
from measurement.config.base import Name, OneOrMore, Settings, Zone
from measurement.config.holidays import known_country
from measurement.config.metrics import Metric
from measurement.config.roles import ROLES, plain_name
from measurement.config.sources import Source
from measurement.errors import suggest
from measurement.studies import parse_study
from measurement.studies.common.findings import ALL
from measurement.studies.common.spec import MetricsSpec, Needs, StudySpec

Schema = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
Study = Annotated[SerializeAsAny[StudySpec], BeforeValidator(parse_study)]


class WarehouseSettings(Settings):
    url: str | None = None
    spark: str | None = None
    spark_config: dict[str, str] = {}
    results_schema: Schema = "results"
    memory_limit: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[MG]i?B$")] | None = None

    @model_validator(mode="after")
    def _one_engine(self) -> Self:
        if self.url is not None and self.spark is not None:
            raise ValueError("Give either `url` or `spark`.")
        if self.spark_config and self.spark is None:
            raise ValueError("`spark_config` needs `spark`.")
        return self


class Owner(Settings):
    notify: list[str] = []


class Config(Settings):
    warehouse: WarehouseSettings = WarehouseSettings()
    timezone: Zone = "UTC"
    holidays: OneOrMore[Annotated[Name, AfterValidator(known_country)]] | None = None
    report: Name | None = "report"
    owners: dict[Name, Owner] = {}
    sources: dict[Name, Source] = Field(min_length=1, max_length=100)
    metrics: dict[Name, Metric] = {}
    studies: dict[Name, Study] = Field(min_length=1, max_length=1000)

    def problems(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """References that lead nowhere, each with the path of its key."""
        owned: dict[str, dict[str, Any]] = {"sources": self.sources, "studies": self.studies}
        for section, entries in owned.items():
            for name, entry in entries.items():
                if entry.owner and entry.owner not in self.owners:
                    hint = suggest(entry.owner, self.owners)
                    yield (section, name, "owner"), f"{entry.owner!r} is not in `owners`. {hint}"
                checks = load_suite(entry.role if section == "sources" else entry.kind)
                for waiver in entry.waivers:
                    if waiver.check not in checks:
                        hint = suggest(waiver.check, checks)
                        yield (
                            (section, name, "waivers"),
                            f"It has no check {waiver.check!r}. {hint}",
                        )
        yield from self._unused_columns()
        plain = [name for name, own in self.metrics.items() if not (own.ratio or own.quantile)]
        faults = [
            (
                ("metrics", name, "ratio"),
                f"{part!r} is not an event or column metric with no quantile. {hint}",
            )
            for name, metric in self.metrics.items()
            for part in metric.ratio or ()
            if part not in plain and (hint := suggest(part, plain))
        ]
        yield from faults
        if not faults:
            for name, study in self.studies.items():
                for key, message in study.problems(self):
                    yield ("studies", name, key), message

    def _unused_columns(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """A name that is neither the role's nor a property that a metric reads is a misspelling."""
        read = {plain_name(name) for each in self.metrics.values() for name in each.properties}
        known = {*ROLES["events"].fields, *read}
        for name, source in self.sources.items():
            for column in source.columns.keys() - known if source.role == "events" else ():
                message = f"the role events has no {column!r}. {suggest(column, known)}"
                yield ("sources", name, "columns"), message

    def parts(self, metric: str) -> dict[str, Metric]:
        """The event and column metrics that a metric is made of."""
        return {name: self.metrics[name] for name in self.metrics[metric].ratio or [metric]}

    def needs(self, study: str) -> Needs:
        own = self.studies[study].needs(study, self)
        has_units = any("unit_id" in ROLES[role].required for role in own.topics)
        if has_units and any(each.role == "identities" for each in self.sources.values()):
            return replace(own, topics=own.topics | {"identities": {ALL}})
        return own

    def attributes(self, role: str) -> list[str]:
        """Those that any study reads from a role."""
        return sorted({name for each in self.studies for name in self.needs(each).attributes(role)})

    def sources_of(self, study: str) -> list[str]:
        """The sources that may hold rows for a study."""
        topics = self.needs(study).topics
        return [
            name
            for name, source in self.sources.items()
            if source.role in topics and source.only_topic in {None, *topics[source.role]}
        ]

    def definition(self, study: str) -> dict[str, Any]:
        """All that a study's numbers depend on. It holds no URL, and so no secret."""
        spec = self.studies[study]
        listed = spec.metrics if isinstance(spec, MetricsSpec) else []
        metrics = [name for metric in listed for name in (metric, *self.parts(metric))]

        def plain(settings: Settings) -> dict[str, Any]:
            return settings.model_dump(mode="json", exclude_defaults=True, exclude={"owner"})

        return {
            "timezone": self.timezone,
            "study": plain(spec),
            "metrics": {name: plain(self.metrics[name]) for name in metrics},
            "sources": {
                name: plain(self.sources[name].as_read_by(spec)) for name in self.sources_of(study)
            },
        }


@dataclass(frozen=True)
class Project:
    folder: Path
    config: Config

    @property
    def work_folder(self) -> Path:
        """Holds only what can be made again."""
        folder = self.folder / ".measure"
        folder.mkdir(exist_ok=True)
        return folder


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def key_of(name: str) -> int:
    """A stable number for a name, so that users' text stays out of generated SQL."""
    return int(digest(name)[:13], 16)


def seed_of(study: str) -> int:
    return key_of(study) % 2**32
