"""One study's latest results, as its page reads them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from measurement.results.cells import corrected, number
from measurement.results.rows import Row
from measurement.studies.common.findings import ALL
from measurement.warehouse.base import Warehouse

# A page draws no more than this many metrics, and reads no more rows of one view.
MOST_DRAWN, _MOST_ROWS = 4, 20_000


@dataclass(frozen=True)
class Published:
    warehouse: Warehouse
    run: Row
    # The estimand that stands for the study, and which treatments a summary shows.
    estimand: str
    is_leading: Callable[[str], bool]

    @property
    def settings(self) -> dict[str, Any]:
        """As they were for this run, without the defaults."""
        found: dict[str, Any] = json.loads(self.run["config"])["study"]
        return found

    def rows(self, view: str, order: str, **values: str) -> list[Row]:
        literal = self.warehouse.literal
        tests = (
            f"{name} = {literal(text)}"
            for name, text in ({"study": self.run["study"]} | values).items()
        )
        return self.warehouse.read_only(
            f"select * from {self.warehouse.results}.{view} where {' and '.join(tests)} "
            f"order by {order} limit {_MOST_ROWS}"
        ).records()

    @cached_property
    def estimates(self) -> list[Row]:
        order = (
            f"case when segment = '{ALL}' then 0 else 1 end, metric, treatment, segment, estimand"
        )
        rows = self.rows("estimates", f"{order}, method")
        listed = self.settings.get("metrics", ["revenue"])
        return sorted(
            rows,
            key=lambda row: listed.index(row["metric"]) if row["metric"] in listed else len(listed),
        )

    @cached_property
    def headlines(self) -> list[Row]:
        return [
            corrected(row)
            for row in self.estimates
            if row["is_headline"] and row["segment"] == ALL and self.is_leading(row["treatment"])
        ]

    def standing(self, estimand: str | None = None, **values: str) -> list[Row]:
        """The headlines that have numbers."""
        wanted = {"estimand": estimand or self.estimand, **values}
        own = (row for row in self.headlines if all(row[k] == v for k, v in wanted.items()))
        return [row for row in own if row["estimate"] is not None]

    @property
    def drawn(self) -> list[str]:
        """The first few metrics that have numbers."""
        return list(dict.fromkeys(row["metric"] for row in self.standing()))[:MOST_DRAWN]


def interval(row: Row, *, signed: bool = False, relative: bool = False) -> str:
    """An estimate with its interval, for a sentence."""
    names = ("estimate", "ci_lower", "ci_upper")
    if relative and row["relative_ci_lower"] is not None:
        middle, low, high = (
            f"{row[n]:+.1%}" for n in ("relative_lift", "relative_ci_lower", "relative_ci_upper")
        )
    else:
        middle, low, high = (
            "+" * (signed and (row[n] or 0) > 0) + number(row[n], 3) for n in names
        )
    return f"{middle} ({low} to {high})" if low else middle


def is_clear(row: Row) -> bool:
    """Whether its interval excludes zero."""
    low, high = row["ci_lower"], row["ci_upper"]
    return low is not None and not low <= 0 <= high


def campaign_finding(
    results: Published, total: str, scope: str = "in all", cause: str = "The campaign"
) -> str:
    """For the kinds that set a total against a spend."""
    row = min(
        results.standing(total),
        key=lambda each: not results.standing("roas", metric=each["metric"]),
    )
    end = results.settings.get("end")
    last = results.run["read_until"] or row["as_of"]
    if not end or str(last) < end or row["interval_kind"] == "sequential":
        scope = f"so far, up to {last}"
    size = f"{interval(row, signed=True)} {scope}"
    if not is_clear(row):
        return f"{cause} had no clear effect on {row['metric']}: {size}."
    sentence = f"{cause} changed {row['metric']} by {size}"
    for roas in results.standing("roas", metric=row["metric"]):
        spend = "cut" if roas["estimate"] * row["estimate"] < 0 else "spent"
        sentence += f", a return of {interval(roas)} for each unit {spend}"
    is_withheld = any(
        (each["estimand"], each["metric"], each["estimate"]) == ("roas", row["metric"], None)
        for each in results.headlines
    )
    return f"{sentence}." + " Its return on the spend is withheld." * is_withheld
