"""Columns that describe the units, as metrics and as covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from measurement.errors import InputError
from measurement.privacy import shown
from measurement.studies.experiment.design import Level, Part
from measurement.studies.experiment.features import category, column, filled, present
from measurement.studies.experiment.spec import MOST_COVARIATES
from measurement.studies.experiment.units import MOST_LABELS


@dataclass(frozen=True)
class Attribute:
    """A column that describes the units, as it was found."""

    name: str
    column: str
    has_gaps: bool = False
    # For text, the units in each category.
    categories: dict[str, int] | None = None

    def with_categories(self, counts: dict[str, int] | None) -> Attribute:
        if counts is None:
            raise InputError(
                f"The column {self.name!r} has too many values, over {MOST_LABELS:,}. Group them."
            )
        return replace(self, categories=counts)

    def part(self, name: str, *, missing_is_zero: bool = False) -> Part:
        if not self.has_gaps:
            return Part(name, column(self.column))
        return Part(name, filled(self.column), None if missing_is_zero else present(self.column))

    def levels(self) -> dict[str, Level]:
        if self.categories is not None:
            # The commonest category is the reference, so that each rare one has its own flag.
            labels = sorted(
                self.categories, key=lambda each: (-(self.categories or {})[each], each)
            )
            flags = {
                f"{self.name} = {shown(each, self.categories[each], n)}": category(
                    self.column, each
                )
                for n, each in enumerate(labels[1:], 1)
            }
            flags |= {f"{self.name} is known": present(self.column)} if self.has_gaps else {}
            return {name: Level(flag) for name, flag in flags.items()}
        if not self.has_gaps:
            return {self.name: Level(column(self.column))}
        # With the flag beside it, the value that fills the gaps makes no difference.
        known = Level(present(self.column))
        return {f"{self.name} is known": known, self.name: Level(filled(self.column))}


def attribute_levels(attributes: Sequence[Attribute]) -> dict[str, Level]:
    levels = {name: level for each in attributes for name, level in each.levels().items()}
    if len(levels) > MOST_COVARIATES:
        widest = max(attributes, key=lambda each: len(each.categories or ()))
        raise InputError(
            f"The covariates make more than {MOST_COVARIATES} columns, with one for each category. "
            f"Group the values of {widest.name!r}, or remove it from `covariates`."
        )
    return levels
