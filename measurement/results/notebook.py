"""What the DataFrame functions return."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

import numpy as np
import pandas as pd

from measurement.results.rows import check_row, estimate_row
from measurement.studies.common.findings import Estimate, Numbers, Verdict

if TYPE_CHECKING:
    import altair as alt

_COLUMNS = """study kind metric treatment segment estimand method is_headline estimate std_error
ci_lower ci_upper p_value interval_kind baseline relative_lift relative_ci_lower relative_ci_upper
n_treated n_control variance_reduction evidence status reason as_of run_id adjusted_p_value
adjusted_ci_lower adjusted_ci_upper correction adjusted_relative_ci_lower
adjusted_relative_ci_upper""".split()
_SUMMARY = """metric treatment estimand method estimate ci_lower ci_upper p_value relative_lift
variance_reduction status""".split()
_NUMBERS = {field.name for field in fields(Numbers)}


def _typed(name: str, cells: list[Any]) -> Any:
    if name not in _NUMBERS:
        return cells
    return pd.array(cells, "Int64") if name.startswith("n_") else np.array(cells, float)


@dataclass(frozen=True, repr=False)
class Result:
    """`estimates` and `checks` have the columns of the result tables of those names."""

    estimates: pd.DataFrame
    checks: pd.DataFrame
    # The method's own tables, by name.
    details: dict[str, pd.DataFrame]

    @classmethod
    def of(
        cls,
        kind: str,
        evidence: str,
        estimates: list[Estimate],
        verdicts: list[Verdict],
        details: dict[str, pd.DataFrame] | None = None,
    ) -> Self:
        rows = [{"study": "frame", **estimate_row(each, kind, evidence)} for each in estimates]
        columns = {name: _typed(name, [row.get(name, np.nan) for row in rows]) for name in _COLUMNS}
        table = pd.DataFrame(columns)
        return cls(table, pd.DataFrame([check_row(each) for each in verdicts]), details or {})

    def summary(self) -> pd.DataFrame:
        """The headline rows."""
        headlines = self.estimates[self.estimates["is_headline"]].reset_index(drop=True)
        empty = [name for name in ("variance_reduction", "reason") if headlines[name].isna().all()]
        return headlines[[*_SUMMARY, "reason"]].drop(columns=empty).fillna({"reason": ""})

    def plot(self) -> alt.FacetChart:
        """Every method's effect and interval, with a panel for each metric."""
        import altair as alt

        shown = self.estimates.dropna(subset="estimate")[[*_SUMMARY, "is_headline"]]
        shown["row"] = shown["treatment"] + ": " + shown["estimand"] + ", " + shown["method"]
        # The chart's data sits in a script element, which a name must not be able to close.
        shown = shown.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}", regex=True)
        marks = alt.Chart().encode(
            y=alt.Y("row:N", title=None, sort=None),
            color=alt.Color("is_headline:N", title="Headline"),
        )
        layers = alt.layer(
            marks.mark_rule().encode(x=alt.X("ci_lower:Q", title="Effect"), x2="ci_upper:Q"),
            marks.mark_point(filled=True).encode(x="estimate:Q"),
            alt.Chart().mark_rule(color="grey").encode(x=alt.datum(0)),
            data=shown,
        )
        panels = layers.facet(row=alt.Row("metric:N", title=None))
        chart: alt.FacetChart = panels.resolve_scale(x="independent", y="independent")
        return chart

    def __repr__(self) -> str:
        return self.summary().to_string(index=False, float_format="{:.4g}".format)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        picture = self.plot().to_html(fullhtml=False, output_div=f"chart-{uuid4().hex}")
        return {"text/plain": repr(self), "text/html": self.summary().to_html() + picture}
