"""Reads a DataFrame's columns for the readout, and refuses those that it cannot use."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from measurement.errors import InputError
from measurement.stats.moments import THREADS
from measurement.studies.common import columns
from measurement.studies.experiment.attributes import Attribute
from measurement.studies.experiment.spec import MOST_ARMS
from measurement.studies.experiment.units import MOST_LABELS

_ROWS_PER_TASK = 2**18


class FrameColumns:
    """The frame's columns as arrays, converted once and only when asked for."""

    def __init__(self, frame: pd.DataFrame) -> None:
        columns.require_frame(frame)
        self.frame = frame
        # By field, so that no column's name can be taken for one of the readout's own.
        self.arrays: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        self.gaps: dict[str, int] = {}

    def _field(self, name: str) -> str:
        self._names[field := f"of {name!r}"] = name
        return field

    def ids(self, name: str) -> NDArray[np.intp]:
        codes, _ = pd.factorize(columns.series(self.frame, name), sort=True)
        if empty := int((codes < 0).sum()):
            raise InputError(f"The column {name!r} is empty for {empty:,} rows. Drop them.")
        return codes

    def number(self, name: str) -> Attribute:
        if (field := self._field(name)) not in self.arrays:
            series = columns.numeric_series(self.frame, name)
            plain = isinstance(series.dtype, np.dtype) and series.dtype != object
            self.arrays[field] = (
                series.to_numpy() if plain else series.to_numpy(float, na_value=np.nan)
            )
        return Attribute(name, field, has_gaps=name in self.gaps)

    def attribute(self, name: str) -> Attribute:
        if columns.is_numeric(series := columns.series(self.frame, name)):
            return self.number(name)
        cells = self.arrays[self._field(name)] = pd.Categorical(series.astype("string"))
        counts = {str(label): count for label, count in cells.value_counts().items()}
        found = Attribute(name, self._field(name), bool(cells.isna().any()))
        return found.with_categories(counts if len(counts) <= MOST_LABELS else None)

    def flags(self, name: str) -> NDArray[np.uint8]:
        cells = self.arrays[self.number(name).column]
        if not np.isin(cells, (0, 1)).all():
            raise InputError(f"The column {name!r} must be true or false for every unit.")
        return np.asarray(cells, dtype=np.uint8)

    def arms(self, name: str) -> tuple[NDArray[np.uint8], dict[Any, int]]:
        """Each row's arm as a number, and the arms in that order with their sizes."""
        series = columns.series(self.frame, name)

        def encode(start: int) -> tuple[NDArray[np.uint8], dict[Any, int]]:
            codes, labels = pd.factorize(series.iloc[start : start + _ROWS_PER_TASK])
            if codes.min() < 0:
                empty = series.isna().sum()
                raise InputError(f"The column {name!r} is empty for {empty:,} rows. Drop them.")
            sizes = dict(zip(labels.tolist(), np.bincount(codes).tolist(), strict=True))
            return codes.astype(np.uint8), sizes

        # Hashing text on one core would take as long as all the arithmetic.
        with ThreadPoolExecutor(THREADS) as pool:
            parts = list(pool.map(encode, range(0, len(series), _ROWS_PER_TASK)))
        sizes: Counter[Any] = Counter()
        for _, own in parts:
            sizes.update(own)
        if not 2 <= len(sizes) <= MOST_ARMS:
            raise InputError(
                f"The column {name!r} needs 2 to {MOST_ARMS} arms; it has {len(sizes):,}."
            )
        numbers = {label: number for number, label in enumerate(sizes)}
        renumbered = [
            np.array([numbers[each] for each in own], np.uint8).take(codes) for codes, own in parts
        ]
        return np.concatenate(renumbered), sizes

    def find_gaps(self) -> bool:
        for field, name in self._names.items():
            if isinstance(cells := self.arrays[field], np.ndarray):
                if (np.abs(cells) > 1e100).any():
                    raise InputError(f"The column {name!r} holds an infinite or absurd value.")
                if count := int(np.isnan(cells).sum()):
                    self.gaps[name] = count
        return bool(self.gaps)
