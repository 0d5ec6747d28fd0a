"""The counterfactuals for a pandas DataFrame that is indexed by time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.moments import Floats
from measurement.stats.multiplicity import corrected
from measurement.stats.structural import Scale
from measurement.studies.common.findings import Diagnostic, Estimate
from measurement.studies.impact.frame_reading import read_frame
from measurement.studies.impact.setting import Setting
from measurement.studies.impact.spec import PLACEBOS
from measurement.studies.impact.structural import Impact
from measurement.studies.impact.synthetic import weigh_donors

if TYPE_CHECKING:
    import altair as alt

_PANELS = {
    "observed": "Observed and counterfactual",
    "counterfactual": "Observed and counterfactual",
    "effect": "Pointwise effect",
    "cumulative_effect": "Cumulative effect",
}


@dataclass(frozen=True, repr=False)
class ImpactResult(Result):
    """`details` has the `series`, and the `controls` with their weights."""

    def plot(self) -> alt.VConcatChart:  # type: ignore[override]
        """The first target with its counterfactual, its pointwise and its cumulative effect."""
        import altair as alt

        rows = self.details["series"]
        rows = rows[rows["metric"] == rows["metric"].iloc[0]][
            ["quantity", "time", "step", "value", "ci_lower", "ci_upper"]
        ]
        times = rows["time"]
        axis = alt.X("time:Q", title=None, axis=alt.Axis(format="d"), scale=alt.Scale(zero=False))
        x = axis if pd.api.types.is_numeric_dtype(times) else alt.X("time:T", title=None)
        start = alt.Chart(rows[rows["step"] >= 0].head(1)).mark_rule(
            color="grey", strokeDash=[4, 4]
        )
        panels = []
        for title in dict.fromkeys(_PANELS.values()):
            chart = alt.Chart(rows[rows["quantity"].map(_PANELS) == title]).encode(x=x)
            y = alt.Y("value:Q", title=None, scale=alt.Scale(zero=title != _PANELS["observed"]))
            colours = alt.Scale(domain=["observed", "counterfactual"], range=["black", "steelblue"])
            lines = chart.mark_line().encode(y=y)
            if title == _PANELS["observed"]:
                lines = lines.encode(color=alt.Color("quantity:N", title=None, scale=colours))
            band = chart.mark_area(opacity=0.25).encode(
                y="ci_lower:Q", y2="ci_upper:Q", detail="quantity:N"
            )
            panels.append(
                alt.layer(band, lines, start.encode(x=x), title=title, width=600, height=140)
            )
        stacked: alt.VConcatChart = alt.vconcat(*panels).resolve_scale(x="shared")
        return stacked


def causal_impact(
    frame: pd.DataFrame,
    *,
    target: Any,
    start: Any,
    end: Any = None,
    placebos: int = PLACEBOS,
    season: int | None = None,
    trend: bool | None = None,
    scale: Scale = "auto",
    spend: float | None = None,
    confidence: float = 0.95,
    sum_targets: bool = False,
) -> ImpactResult:
    """The effect on a series from `start` on, by a Bayesian structural model.

    Args:
        frame: Indexed by times or whole numbers. The columns other than `target` are controls.
            Absent rows and empty cells are missing, not zero.
        target: The column that the intervention could move, or a list of them. Each has its own
            rows, and their p-values and intervals hold the false discovery rate.
        start: The intervention's first time.
        end: The last time to count. Default: the frame's last.
        placebos: Backtests at pretended starts, which widen the interval if they miss. 0 for none.
        season: The cycle's length in steps, or 0 for none. Default: the usual one for the index.
        trend: Whether there is a steady drift. Default: left to the data.
        scale: Model the series as it is (`linear`), or its logarithm. Default: left to the data.
        spend: What was spent from `start` to `end` beyond the usual, for a `roas` estimate.
            Negative for a cut.
        confidence: The level of the intervals.
        sum_targets: Read the targets' sum as one series, as in a geo test.
    """
    if scale not in ("auto", "linear", "log") or not 0 <= placebos <= 100 or (season or 0) < 0:
        raise InputError(
            "scale must be auto, linear or log; placebos 0 to 100; and season 0 or more."
        )
    if trend not in (None, True, False) or (season or 0) % 1 or placebos % 1:
        raise InputError(
            "trend must be True, False or None, and season and placebos whole numbers."
        )
    choices = season and int(season), None if trend is None else bool(trend), scale
    setting, outcomes = read_frame(
        frame,
        target,
        (start, end),
        spend,
        confidence,
        choices,
        int(placebos),
        sum_targets=sum_targets,
    )
    impacts = [Impact.of(setting, name, outcome) for name, outcome in outcomes.items()]
    p_values = [each.p_value(setting) for each in impacts]
    adjusted, levels = corrected(p_values, "benjamini_hochberg", setting.alpha)
    parts = []
    for impact, p_value in zip(impacts, adjusted, strict=True):
        estimates, series = impact.report(setting, float(levels.min()), float(p_value))
        parts.append(_Part(impact.outcome, estimates, series, impact.controls, impact.diagnostics))
    result = _result(setting, parts)
    result.details["structure"] = pd.DataFrame([e.structure | {"metric": e.name} for e in impacts])
    return result


def synthetic_control(
    frame: pd.DataFrame,
    *,
    target: Any,
    start: Any,
    end: Any = None,
    spend: float | None = None,
    confidence: float = 0.95,
    sum_targets: bool = False,
) -> ImpactResult:
    """The effect on a series from `start` on, against a weighted average of the other columns.

    The arguments are those of `causal_impact`. With 19 donors or more the interval comes from
    treating each as a placebo, and with fewer it is conformal, and widened by backtests.
    Several targets are each read alone, with no correction.
    """
    setting, outcomes = read_frame(
        frame, target, (start, end), spend, confidence, sum_targets=sum_targets
    )
    if not setting.names:
        raise InputError(" ".join(["There is no donor column.", *setting.notes]))
    parts = []
    for name, outcome in outcomes.items():
        found = weigh_donors(setting, name, outcome)
        parts.append(_Part(outcome, found.estimates, found.series, found.controls, []))
    return _result(setting, parts)


@dataclass(frozen=True)
class _Part:
    """One target's."""

    outcome: Floats
    estimates: list[Estimate]
    series: pa.Table
    controls: pa.Table
    diagnostics: list[Diagnostic]


def _result(setting: Setting, parts: list[_Part]) -> ImpactResult:
    estimates, verdicts, series, controls = [], [], [], []
    for part in parts:
        name = part.estimates[0].metric
        found = [*setting.shortage(name, part.outcome), *part.diagnostics]
        verdicts += (own := judge_directly(share_budget("impact", found)))
        estimates += (gated := gate(part.estimates, own))
        rows = part.series.to_pandas()
        series.append(rows if gated[0].published else rows[rows["quantity"] == "observed"])
        controls.append(part.controls.to_pandas().assign(metric=name))
    rows = pd.concat(series, ignore_index=True)
    rows = rows.assign(
        time=setting.timeline.times.take(rows["step"]), step=rows["step"] - setting.start
    )
    details = {"series": rows, "controls": pd.concat(controls, ignore_index=True)}
    return ImpactResult.of("impact", "observational", estimates, verdicts, details)
