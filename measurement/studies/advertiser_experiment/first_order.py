"""What the treatment would do to each advertiser if none of them changed a bid."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from measurement.checks.suites import judge_directly
from measurement.errors import InputError
from measurement.stats.auction import Page, clear
from measurement.stats.clicks import WORTH_TERMS, ClickModel, shown_terms
from measurement.stats.moments import Floats
from measurement.studies.advertiser_experiment.spec import Change
from measurement.studies.common.auction_log import FEWEST_CLICKS, Impressions, Log, faithfulness
from measurement.studies.common.auctions import Auctions

# A change in return that rests on so many clicks counts for half.
_CLICKS_TO_TRUST = 20


@dataclass(frozen=True)
class _Totals:
    by_advertiser: pd.DataFrame

    def __add__(self, other: _Totals) -> _Totals:
        return _Totals(self.by_advertiser.add(other.by_advertiser, fill_value=0))


def _replay(page: Page, model: ClickModel, change: Change, rows: pa.Table) -> _Totals:
    log, columns = Auctions(rows, page), dict[str, Floats]()
    wanted = np.array([change.lambda_user, change.lambda_advertiser], float)
    changed = np.where(np.isnan(wanted), log.lambdas, wanted)
    ads, own_terms = log.ads[log.tie_order], log.own[log.tie_order]
    worth = own_terms[:, :WORTH_TERMS] @ model.worths[1]
    for prefix, lambdas, paid in (("", log.lambdas, 1), ("new_", changed, 1 - change.discount)):
        (positions, prices), clicks = clear(ads, log.starts, lambdas, page), np.zeros(len(worth))
        terms = shown_terms(ads, own_terms, log.starts, positions, page.slots)
        clicks[positions > 0] = model.chances(terms)
        own = {"clicks": clicks, "spend": clicks * prices * paid, "value": clicks * worth}
        columns |= {prefix + name: cells for name, cells in own.items()}
    advertisers = log.texts("advertiser_id").to_numpy()[log.tie_order]
    return _Totals(pd.DataFrame(columns).groupby(advertisers).sum())


def first_order(log: Log, change: Change, days: int) -> pd.DataFrame:
    """By advertiser: the revenue lost in a day, and how strongly its return on spend changes."""
    shown = log.shown()
    if not shown or min(half.clicked.sum() for half in shown.halves) < FEWEST_CLICKS:
        raise InputError("The auctions have too few clicks to replay. Check --as-of.")
    for verdict in judge_directly(faithfulness(shown)):
        if not verdict.passed:
            raise InputError(f"treatment: {verdict.diagnostic.detail}")
    model = Impressions(np.vstack(shown.samples)).model()
    found = log.warehouse.map_units(log.select, partial(_replay, log.page, model, change))
    assert found is not None
    own = found.by_advertiser
    returns = [
        own[f"{p}value"].clip(lower=1e-9) / own[f"{p}spend"].clip(lower=1e-9) for p in ("", "new_")
    ]
    clicks = own[["clicks", "new_clicks"]].min(axis=1)
    strength = np.abs(np.log(returns[1] / returns[0])) * clicks / (clicks + _CLICKS_TO_TRUST)
    daily = (own["spend"] - own["new_spend"]) / days
    return pd.DataFrame({"daily_loss": daily, "strength": strength}).round(9)
