"""Reads a DataFrame's columns as numbers, and refuses those that cannot be used."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.errors import InputError, suggest
from measurement.privacy import shown
from measurement.stats.moments import Floats

type Names = str | Sequence[str]
MOST_COLUMNS = 500


def listed(names: Any) -> list[Any]:
    """A column's name need not be text."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def require_frame(frame: Any, confidence: float = 0.95) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame must be a pandas DataFrame, not a {type(frame).__name__}.")
    if not 0.5 <= confidence < 1:
        raise InputError("confidence must be from 0.5 to under 1.")


def series(frame: pd.DataFrame, name: Any) -> pd.Series[Any]:
    if not isinstance(name, Hashable):
        raise InputError(f"Give one column's name here, and not {name!r}.")
    if name not in frame:
        name = next((each for each in frame.columns if str(each) == name), name)
    if name not in frame:
        hint = suggest(str(name), map(str, frame.columns))
        raise InputError(f"The frame has no column {name!r}. {hint}")
    if not isinstance(found := frame[name], pd.Series):
        raise InputError(f"The frame has more than one column named {name!r}.")
    return found.infer_objects() if found.dtype == object else found


def is_numeric(cells: pd.Series[Any]) -> bool:
    numeric = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")
    return pd.api.types.infer_dtype(cells) in numeric


def numeric_series(frame: pd.DataFrame, name: Any) -> pd.Series[Any]:
    """Where a number is needed, a `category` is only a way to store it."""
    if isinstance((cells := series(frame, name)).dtype, pd.CategoricalDtype):
        cells = cells.astype(object).where(cells.notna(), None).infer_objects()
    if not is_numeric(cells):
        raise InputError(f"The column {name!r} must hold numbers, not {cells.dtype}.")
    return cells


def numbers(frame: pd.DataFrame, name: Any, *, gaps_allowed: bool = False) -> Floats:
    cells = numeric_series(frame, name)
    plain = isinstance(cells.dtype, np.dtype) and cells.dtype != object
    values = np.asarray(cells.to_numpy(float) if plain else cells.to_numpy(float, na_value=np.nan))
    with np.errstate(over="ignore"):
        sound = np.isfinite(values @ values)
    if not sound and (np.abs(values) > 1e100).any():
        raise InputError(f"The column {name!r} holds an infinite or absurd value.")
    if not sound and not gaps_allowed:
        raise InputError(
            f"The column {name!r} is empty for {np.isnan(values).sum():,} rows. Drop or fill them."
        )
    return values


def flags(frame: pd.DataFrame, name: str) -> NDArray[np.bool_]:
    values = numbers(frame, name)
    if not ((values == 0) | (values == 1)).all():
        raise InputError(f"The column {name!r} must be true or false for every row.")
    return np.asarray(values == 1)


def encode(
    frame: pd.DataFrame, names: Sequence[str], *, gaps_allowed: bool = True
) -> dict[str, NDArray[Any]]:
    """Numbers as they are, and a flag for each category but the first. Gaps get a flag too."""
    columns: dict[str, NDArray[Any]] = {}
    for name in dict.fromkeys(names):
        if is_numeric(cells := series(frame, name)):
            values = numbers(frame, name, gaps_allowed=gaps_allowed)
            gaps = np.isnan(values)
            filler = values[~gaps].mean() if gaps.any() and not gaps.all() else 0
            own = {str(name): np.where(gaps, filler, values) if gaps.any() else values}
        else:
            codes, labels = pd.factorize(cells.astype("string"), sort=True)
            gaps = codes < 0
            if gaps.any() and not gaps_allowed:
                raise InputError(f"The column {name!r} is empty for {gaps.sum():,} rows.")
            if len(columns) + len(labels) > MOST_COLUMNS:
                raise InputError(
                    f"The column {name!r} has {len(labels):,} categories, and at most "
                    f"{MOST_COLUMNS} columns are allowed. Group its values, or leave it out."
                )
            sizes = np.bincount(codes[~gaps], minlength=len(labels))
            own = {
                f"{name}={shown(labels[n], sizes[n], n)}": codes == n for n in range(1, len(labels))
            }
        columns = joined(columns, own | ({f"{name} is missing": gaps} if gaps.any() else {}))
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"At most {MOST_COLUMNS} columns are allowed, with one for each category.")
    return columns


def joined[Cells](first: Mapping[str, Cells], second: Mapping[str, Cells]) -> dict[str, Cells]:
    """A name that is taken gets a mark, so that no column displaces another."""
    columns = dict(first)
    for name, cells in second.items():
        while name in columns:
            name += "′"
        columns[name] = cells
    return columns
