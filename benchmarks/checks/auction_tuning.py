"""40,000 auctions and a grid of nine settings. The headline is the revenue at user=2.2,
advertiser=4. It is `replay` unless the click model fails, so a fault in the weights leaves it be.
"""

from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from checks.table import Fault, outcome
from helpers.auctions_by_hand import START, tune
from measurement import off_policy
from measurement.studies.auction_tuning import simulator
from measurement.studies.auction_tuning.simulator import CENTRE, Candidates

SHARE, AUCTIONS, WIDTH = 0.4, 40_000, 6
GRID = {"lambda_user": [0.4, 1, 2.2], "lambda_advertiser": [1.5, 4, 9]}


def counted(price, lost):
    """The chance that a click stands."""
    return 1 - lost * (price > 1)


@cache
def truth(lost):
    ads = Candidates.draw(1_000_000, WIDTH, np.random.default_rng(1))
    position, price = ads.sell(np.array([2.2, 4]))
    return (ads.click_chances(position) * price * counted(price.round(2), lost)).sum(1).mean()


def log(rng, steer=None):
    """`steer` changes the λ's, and which are random, before the auctions are run."""
    ads, lambdas = Candidates.draw(AUCTIONS, WIDTH, rng), simulator.random_lambdas(AUCTIONS, rng)
    with (
        patch.object(Candidates, "draw", return_value=ads),
        patch.object(
            simulator, "random_lambdas", return_value=steer(ads, *lambdas) if steer else lambdas
        ),
    ):
        return simulator.log(AUCTIONS, START, rng)


def end(rows, lost=0):
    keys = {"metric": "revenue", "treatment": "user=2.2, advertiser=4"}
    return outcome(tune(rows, **GRID), truth(lost), **keys)


def steered(steer, seed):
    return end(log(np.random.default_rng(seed), steer))


def false_positions(seed):
    rows = log(rng := np.random.default_rng(seed))
    own = rows[rows.position_probability.notna()]
    luck = own.assign(luck=rng.random(len(own))).groupby("auction_id").luck
    rows.loc[own.index, "position"] = luck.rank()
    return end(rows)


def filtered_clicks(seed, lost=1 / 3):
    rows = log(rng := np.random.default_rng(seed))
    stands = rng.random(len(rows)) < counted(rows.price, lost)
    for name in ("clicked", "user_outcome", "advertiser_outcome"):
        rows[name] &= stands
    return end(rows, lost)


def _is_dear(ads):
    worth = (ads.bid * ads.predicted).max(1)
    return worth > np.median(worth)


def _only(is_random, lambdas):
    return np.where(is_random[:, None], lambdas, CENTRE), is_random


def by_worth(ads, lambdas, is_random):
    return _only(is_random, lambdas * np.where(_is_dear(ads), 0.5, 1)[:, None])


def cheap_only(ads, lambdas, is_random):
    return _only(is_random & ~_is_dear(ads), lambdas)


def seldom(_, lambdas, is_random):
    return _only(is_random & (np.arange(AUCTIONS) % 301 == 0), lambdas)


def far_below(factor, _, lambdas, is_random):
    return lambdas / factor, is_random


def bandit(exploring, seed, rows=20_000):
    """The log says that half of the choices among ten were random. The target is uniform."""
    rng, rates = np.random.default_rng(seed), np.r_[0.3, np.full(9, 0.1)]
    action = rng.integers(0, 10, rows) * (rng.random(rows) < exploring)
    columns = {"reward": rng.random(rows) < rates[action], "logged": 0.05 + 0.5 * (action == 0)}
    frame = pd.DataFrame(columns).assign(target=0.1)
    found = off_policy(
        frame, reward="reward", logged_probability="logged", target_probability="target"
    )
    return outcome(found, rates.mean())


HEALTHY = {"None": partial(steered, None), "None, in `off_policy`": partial(bandit, 0.5)}
FAULTS = [
    Fault("clicks_calibrated", "Shuffled ads log other positions than users saw", false_positions),
    Fault("replay_agrees", "A third of the clicks that cost over 1 are filtered", filtered_clicks),
    Fault(
        "weights_average_one",
        "Random λ's are halved in the dearer half of the auctions",
        partial(steered, by_worth),
    ),
    Fault(
        "weights_average_one",
        "In `off_policy`, 40% explored and the log says 50%",
        partial(bandit, 0.4),
    ),
    Fault("lambdas_random", "Only the cheaper half get random λ's", partial(steered, cheap_only)),
    Fault("effective_sample_size", "0.2% of the auctions get them", partial(steered, seldom)),
    Fault(
        "explored",
        "The logged λ's are a tenth of the grid's",
        partial(steered, partial(far_below, 10)),
    ),
    Fault("explored", "They are a thirtieth", partial(steered, partial(far_below, 30))),
]
