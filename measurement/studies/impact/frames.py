"""The counterfactuals for a pandas DataFrame that is indexed by time."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from measurement.checks.gate import gate
from measurement.checks.suites import judge_directly, share_budget
from measurement.errors import InputError
from measurement.results.notebook import Result
from measurement.stats.moments import Floats
from measurement.stats.structural import Scale, Structure
from measurement.studies.common.columns import numbers, require_frame
from measurement.studies.common.findings import Diagnostic, Estimate
from measurement.studies.impact.setting import Setting
from measurement.studies.impact.spec import PLACEBOS
from measurement.studies.impact.structural import Impact
from measurement.studies.impact.synthetic import weigh_donors
from measurement.studies.impact.timeline import Timeline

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
        """The series with its counterfactual, the pointwise effect, and the cumulative effect."""
        import altair as alt

        rows = self.details["series"][["quantity", "time", "step", "value", "ci_lower", "ci_upper"]]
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
) -> ImpactResult:
    """The effect on a series from `start` on, by a Bayesian structural model.

    Args:
        frame: Indexed by times or whole numbers. The columns other than `target` are controls.
            Absent rows and empty cells are missing, not zero.
        target: The column that the intervention could move.
        start: The intervention's first time.
        end: The last time to count. Default: the frame's last.
        placebos: Backtests at pretended starts, which widen the interval if they miss. 0 for none.
        season: The cycle's length in steps, or 0 for none. Default: the usual one for the index.
        trend: Whether there is a steady drift. Default: left to the data.
        scale: Model the series as it is (`linear`), or its logarithm. Default: left to the data.
        spend: The intervention's cost, for a `roas` estimate.
        confidence: The level of the intervals.
    """
    if scale not in ("auto", "linear", "log") or not 0 <= placebos <= 100 or (season or 0) < 0:
        raise InputError(
            "scale must be auto, linear or log; placebos 0 to 100; and season 0 or more."
        )
    choices = {"season": season, "trend": trend, "scale": scale}
    setting, outcome = _read(frame, target, (start, end), choices, placebos, spend, confidence)
    impact = Impact.of(setting, str(target), outcome)
    estimates, series = impact.report(setting, setting.alpha, impact.p_value(setting))
    result = _result(setting, estimates, impact.diagnostics, series, impact.controls)
    result.details["structure"] = pd.DataFrame([impact.structure])
    return result


def synthetic_control(
    frame: pd.DataFrame,
    *,
    target: Any,
    start: Any,
    end: Any = None,
    spend: float | None = None,
    confidence: float = 0.95,
) -> ImpactResult:
    """The effect on a series from `start` on, against a weighted average of the other columns.

    The arguments are those of `causal_impact`. With 19 donors or more the interval comes from
    treating each as a placebo, and with fewer it is conformal, and widened by backtests.
    """
    setting, outcome = _read(frame, target, (start, end), {}, 0, spend, confidence)
    if not setting.names:
        raise InputError(" ".join(["There is no donor column.", *setting.notes]))
    found = weigh_donors(setting, str(target), outcome)
    return _result(setting, found.estimates, [], found.series, found.controls)


def _times(index: pd.Index[Any]) -> pd.Index[Any]:
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if pd.api.types.is_numeric_dtype(index) and (index.to_numpy() % 1 == 0).all():
        return index.astype(np.int64)
    try:
        if not pd.api.types.is_numeric_dtype(index):
            return pd.to_datetime(index, format="ISO8601")
    except TypeError, ValueError:
        pass
    raise InputError("The index must hold times or whole numbers. Use pandas.to_datetime on it.")


def _read(
    frame: pd.DataFrame,
    target: Any,
    ends: tuple[Any, Any],
    choices: dict[str, Any],
    placebos: int,
    spend: float | None,
    confidence: float,
) -> tuple[Setting, Floats]:
    require_frame(frame, confidence)
    times = _times(frame.index)
    if times.hasnans or times.has_duplicates or len(times) < 2:
        raise InputError("The index must have several times, and each only once. Pivot the frame.")
    order = times.argsort()
    timeline, places = Timeline.of(times[order])
    start = timeline.place_of(ends[0], "start")
    stop = (
        len(timeline.times)
        if ends[1] is None
        else timeline.place_of(ends[1], "end", inclusive=True)
    )
    if stop <= start:
        raise InputError(f"No row is from start={ends[0]!r} to the end; the last is {times.max()}.")
    columns = {
        name: timeline.spread(places, numbers(frame, name, gaps_allowed=True)[order])[:stop]
        for name in dict.fromkeys([target, *frame.columns])
    }
    outcome, season = columns.pop(target), choices.get("season")
    setting = Setting.of(
        replace(timeline, times=timeline.times[:stop]),
        ends[0],
        {str(name): cells for name, cells in columns.items()},
        structure=replace(
            Structure(**choices), season=timeline.season if season is None else season
        ),
        placebos=placebos,
        alpha=1 - confidence,
        treatment="intervention",
        spend=spend,
    )
    outcome = setting.counted(outcome)
    for verdict in judge_directly(setting.shortage(str(target), outcome)):
        if not verdict.passed:
            raise InputError(verdict.diagnostic.detail.split(", or set")[0].rstrip(".") + ".")
    return setting, outcome


def _result(
    setting: Setting,
    estimates: list[Estimate],
    found: list[Diagnostic],
    series: pa.Table,
    controls: pa.Table,
) -> ImpactResult:
    verdicts = judge_directly(share_budget("impact", found))
    estimates, rows = gate(estimates, verdicts), series.to_pandas()
    rows = rows.assign(
        time=setting.timeline.times.take(rows["step"]), step=rows["step"] - setting.start
    )
    shown = rows if estimates[0].published else rows[rows["quantity"] == "observed"]
    details = {"series": shown, "controls": controls.to_pandas()}
    return ImpactResult.of("impact", "observational", estimates, verdicts, details)
