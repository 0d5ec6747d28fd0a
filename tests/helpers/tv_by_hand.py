"""The TV marts worked out in numpy, straight from a simulator's draw."""

import numpy as np
import pandas as pd

from measurement.studies.tv.households import Households
from measurement.studies.tv.simulator import CAMPAIGN_DAYS, HISTORY_DAYS, NETWORKS

HOUR, WEEK = 3600, 168


def households(drawn):
    size, first, stop = len(drawn.income), -HISTORY_DAYS * 24, CAMPAIGN_DAYS * 24 + 6
    who, network, started, ended = drawn.viewing.to_numpy().T
    # Each household's network gets a stretch of one long line, so that overlaps are neighbours.
    offset = (who * len(NETWORKS) + network) * 10**8
    order = np.argsort(offset + started)
    who, network, started, ended, offset = (
        x[order] for x in (who, network, started, ended, offset)
    )
    covered = np.r_[-(10**9), np.maximum.accumulate(offset + ended)[:-1]] - offset
    started, ended = np.maximum(started, covered), np.minimum(ended, stop * HOUR)
    pieces = []
    for step in range(5):
        hour = started // HOUR + step
        seconds = np.minimum(ended, (hour + 1) * HOUR) - np.maximum(started, hour * HOUR)
        pieces.append([each[seconds > 0] for each in (who, network, hour, seconds)])
    who, network, hour, seconds = map(np.concatenate, zip(*pieces, strict=True))
    hours, before = seconds / HOUR, hour < 0

    def total(values):
        return np.bincount(who, values, size)

    spots = drawn.spots.assign(hour=drawn.spots.aired // HOUR)
    spot_slots = (spots.network * WEEK + spots.hour % WEEK).to_numpy()
    slots = network * WEEK + hour % WEEK
    occurrences = np.bincount(np.arange(first, stop) % WEEK)
    per_hour = np.bincount(spot_slots, minlength=len(NETWORKS) * WEEK)[slots]
    expected = hours * per_hour / occurrences[hour % WEEK]
    miss = np.ones(size)
    past = [each[before & (per_hour > 0)] for each in (slots, who, hours)]
    for slot in spot_slots:
        own = past[0] == slot
        miss *= 1 - np.bincount(past[1][own], past[2][own], size) / (HISTORY_DAYS // 7)
    eligible = total(np.isin(network * 10**5 + hour, spots.network * 10**5 + spots.hour)) > 0
    viewing = pd.DataFrame(
        {
            "propensity": 1 - miss,
            "before_hours": total(hours * before),
            "during_hours": total(hours * ~before),
            "network_hours": total(hours * np.isin(network, spots.network)),
            "expected_spots": total(expected),
            "impressions": drawn.impressions,
        }
    )
    buyer, bought, value = (drawn.purchases[name].to_numpy() for name in drawn.purchases)
    phase = np.searchsorted([-(HISTORY_DAYS // 4) * 24 * HOUR, 0], bought, side="right")
    revenue = np.bincount(buyer * 3 + phase, value, size * 3).reshape(size, 3)
    audiences = {f"network={n}": total(expected * (network == n)) for n in set(spots.network)}
    daypart = np.searchsorted([2, 6, 10, 16, 20, 23], hour % 24, side="right") % 6
    audiences |= {
        f"daypart={n}": total(expected * (daypart == n)) for n in set(daypart[per_hour > 0])
    }
    return Households(
        viewing[eligible],
        pd.DataFrame({"income": drawn.income.round()[eligible]}),
        {"store_revenue": revenue[eligible]},
        {},
        {name: spots[eligible] for name, spots in audiences.items()},
    )
