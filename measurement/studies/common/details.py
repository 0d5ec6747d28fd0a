"""A study's estimates together with its rows for the detail tables."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import PlainSerializer, PlainValidator

from measurement.checks.gate import gate
from measurement.studies.common.findings import ALL, Estimate, Verdict


def _to_text(rows: pa.Table) -> str:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return b64encode(sink.getvalue()).decode()


def _from_text(stored: Any) -> pa.Table:
    return pa.ipc.open_stream(b64decode(stored)).read_all() if isinstance(stored, str) else stored


def dated_table(rows: pd.DataFrame) -> pa.Table:
    """For rows whose `day` is a number."""
    days = pa.array(rows["day"], from_pandas=True).cast(pa.int32()).cast(pa.date32())
    others = pa.Table.from_pandas(rows.drop(columns="day"), preserve_index=False)
    return others.replace_schema_metadata().append_column("day", days)


def _standing(
    estimates: Sequence[Estimate], verdicts: Sequence[Verdict], rests_on: str | None
) -> list[Estimate]:
    failed = [each for each in verdicts if each.status == "failed"]
    broken = [each.diagnostic for each in failed if each.diagnostic.assumption == rests_on]
    lost = {metric for each in broken for metric in each.metrics}
    return [row for row in estimates if row.published and row.metric not in lost]


@dataclass(frozen=True)
class Detail:
    table: str
    rows: Annotated[pa.Table, PlainValidator(_from_text), PlainSerializer(_to_text)]
    # Effects are withheld with the estimates that share their keys. Descriptions never are.
    holds_effects: bool = False
    keys: tuple[str, ...] = ("metric", "treatment", "segment", "method")
    # An assumption of their own, beyond those of the estimates.
    rests_on: str | None = None

    def standing_with(self, estimates: Sequence[Estimate], verdicts: Sequence[Verdict]) -> Self:
        if not self.holds_effects or not len(self.rows):
            return self
        keys = [name for name in self.keys if name in self.rows.column_names]
        allowed = {
            "\0".join(getattr(row, name) for name in keys)
            for row in _standing(estimates, verdicts, self.rests_on)
            # With no method of its own, a row is the headline's.
            if row.is_headline or "method" in keys
        }
        own = pc.binary_join_element_wise(*(self.rows[k].cast(pa.string()) for k in keys), "\0")
        return replace(self, rows=self.rows.filter(pc.is_in(own, pa.array(allowed, pa.string()))))


@dataclass(frozen=True)
class Export:
    """Rows too many to hold. They are made from a select's units as they are published."""

    table: str
    select: str
    # What the kind's `exporter` needs.
    recipe: str
    metrics: list[str]
    rests_on: str | None = None

    def standing_with(self, estimates: Sequence[Estimate], verdicts: Sequence[Verdict]) -> Self:
        standing = _standing(estimates, verdicts, self.rests_on)
        kept = {row.metric for row in standing if row.is_headline and row.segment == ALL}
        return replace(self, metrics=[name for name in self.metrics if name in kept])


@dataclass(frozen=True)
class Findings:
    estimates: list[Estimate]
    details: list[Detail] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)

    def gated(self, verdicts: list[Verdict]) -> Findings:
        """With only what rests on checks that passed, and with the headlines chosen."""
        rows = gate(self.estimates, verdicts)
        exports = (each.standing_with(rows, verdicts) for each in self.exports)
        details = [each.standing_with(rows, verdicts) for each in self.details]
        return Findings(rows, details, [each for each in exports if each.metrics])
