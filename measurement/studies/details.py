"""A study's estimates together with its rows for the detail tables."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PlainSerializer, PlainValidator

from measurement.studies.findings import Estimate

_KEYS = ("metric", "treatment", "segment", "estimand", "method")


def _to_text(rows: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return b64encode(sink.getvalue()).decode()


def _from_text(stored: Any) -> pa.Table:
    return pa.ipc.open_stream(b64decode(stored)).read_all() if isinstance(stored, str) else stored


@dataclass(frozen=True)
class Detail:
    table: str
    rows: Annotated[pa.Table, PlainValidator(_from_text), PlainSerializer(_to_text)]
    # Effects are withheld with the estimates that share their keys. Descriptions never are.
    holds_effects: bool = False

    def standing_with(self, estimates: Sequence[Estimate]) -> "Detail":
        if not self.holds_effects or not len(self.rows):
            return self
        keys = [name for name in _KEYS if name in self.rows.column_names]
        # With no method of its own, a row is the headline's.
        standing = [e for e in estimates if e.published and (e.is_headline or "method" in keys)]
        allowed = {"\0".join(getattr(each, name) for name in keys) for each in standing}
        own = pc.binary_join_element_wise(*(self.rows[k].cast(pa.string()) for k in keys), "\0")
        return replace(self, rows=self.rows.filter(pc.is_in(own, pa.array(allowed, pa.string()))))


@dataclass(frozen=True)
class Findings:
    estimates: list[Estimate]
    details: list[Detail] = field(default_factory=list)
