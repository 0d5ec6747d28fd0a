"""Numbers for each unit, defined once and worked out either in SQL or in numpy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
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
    "category": ("case when {0} = {label} then 1 else 0 end", lambda a: a),
    "plus": ("({0} + {1})", np.add),
    "minus": ("case when abs({0} - {1}) > 1e-6 * abs({0}) then {0} - {1} else 0 end", _remainder),
    "times": ("({0} * {1})", np.multiply),
    "over": (f"case when abs({{1}}) > {_DUST} then {{0}} / {{1}} else 0 end", _quotient),
    "nonzero": (f"case when abs({{0}}) > {_DUST} then 1 else 0 end", lambda a: np.abs(a) > _DUST),
    "zero": (f"case when abs({{0}}) > {_DUST} then 0 else 1 end", lambda a: np.abs(a) <= _DUST),
}


@dataclass(frozen=True)
class Feature:
    operation: str
    operands: tuple["Feature", ...] = ()
    column: str | None = None
    label: str | None = None

    def __add__(self, other: "Feature") -> "Feature":
        return Feature("plus", (self, other))

    def __sub__(self, other: "Feature") -> "Feature":
        return Feature("minus", (self, other))

    def __mul__(self, other: "Feature | None") -> "Feature":
        return Feature("times", (self, other)) if other else self

    def __truediv__(self, other: "Feature") -> "Feature":
        """Zero where the divisor is zero."""
        return Feature("over", (self, other))

    @property
    def nonzero(self) -> "Feature":
        return Feature("nonzero", (self,))

    @property
    def zero(self) -> "Feature":
        return Feature("zero", (self,))

    def sql(self, double: str, literal: Callable[[str], str]) -> str:
        operands = [self.column] if self.column else [o.sql(double, literal) for o in self.operands]
        label = None if self.label is None else literal(self.label)
        text = _OPERATIONS[self.operation][0].format(*operands, double=double, label=label)
        # Flags are doubles too, or dividing one by another would be integer division.
        return f"cast({text} as {double})" if text.startswith("case") else text

    def values(self, columns: Mapping[str, Any], rows: slice) -> Floats:
        """`columns` holds arrays of floats, and a pandas Categorical for each category."""
        if self.column is None:
            operands = [operand.values(columns, rows) for operand in self.operands]
        else:
            cells = columns[self.column][rows]
            operands = [cells if self.label is None else cells == self.label]
        return np.asarray(_OPERATIONS[self.operation][1](*operands), dtype=float)


def column(name: str) -> Feature:
    return Feature("column", column=name)


def filled(name: str) -> Feature:
    """The column, with zero where it is missing."""
    return Feature("filled", column=name)


def present(name: str) -> Feature:
    return Feature("present", column=name)


def category(name: str, label: str) -> Feature:
    return Feature("category", column=name, label=label)
