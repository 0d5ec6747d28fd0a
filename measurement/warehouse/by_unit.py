"""Folds a function over a stream of rows without splitting any unit, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce
from operator import add
from typing import Protocol, Self

import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from measurement.stats.moments import THREADS

BATCH_ROWS = 2**18


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


def whole_units(batches: Iterable[pa.RecordBatch], size: int = BATCH_ROWS) -> Iterator[pa.Table]:
    """Cuts rows that are sorted by unit_id into tables of about `size`, between units only."""
    held: list[pa.RecordBatch] = []
    count = 0
    for batch in filter(len, batches):
        if count + len(batch) >= size:
            ids = batch["unit_id"]
            if ids.null_count:
                raise ValueError("Rows with no unit_id cannot be grouped by unit.")
            cut = pc.index(ids, ids[-1]).as_py()
            if cut or (held and held[-1]["unit_id"][-1] != ids[-1]):
                yield pa.Table.from_batches([*held, batch[:cut]]).combine_chunks()
                held, count, batch = [], 0, batch[cut:]
        held.append(batch)
        count += len(batch)
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def any_rows(batches: Iterable[pa.RecordBatch], size: int = BATCH_ROWS) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        held.append(batch)
        if sum(map(len, held)) >= size:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def merge[Statistic: Mergeable](statistics: Iterable[Statistic]) -> Statistic | None:
    stream = iter(statistics)
    first = next(stream, None)
    return None if first is None else reduce(add, stream, first)


def in_parallel[Result](
    work: Callable[[pa.Table], Result], tables: Iterable[pa.Table]
) -> Iterator[Result]:
    """In order, with only a few tables in hand at a time."""
    waiting: deque[Future[Result]] = deque()
    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        for table in tables:
            waiting.append(pool.submit(work, table))
            if len(waiting) > THREADS:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)


def fold[Statistic: Mergeable](
    batches: Iterable[pa.RecordBatch], summarise: Callable[[pa.Table], Statistic]
) -> Statistic | None:
    return merge(in_parallel(summarise, whole_units(batches)))
