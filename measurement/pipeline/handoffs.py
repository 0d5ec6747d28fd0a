"""Carries a step's output to the next task, through the warehouse, which every worker can reach."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from measurement.pipeline.outcome import Batch, Built, Outcome
from measurement.results.store import now
from measurement.studies import load_kind
from measurement.warehouse.base import Warehouse

_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("batch_id", "study", "payload")),
        ("written_at", pa.timestamp("us")),
    ]
)
_KEPT_FOR = timedelta(days=7)
_BUILD = ""
_plain = partial(to_jsonable_python, fallback=np.generic.item)


class Handoffs:
    def __init__(self, warehouse: Warehouse, batch: Batch) -> None:
        self._warehouse, self._batch = warehouse, batch
        self._table = f"{warehouse.marts}.handoffs"

    def reset(self) -> None:
        """Forgets this batch's earlier attempts, and batches too old to be retried."""
        warehouse, kept = self._warehouse, []
        warehouse.create_schema(warehouse.marts)
        if warehouse.columns(self._table):
            kept = warehouse.rows(
                f"select * from {self._table} where batch_id <> '{self._batch.id}' "
                f"and written_at > timestamp '{now() - _KEPT_FOR}'"
            )
        warehouse.replace_table(self._table, pa.Table.from_pylist(kept, _SCHEMA))

    def put_built(self, built: Built) -> None:
        self._put({_BUILD: TypeAdapter(Built).dump_python(built)})

    def built(self) -> Built | None:
        found = self._get(_BUILD)
        return found and TypeAdapter(Built).validate_python(found[0])

    def put(self, *outcomes: Outcome) -> None:
        payloads = {}
        for each in outcomes:
            inputs = each.inputs and self._inputs(each.study).dump_python(each.inputs)
            payloads[each.study] = TypeAdapter(Outcome).dump_python(replace(each, inputs=inputs))
        self._put(payloads)

    def outcome(self, study: str) -> tuple[Outcome, datetime] | None:
        """The study's latest state, and when it was written."""
        if not (found := self._get(study)):
            return None
        outcome = TypeAdapter(Outcome).validate_python(found[0])
        inputs = outcome.inputs and self._inputs(study).validate_python(outcome.inputs)
        return replace(outcome, inputs=inputs), found[1]

    def _inputs(self, study: str) -> TypeAdapter[object]:
        return TypeAdapter(
            load_kind(self._warehouse.project.config.studies[study].kind).inputs_type
        )

    def _put(self, payloads: dict[str, object]) -> None:
        rows = [
            {
                "batch_id": self._batch.id,
                "study": study,
                "payload": json.dumps(each, default=_plain),
                "written_at": now(),
            }
            for study, each in payloads.items()
        ]
        self._warehouse.append(self._table, pa.Table.from_pylist(rows, _SCHEMA))

    def _get(self, study: str) -> tuple[object, datetime] | None:
        warehouse = self._warehouse
        if not warehouse.columns(self._table):
            return None
        rows = warehouse.execute(
            f"select payload, written_at from {self._table} where batch_id = '{self._batch.id}' "
            f"and study = {warehouse.literal(study)} order by written_at desc limit 1"
        ).rows
        return (json.loads(rows[0][0]), rows[0][1]) if rows else None
