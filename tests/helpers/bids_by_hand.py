"""A simulator's draw as the stream and the design that the marts would give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from measurement.clock import DAY, SECOND
from measurement.studies.incrementality.design import Attribute, Design, Outcome
from measurement.studies.incrementality.model import Model
from measurement.studies.incrementality.moments import summarise
from measurement.studies.incrementality.simulator import DAYS
from measurement.studies.incrementality.wins import STEP, learn_wins


def stream(drawn):
    bids = drawn.bids.assign(slot=-1, value=drawn.bids.cost, level_0=drawn.bids.format.cat.codes)
    bids = bids.assign(fold=bids.unit % 2, bid_step=(np.log(bids.bid) - 1) // STEP)
    events = drawn.conversions[drawn.conversions.unit.isin(bids.unit)].assign(slot=0)
    whole = dict.fromkeys(["won", "submitted", "level_0", "fold", "bid_step"], int)
    rows = pd.concat([bids.drop(columns="format").astype(whole), events]).fillna(0).astype(whole)
    rows = rows.sort_values("unit", kind="stable")
    rows = rows.assign(time_us=rows.time * SECOND, id=np.arange(len(rows)))
    table = pa.Table.from_pandas(rows, preserve_index=False)
    return table.append_column("unit_id", pa.array("c" + rows.unit.astype(str), pa.string()))


def design_of(world, rows, **changes):
    design = Design(
        stop=DAYS * DAY,
        day_starts=[day * DAY for day in range(DAYS)],
        outcomes=[Outcome("web_orders", 0, False), Outcome("web_revenue", 0, True)],
        kernel_hours=[3, 18],
        by_unit=world.by_unit,
        repeat=None if world.by_unit else DAY,
        logged=[Attribute("format", ["banner", "video"], [1])],
    )
    if not world.logs_win_probability:
        sent = rows.to_pandas().query("submitted == 1")
        cells = sent.groupby(["fold", "bid_step", "level_0"]).won.agg(["size", "sum"])
        design = replace(design, win_models=learn_wins(design, cells.reset_index().to_numpy(float)))
    return replace(design, **changes)


def fitted(world, drawn, **changes):
    rows = stream(drawn)
    design = design_of(world, rows, **changes)
    return Model(design, summarise(design, rows), 0)
