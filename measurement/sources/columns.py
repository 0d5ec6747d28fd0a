"""Matches a role's columns to those that a file or table really has."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from measurement.config.project import key_of
from measurement.config.roles import ROLES, Content, plain_name
from measurement.config.sources import Source
from measurement.errors import InputError
from measurement.privacy import suggest_from_data

# The field that stands for a row's unread columns.
OTHER_CELLS = "other_cells"
# These differ between copies of one row: how it was delivered, and measures that get restated.
_NOT_TELLING = re.compile(
    r" (at|ts|dt|time|timestamp|tstamp|date|day|load\w*|ingest\w*|sync\w*|etl|dbt|batch|file\w*|"
    r"export\w*|offset|partition|attempts?|retry|retries|row|index|unnamed|uuid|status|version|"
    r"impressions|clicks|conversions|views|cost|spend) "
)


@dataclass(frozen=True)
class Wanted:
    """A column to look for. `field` is its name in the marts, and `name` in the configuration."""

    field: str
    name: str
    header: str
    content: Content
    required: bool


def attribute_field(name: str) -> str:
    return f"attribute_{key_of(name):x}" + "_id" * (name != plain_name(name))


def wanted_columns(source: Source, attributes: Iterable[str]) -> list[Wanted]:
    role = ROLES[source.role]
    wanted = [
        Wanted(name, name, source.columns.get(name, name), content, name in role.required)
        for name, content in role.fields.items()
        if name not in source.constants
    ]
    for attribute in attributes if role.has_attributes else ():
        name = plain_name(attribute)
        content: Content = "attribute" if name == attribute else "text"
        header = source.columns.get(name, name)
        wanted.append(Wanted(attribute_field(attribute), name, header, content, False))
    return [replace(each, required=each.required or each.name in source.columns) for each in wanted]


def loosely(header: str) -> str:
    """A header without its case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", header.casefold()) or header


def other_places(role: str, found: Mapping[Wanted, int], headers: Sequence[str]) -> list[int]:
    """The unread columns that can tell apart two rows that otherwise look like copies."""
    if role != "series" and not any(each.field == "event_id" for each in found):
        return []
    places = set(range(len(headers))) - set(found.values())
    telling = (place for place in places if not _NOT_TELLING.search(words(headers[place])))
    return sorted(
        (n for n in telling if headers[n][:1] not in "_"), key=lambda n: loosely(headers[n])
    )


def words(header: str) -> str:
    """In lower case, with a space around each."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return re.sub(r"[\W_]+", " ", f" {spaced.casefold()} ")


def match_columns(
    wanted: Sequence[Wanted], headers: Sequence[str], where: str
) -> dict[Wanted, int]:
    """The place among `headers` of each wanted column that is there."""
    found, lacks = {}, []
    for each in wanted:
        exact = [place for place, header in enumerate(headers) if header == each.header]
        loose = [place for place, h in enumerate(headers) if loosely(h) == loosely(each.header)]
        places = exact or loose
        if len(places) > 1:
            raise InputError(f"{where} has more than one column named {each.header!r}. Rename one.")
        if places:
            found[each] = places[0]
        elif each.required:
            # In a file with no header, these are cells.
            hint = suggest_from_data(each.header, headers)
            lacks.append(
                f"{where} has no column {each.header!r}. {hint} "
                f"Name the right one with `columns: {{{each.name}: ...}}`."
            )
    if {"series", "value"} <= {each.name for each in wanted if each not in found}:
        lacks.append("With a column for each series, reshape it to a row for each date and series.")
    if lacks:
        raise InputError(" ".join(lacks))
    return found
