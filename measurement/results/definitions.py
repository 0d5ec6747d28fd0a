"""How a stored table is declared, here or in a kind's own `tables` module."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, Date, MetaData, Table, Text

metadata = MetaData()


def columns(kind: type[Any], /, **comments: str) -> list[Column[Any]]:
    return [Column(name, kind, comment=comment) for name, comment in comments.items()]


def details(name: str, *own: Column[Any], added: Sequence[Column[Any]] = ()) -> Table:
    """Columns `added` to a released table come last, or PostgreSQL could not replace its view."""
    return Table(
        name,
        metadata,
        Column("study", Text, comment="The study's name in the configuration."),
        *own,
        Column("as_of", Date, comment="The last whole day included."),
        Column("run_id", Text, comment="Joins to runs."),
        *added,
    )


def latest_details(name: str, kind: str, *own: Column[Any]) -> Table:
    """For a kind's rows that are so many that only each study's latest are kept."""
    table = details(name, *own)
    table.info["latest_only"] = kind
    return table
