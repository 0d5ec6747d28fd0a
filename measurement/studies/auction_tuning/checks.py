"""Measures whether the replay is faithful, and whether the click model and the weights hold."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np

from measurement.stats import replay as kernel
from measurement.stats.clicks import ClickModel, width
from measurement.stats.importance import Value
from measurement.studies.auction_tuning.spec import METRICS
from measurement.studies.auction_tuning.values import Values
from measurement.studies.auction_tuning.weights import WEIGHTS, beyond, diagnostic, mean_weight
from measurement.studies.common.auction_log import Shown
from measurement.studies.common.findings import Diagnostic

CLICK_MODEL = "click_model"
_NOT_RANDOM = "Set `randomised` only where λ was drawn with no regard to the auction."
# Clicks in one position or fifth of the ads, and a setting's value, may be off by these shares.
_HARMLESS_CLICKS, _HARMLESS_VALUE = 0.05, 0.02


def click_calibration(shown: Shown, models: Sequence[ClickModel]) -> Diagnostic:
    """Each half's model is tried on the other half's ordinary traffic."""
    halves = [each.ordinary for each in shown.halves]
    pairs = list(zip(models, reversed(halves), strict=True))
    expected = np.concatenate([model.chances(half.terms) for model, half in pairs])
    clicked = np.concatenate([half.clicked for _, half in pairs])
    flags = np.vstack([half.terms[:, width(1) :] for _, half in pairs])
    groups = {f"position {n + 2}": own > 0 for n, own in enumerate(flags.T)}
    groups["position 1"] = ~flags.any(1)
    fifths = (
        np.searchsorted(np.quantile(expected, [0.2, 0.4, 0.6, 0.8]), expected)
        if len(expected)
        else 0
    )
    groups |= {f"fifth {n + 1} of the ads by chance": np.equal(fifths, n) for n in range(5)}
    tests = [(1.0, "")]
    for name, own in groups.items():
        pulls, first = [], 0
        for model, half in pairs:
            mine = slice(first, first := first + len(half.clicked))
            pulls += list((expected * own)[mine] @ half.terms @ model.slope_noise)
        due, seen = (expected * own).sum(), (clicked * own).sum()
        gap = Value(seen - due, np.array([*pulls, np.sqrt(due)]))
        text = f"In {name} the click model expects {due:,.0f} clicks, and there were {seen:,.0f}."
        tests.append((beyond(gap, _HARMLESS_CLICKS * due, np.inf), text))
    return diagnostic(
        check="clicks_calibrated",
        observed=min(min(tests)[0] * len(groups), 1),
        assumption=CLICK_MODEL,
        detail=f"{min(tests)[1]} Check `click_probability` and `position_probability`.",
    )


def against_random_lambdas(values: Values, names: dict[int, str]) -> Iterator[Diagnostic]:
    """`names` has the settings that were explored."""
    means = (values.per_random_auction(n, kernel.WEIGHT, kernel.UNEXPLORED) for n in names)
    tests = (mean_weight(each, values.freedom, _NOT_RANDOM, len(names)) for each in means)
    yield min(tests, key=lambda each: each.observed)

    def worst(gap_of: Callable[[int, int], Value]) -> tuple[float, str]:
        gaps = []
        for (setting, name), (place, metric) in product(names.items(), enumerate(METRICS)):
            gap = gap_of(setting, place)
            size = abs(values.replayed(setting, place).estimate) or 1
            p_value = beyond(gap, _HARMLESS_VALUE * size, values.freedom)
            gaps.append((p_value, f"At {name}, {metric} is {gap.estimate / size:+.1%}"))
        return min(min(gaps)[0] * len(gaps), 1), min(gaps)[1]

    p_value, gap = worst(values.tilt)
    detail = f"{gap} in the click model once the auctions are weighted. {_NOT_RANDOM}"
    yield diagnostic(check="lambdas_random", observed=p_value, assumption=WEIGHTS, detail=detail)
    p_value, gap = worst(values.misfit)
    detail = f"{gap} from what the click model expects, in the auctions that had its slate."
    yield diagnostic(check="replay_agrees", observed=p_value, assumption=CLICK_MODEL, detail=detail)
