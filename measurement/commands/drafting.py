"""Drafts a configuration from the user's own files and tables."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
import yaml

from measurement.config.project import Config, Project, WarehouseSettings
from measurement.config.roles import ROLES
from measurement.errors import InputError
from measurement.sources.columns import Wanted
from measurement.sources.conversion import is_parquet
from measurement.sources.csv_files import CsvFile
from measurement.sources.files import explained
from measurement.sources.proposal import Proposal, known_headers, propose
from measurement.studies import KINDS, load_kind
from measurement.studies.common.drafts import TODO, Seen
from measurement.warehouse import open_warehouse
from measurement.warehouse.duckdb import parquet_scan

_VALUES_SEEN, _EVENTS_DRAFTED = 20, 3


@dataclass(frozen=True)
class _Found:
    where: dict[str, str]
    proposal: Proposal
    # By the role's name for a column of labels, its commonest values.
    values: dict[str, list[str]]


def _labels(proposal: Proposal) -> dict[str, str]:
    wanted = ("arm", "series", ROLES[proposal.role].topic)
    return {name: header for name, header in proposal.columns.items() if name in wanted}


def _commonest(column: str, relation: str, text: str = "text") -> str:
    cell = f"trim(cast({column} as {text}))"
    return (
        f"select {cell} from {relation} where {cell} <> '' group by 1 "
        f"order by count(*) desc, 1 limit {_VALUES_SEEN}"
    )


def _look_at_file(path: Path, where: dict[str, str], encoding: str, role: str | None) -> _Found:
    with explained(path, encoding), duckdb.connect() as engine:
        names = [Wanted(name, name, name, "text", False) for name in known_headers()]
        csv = None if is_parquet(path) else CsvFile.open(path, encoding, names)
        headers = csv.headers if csv else pq.read_schema(path).names
        proposal, values = propose(headers, role), {}
        for name, header in _labels(proposal).items():
            place, faults = headers.index(header), list[Exception]()
            select = _commonest(f"#{place + 1}", parquet_scan([path]))
            if csv:
                engine.register("cells", csv.cells([place], faults))
                select = _commonest(f"c{place}", "cells")
            try:
                values[name] = [value for (value,) in engine.execute(select).fetchall()]
            except duckdb.Error as error:
                raise (faults or [error])[0] from None
    return _Found(
        where | ({"encoding": encoding} if csv and encoding != "utf-8" else {}), proposal, values
    )


def _look_at_table(name: str, folder: Path, settings: dict[str, Any], role: str | None) -> _Found:
    if not settings or not re.fullmatch(r"\w+\.\w+", name):
        raise InputError(
            f"No file matches {name!r}. For a table, give SCHEMA.NAME and --warehouse-variable."
        )
    folder.mkdir(parents=True, exist_ok=True)
    config = Config.model_construct(
        warehouse=WarehouseSettings(**settings["warehouse"]), sources={}, studies={}
    )
    with open_warehouse(Project(folder, config)) as warehouse:
        if not (headers := warehouse.columns(name)):
            raise InputError(f"There is no file or table {name!r}.")
        proposal = propose(list(headers), role)
        values = {
            field: [
                v
                for (v,) in warehouse.execute(
                    _commonest(warehouse.quote(header), name, warehouse.text)
                ).rows
            ]
            for field, header in _labels(proposal).items()
        }
    return _Found({"table": name}, proposal, values)


def draft(folder: Path, given: Sequence[str], settings: dict[str, Any], encoding: str) -> str:
    sources: dict[str, Any] = {}
    seen = Seen()
    for text in given:
        named, _, rest = text.partition("=")
        chosen, each = (named, rest) if named in ROLES and rest else (None, text)
        files = [Path(each)] if Path(each).is_file() else sorted(map(Path, glob(each)))
        where = {"file": Path(os.path.relpath(each, folder)).as_posix()}
        found = (
            _look_at_file(files[0], where, encoding, chosen)
            if files
            else _look_at_table(each, folder, settings, chosen)
        )
        stem = Path(each).name.split(".")[0 if files else -1]
        name, proposal = re.sub(r"\W+", "_", stem).strip("_") or found.proposal.role, found.proposal
        name += f"_{len(sources) + 1}" * (name in sources)
        role, own = ROLES[proposal.role], proposal.settings()
        for field in proposal.missing:
            is_constant = field in (role.topic, *role.constants)
            own.setdefault("constants" if is_constant else "columns", {})[field] = (
                name if is_constant else TODO
            )
            found.values[field] = [name] * is_constant
        sources[name] = {"role": proposal.role, **found.where, **own}
        seen.add(proposal.role, found.values, proposal.others)
        seen.columns |= {(proposal.role, field) for field in proposal.columns}
        for event in found.values.get("event", [])[:_EVENTS_DRAFTED]:
            seen.metrics[f"{event}_count"] = {"event": event, "aggregate": "count"}
            if "value" in proposal.columns and (len(found.values["event"]) == 1 or _is_sale(event)):
                seen.metrics = {
                    f"{event}_value": {"event": event, "aggregate": "sum"}
                } | seen.metrics
    drafts = (({"kind": kind}, load_kind(kind).draft(seen)) for kind in KINDS)
    studies = {
        name: kind | own for kind, found_studies in drafts for name, own in found_studies.items()
    }
    document = settings | {"timezone": "UTC", "sources": sources}
    document |= ({"metrics": seen.metrics} if seen.metrics else {}) | {
        "studies": studies or {TODO: {"kind": TODO}}
    }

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
    return (
        "# Proposed from the names of the columns. docs/configuration.md has every setting.\n"
        "# If a role is wrong, delete this file and name it: measure init --from ROLE=FILE\n" + text
    )


def _is_sale(event: str) -> bool:
    return bool(re.search("purchase|order|sale|transaction|charge|payment|revenue", event.lower()))
