"""Matches a role's columns to those that a file or table really has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from measurement.config.project import key_of
from measurement.config.roles import ROLES, Content, plain_name
from measurement.config.sources import Source
from measurement.errors import InputError, suggest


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
            lacks.append(
                f"{where} has no column {each.header!r}. {suggest(each.header, headers)} "
                f"Name the right one with `columns: {{{each.name}: ...}}`."
            )
    if {"series", "value"} <= {each.name for each in wanted if each not in found}:
        lacks.append("With a column for each series, reshape it to a row for each date and series.")
    if lacks:
        raise InputError(" ".join(lacks))
    return found
