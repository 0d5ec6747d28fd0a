"""Whether to ship each arm, keep it running or stop it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import copysign, sqrt

from measurement.results.rows import Row
from measurement.studies.common.amounts import read_amount
from measurement.studies.experiment.inputs import Inputs
from measurement.studies.experiment.methods import FEW_UNITS, Effect

BETTER, WORSE, WITHIN, UNCLEAR = "better", "worse", "within margin", "unclear"
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class _Finding:
    row: Effect
    role: str
    good: str
    # None where the row has no numbers.
    finding: str | None = None
    margin: float | None = None
    margin_p_value: float | None = None

    def __str__(self) -> str:
        numbers = self.row.numbers
        lift = numbers.relative_lift
        size = f"{abs(numbers.estimate or 0):.3g}" if lift is None else f"{abs(lift):.1%}"
        return f"{self.row.metric} {'rose' if (numbers.estimate or 0) > 0 else 'fell'} by {size}"


def decide(inputs: Inputs, headlines: Sequence[Effect]) -> tuple[list[Row], list[Row]]:
    """A row for each arm, and one for each of its metrics."""
    findings, decisions = [_finding(inputs, row) for row in headlines], []
    for arm in inputs.treatments:
        own = [each for each in findings if each.row.treatment == arm and each.role != "secondary"]
        decision, reason = _decision(inputs, own)
        decisions.append({"treatment": arm, "decision": decision, "reason": reason})
    return decisions, [
        {"metric": each.row.metric, "treatment": each.row.treatment}
        | {name: cell for name, cell in vars(each).items() if name != "row"}
        for each in findings
    ]


def _finding(inputs: Inputs, row: Effect) -> _Finding:
    numbers, noise = row.numbers, row.noise
    sign = -1 if row.metric in inputs.lower_is_better else 1
    keys = row, inputs.rules.role(row.metric), "up" if sign > 0 else "down"
    if numbers.estimate is None:
        return _Finding(*keys)
    gain, p_value = sign * numbers.estimate, numbers.adjusted_p_value
    # Where many units all agree there is no p-value, and no doubt.
    is_certain = not noise and min(numbers.n_treated or 0, numbers.n_control or 0) >= FEW_UNITS
    moved = is_certain and gain != 0 if p_value is None else p_value <= inputs.alpha
    finding = (BETTER if gain > 0 else WORSE) if moved else UNCLEAR
    if row.metric not in inputs.rules.margins:
        return _Finding(*keys, finding)
    size, is_relative = read_amount(inputs.rules.margins[row.metric])
    baseline = numbers.baseline or 0
    margin = size * abs(baseline) if is_relative else size
    if not noise:
        settled = BETTER if gain > 0 else WITHIN if gain + margin > 0 else WORSE
        return _Finding(*keys, settled if is_certain else UNCLEAR, margin)
    # A relative margin is as uncertain as the baseline.
    slope = sign * copysign(size, baseline) * is_relative
    variance = noise.variance + 2 * slope * noise.covariance + slope**2 * noise.baseline_variance
    t = (gain + margin) / sqrt(max(variance, 1e-300))
    two_sided = noise.looks.p_value(t, noise.freedom)
    # Every margin must be met, so only the choice among arms needs a correction.
    is_corrected = inputs.rules.correction != "none"
    met = min(two_sided * len(inputs.treatments) ** is_corrected, 1) if t > 0 else 1.0
    if finding != BETTER or met > inputs.alpha:
        is_beyond = moved and t < 0 and two_sided <= inputs.alpha
        finding = WITHIN if met <= inputs.alpha else WORSE if is_beyond else UNCLEAR
    return _Finding(*keys, finding, margin, met)


def _listed(items: Sequence[object]) -> str:
    more = len(items) - _NAMES_SHOWN
    return ", ".join(map(str, items[:_NAMES_SHOWN])) + f" and {more} more" * (more > 0)


def _decision(inputs: Inputs, own: Sequence[_Finding]) -> tuple[str | None, str]:
    if blocked := [each.row.metric for each in own if each.row.status == "blocked"]:
        return None, f"A failed check withholds {_listed(blocked)}, so there is no decision."
    if harmed := [each for each in own if each.finding == WORSE]:
        told = [f"{e} (a {e.role} metric, where {e.good} is good)" for e in harmed]
        return "stop", f"It does harm: {_listed(told)}."
    goals = [each for each in own if each.role == "primary" and each.margin is None]
    wins = [each for each in goals if each.finding == BETTER]
    bounded = [each for each in own if each.margin is not None]
    obstacles = []
    if missing := [each.row.metric for each in own if each.finding is None]:
        obstacles.append(f"there are too few units to read {_listed(missing)}")
    elif not wins and (goals or not bounded):
        obstacles.append("no primary metric has clearly improved")
    if doubtful := [each.row.metric for each in bounded if each.finding == UNCLEAR]:
        obstacles.append(f"{_listed(doubtful)} could be worse by more than its margin")
    if obstacles:
        goes_on = inputs.running and not inputs.is_rolled_out
        decision, opening = ("keep running", "So far") if goes_on else ("stop", "It is over:")
        return decision, f"{opening} {', and '.join(obstacles)}."
    gains = [f"{each} (where {each.good} is good)" for each in wins]
    gains += [f"{each.row.metric} is within its margin" for each in bounded]
    return (
        "ship",
        f"It meets its goals: {_listed(gains)}, and no primary or guardrail metric shows harm.",
    )
