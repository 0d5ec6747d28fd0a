"""Drafts a configuration from the user's own files and tables."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import escape, glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq
import yaml

from measurement.commands.display import complain
from measurement.config.project import Config, Project, WarehouseSettings
from measurement.config.roles import ROLES, as_id
from measurement.config.sources import Source
from measurement.errors import InputError
from measurement.sources.bindings import bind_source
from measurement.sources.columns import Wanted, attribute_field, words
from measurement.sources.conversion import is_parquet
from measurement.sources.csv_files import CsvFile
from measurement.sources.files import explained
from measurement.sources.proposal import Proposal, known_headers, propose
from measurement.sources.survey import Survey
from measurement.studies import KINDS, load_kind
from measurement.studies.common.drafts import TODO, Seen
from measurement.warehouse import open_warehouse
from measurement.warehouse.base import Warehouse

_EVENTS_DRAFTED = 3
_OPENING = """\
# Proposed from your data. docs/configuration.md has every setting.
# If a role is wrong, delete this file and name it: measure init --from ROLE=FILE
# A test's dates are its first and last day in the log. Leave out any trial run or roll-out.
"""
# By the key that was left open, what to put there.
_HELP = {
    "good": "up if more is better, and down if less is, as for refunds",
    "primary": "the metrics that decide; list those that must not get worse under `guardrails`",
    "control": "the arm that the others are compared with",
    "start": "the first day of the treatment, as YYYY-MM-DD",
    "end": "its last day; remove the line while it runs",
    "target": "the treated series; for several, a list, with `sum_targets: true`",
    "value": "the column with each row's whole amount",
    "where": "the one currency to add up, since the rows have several",
}


@contextmanager
def _scratch(folder: Path, settings: dict[str, Any], source: dict[str, Any]) -> Iterator[Warehouse]:
    """Files are read in a throwaway project, so that nothing is written to the warehouse."""
    own = WarehouseSettings(**settings["warehouse"] if "table" in source else {})
    sources = {"own": Source(**source)} if "role" in source else {}
    config = Config.model_construct(warehouse=own, sources=sources, studies={})
    with TemporaryDirectory() as scratch:
        home = folder if "table" in source else Path(scratch)
        home.mkdir(parents=True, exist_ok=True)
        with open_warehouse(Project(home, config)) as warehouse:
            if "file" in source:
                warehouse.create_schema(warehouse.marts)
            yield warehouse


def _locate(
    given: str, folder: Path, settings: dict[str, Any], encoding: str
) -> tuple[dict[str, str], list[str]]:
    """Where a file or table is, as its source says it, and its columns."""
    if files := [Path(given)] if Path(given).is_file() else sorted(map(Path, glob(given))):
        where = {"file": Path(os.path.relpath(given, folder)).as_posix()}
        with explained(files[0], encoding):
            if is_parquet(files[0]):
                return where, pq.read_schema(files[0]).names
            names = [Wanted(name, name, name, "text", False) for name in known_headers()]
            headers = CsvFile.open(files[0], encoding, names).headers
        return where | ({"encoding": encoding} if encoding != "utf-8" else {}), headers
    if not settings or not re.fullmatch(r"\w+\.\w+", given):
        raise InputError(
            f"No file matches {given!r}. For a table, give SCHEMA.NAME and --warehouse-variable."
        )
    with _scratch(folder, settings, {"table": given}) as warehouse:
        if not (columns := warehouse.columns(given)):
            raise InputError(f"There is no file or table {given!r}.")
    return {"table": given}, list(columns)


def _mapping(name: str, proposal: Proposal) -> dict[str, Any]:
    role, own = ROLES[proposal.role], proposal.settings()
    for field in proposal.missing:
        is_constant = field in (role.topic, *role.constants)
        own.setdefault("constants" if is_constant else "columns", {})[field] = (
            name if is_constant else TODO
        )
    return own


def draft(folder: Path, given: Sequence[str], settings: dict[str, Any], encoding: str) -> str:
    sources: dict[str, Any] = {}
    seen = Seen()
    for text in given:
        named, _, rest = text.partition("=")
        role, each = (named, rest) if named in ROLES and rest else (None, text)
        where, headers = _locate(each, folder, settings, encoding)
        proposal = propose(headers, role)
        stem = Path(each).name.split(".")[0 if "file" in where else -1]
        name = re.sub(r"\W+", "_", stem).strip("_") or proposal.role
        name += f"_{len(sources) + 1}" * (name in sources)
        sources[name] = source = {"role": proposal.role, **where, **_mapping(name, proposal)}
        found = source | ({"file": _absolute(each)} if "file" in where else {})
        topics, currency = _survey(folder, settings, found, proposal, seen)
        topic = str(ROLES[proposal.role].topic)
        topics = [name] if topic in source.get("constants", ()) else topics
        seen.add(proposal.role, {topic: topics}, proposal.others)
        if proposal.rivals:
            source["columns"]["value"] = TODO
        if proposal.role == "events":
            # Where an order has several rows, a count of them is no count of orders.
            is_itemised = "event_id" in proposal.settings().get("columns", ()) and (
                "event_id" not in source["columns"]
            )
            count = "rows" if is_itemised else "count"
            _add_metrics(seen, topics, currency, count, has_values="value" in proposal.columns)
    drafts = (({"kind": kind}, load_kind(kind).draft(seen)) for kind in KINDS)
    studies = {name: kind | own for kind, found in drafts for name, own in found.items()}
    document = settings | {"timezone": "UTC", "sources": sources}
    document |= {"metrics": seen.metrics} if seen.metrics else {}
    return _OPENING + _written(document | {"studies": studies or {TODO: {"kind": TODO}}})


def _absolute(given: str) -> str:
    return str(
        Path(given).resolve() if Path(given).is_file() else Path(escape(str(Path.cwd())), given)
    )


def _survey(
    folder: Path, settings: dict[str, Any], source: dict[str, Any], proposal: Proposal, seen: Seen
) -> tuple[list[str], str | None]:
    """Notes what the rows show. Returns their topics, and any column of mixed currencies."""
    if TODO in source.get("columns", {}).values():
        return [], None
    currency = next((each for each in proposal.others if " currency " in words(each)), None)
    with _scratch(folder, settings, source) as warehouse:
        try:
            survey = Survey(
                warehouse, bind_source(warehouse, "own", [as_id(currency or "currency")])
            )
        except InputError as error:
            complain(f"{error} Until then, less can be proposed.")
            return [], None
        topics = survey.commonest(str(ROLES[proposal.role].topic))
        if proposal.role in ("assignments", "pairs"):
            for experiment in list[str | None](topics) or [None]:
                seen.arms[experiment] = survey.commonest("arm", experiment)
                seen.days[experiment] = survey.days("assigned_at", experiment)
        if "event_id" in source.get("columns", ()) and not survey.ids_name_rows():
            del source["columns"]["event_id"]
        is_mixed = currency and len(survey.commonest(attribute_field(as_id(currency)))) > 1
    return topics, currency if is_mixed else None


def _add_metrics(
    seen: Seen, events: list[str], currency: str | None, count: str, *, has_values: bool
) -> None:
    for event in events[:_EVENTS_DRAFTED]:
        seen.metrics[f"{event}_{count}"] = {"event": event, "aggregate": "count"}
        if has_values and (len(events) == 1 or _is_money(event)):
            total: dict[str, Any] = {"event": event, "aggregate": "sum"}
            total |= {"where": {currency: TODO}} if currency else {}
            seen.metrics = {f"{event}_value": total} | seen.metrics


def _is_money(event: str) -> bool:
    return bool(
        re.search("purchase|order|sale|transaction|charge|pay|revenue|refund", event.lower())
    )


def _written(document: dict[str, Any]) -> str:
    """With a line of help for each kind of TODO."""

    class Plain(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    text = yaml.dump(
        document,
        Dumper=Plain,
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=100,
    )
    left = (key for key in _HELP if re.search(rf"\b{key}: (\[|{{[^}}]*)?{TODO}", text))
    return "".join(f"# Fill in `{key}`: {_HELP[key]}.\n" for key in left) + text
