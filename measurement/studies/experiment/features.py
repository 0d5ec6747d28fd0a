"""Numbers for each unit, defined once and worked out either in SQL or in numpy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from measurement.stats.moments import Floats

# A sum that cancels, such as an order and its refunds, can leave this much behind.
_DUST = 1e-9


def _quotient(top: Floats, bottom: Floats) -> Floats:
    result: Floats = np.divide(top, bottom, out=np.zeros(len(top)), where=np.abs(bottom) > _DUST)
    return result


def _remainder(whole: Floats, part: Floats) -> Floats:
    """A part that is the whole but for single-precision rounding leaves nothing."""
    return np.where(np.abs(whole - part) <= 1e-6 * np.abs(whole), 0.0, whole - part)


_OPERATIONS: dict[str, tuple[str, Callable[..., Any]]] = {
    "column": ("cast({0} as {double})", lambda a: a),
    "filled": ("coalesce(cast({0} as {double}), 0)", lambda a: np.where(np.isnan(a), 0.0, a)),
    "present": ("case when {0} is null then 0 else 1 end", pd.notna),
    "plus": ("({0} + {1})", np.add),
    "minus": ("case when abs({0} - {1}) > 1e-6 * abs({0}) then {0} - {1} else 0 end", _remainder),
    "times": ("({0} * {1})", np.multiply),
    "over": (f"case when abs({{1}}) > {_DUST} then {{0}} / {{1}} else 0 end", _quotient),
    "nonzero": (f"case when abs({{0}}) > {_DUST} then 1 else 0 end", lambda a: np.abs(a) > _DUST),
    "zero": (f"case when abs({{0}}) > {_DUST} then 0 else 1 end", lambda a: np.abs(a) <= _DUST),
    "at_most": ("case when {0} <= {1} then 1 else 0 end", np.less_equal),
    "least": ("least({0}, {1})", np.minimum),
    "greatest": ("greatest({0}, {1})", np.maximum),
    "squared": ("({0} * {0})", np.square),
}


@dataclass(frozen=True)
class Feature:
    operation: str
    operands: tuple[Feature, ...] = ()
    column: str | None = None
    labels: tuple[str, ...] = ()
    numbers: tuple[float, ...] = ()

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.operation, self.operands, self.column, self.labels, self.numbers))

    def __add__(self, other: Feature) -> Feature:
        return Feature("plus", (self, other))

    def __sub__(self, other: Feature) -> Feature:
        return Feature("minus", (self, other))

    def __mul__(self, other: Feature | None) -> Feature:
        return Feature("times", (self, other)) if other else self

    def __truediv__(self, other: Feature) -> Feature:
        """Zero where the divisor is zero."""
        return Feature("over", (self, other))

    def at_most(self, other: Feature) -> Feature:
        return Feature("at_most", (self, other))

    def least(self, other: Feature) -> Feature:
        return Feature("least", (self, other))

    def greatest(self, other: Feature) -> Feature:
        return Feature("greatest", (self, other))

    @property
    def nonzero(self) -> Feature:
        return Feature("nonzero", (self,))

    @property
    def zero(self) -> Feature:
        return Feature("zero", (self,))

    @property
    def squared(self) -> Feature:
        """For clusters, the square of the cluster's sum."""
        return Feature("squared", (self,))

    def columns(self) -> Iterator[str]:
        yield from filter(None, [self.column])
        yield from (name for operand in self.operands for name in operand.columns())

    def replacing(self, columns: Mapping[str, Feature]) -> Feature:
        if self.column is not None:
            return columns.get(self.column, self)
        return replace(self, operands=tuple(each.replacing(columns) for each in self.operands))

    def sql(self, double: str, literal: Callable[[str], str]) -> str:
        operands = [self.column] if self.column else [o.sql(double, literal) for o in self.operands]
        numbers = [f"cast('{each!r}' as {double})" for each in self.numbers]
        match self.operation:
            case "constant":
                return numbers[0]
            case "lookup":
                cases = " ".join(f"when {n} then {each}" for n, each in enumerate(numbers))
                text = f"case cast({operands[0]} as int) {cases} end"
            case "code" | "band":
                tests = [f"= {literal(each)}" for each in self.labels]
                tests += [f"< {each}" for each in numbers]
                cases = " ".join(f"when {self.column} {t} then {n}" for n, t in enumerate(tests))
                gap = f"when {self.column} is null then {len(tests) + 1}"
                text = f"case {gap} {cases} else {len(tests)} end"
            case _:
                text = _OPERATIONS[self.operation][0].format(*operands, double=double)
        # Flags are doubles too, or dividing one by another would be integer division.
        return f"cast({text} as {double})" if text.startswith("case") else text

    def values(self, columns: Mapping[str, Any], rows: slice) -> Floats:
        """`columns` holds arrays of floats, and a pandas Categorical for each category."""
        operands = [each.values(columns, rows) for each in self.operands]
        cells: Any = columns[self.column][rows] if self.column else None
        match self.operation:
            case "constant":
                found: Any = np.full(len(next(iter(columns.values()))[rows]), self.numbers[0])
            case "lookup":
                found = np.take(self.numbers, operands[0].astype(np.intp))
            case "code":
                places = pd.Index(self.labels).get_indexer(cells.categories)
                size = len(self.labels)
                found = np.r_[np.where(places < 0, size, places), size + 1].take(cells.codes)
            case "band":
                found = np.searchsorted(self.numbers, cells, "right") + np.isnan(cells)
            case _:
                found = _OPERATIONS[self.operation][1](*(operands or [cells]))
        return np.asarray(found, dtype=float)


def column(name: str) -> Feature:
    return Feature("column", column=name)


def constant(value: float) -> Feature:
    return Feature("constant", numbers=(float(value),))


def filled(name: str) -> Feature:
    """The column, with zero where it is missing."""
    return Feature("filled", column=name)


def present(name: str) -> Feature:
    return Feature("present", column=name)


def code(name: str, labels: Sequence[str]) -> Feature:
    """The place of a text among the labels. Other texts come next, and then gaps."""
    return Feature("code", column=name, labels=tuple(labels))


def band(name: str, edges: Sequence[float]) -> Feature:
    """How many of the edges a number has reached. Gaps come last."""
    return Feature("band", column=name, numbers=tuple(map(float, edges)))


def category(name: str, label: str) -> Feature:
    return code(name, [label]).zero


def lookup(keys: Sequence[str], table: Floats) -> Feature:
    """The table's entry for a unit. It has one axis for each key."""
    place = constant(0)
    for key, size in zip(keys, table.shape, strict=True):
        place = place * constant(size) + column(key)
    return Feature("lookup", (place,), numbers=tuple(map(float, table.ravel())))
