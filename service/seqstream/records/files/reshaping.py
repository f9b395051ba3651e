"""The shaping settings, applied to a file. Its order is known, so it needs no clock."""

import sys
from collections.abc import Iterable, Iterator

import numpy as np

from seqstream.mining.texts import Texts
from seqstream.mining.transactions import Transactions
from seqstream.records.event_settings import ShapingSettings
from seqstream.records.files.batches import Batch
from seqstream.records.ignoring import Ignored
from seqstream.records.streams import Streams


def as_one_stream(batch: Batch) -> Batch:
    coded, kept = batch.transactions, ~batch.transactions.ends
    starts = np.concatenate(([0], coded.starts[1:][kept]))
    keys = np.full(len(starts) - 1, -1, np.int32)
    return Batch(
        Transactions(coded.names, starts, coded.items, Texts.of([]), keys, coded.ends[kept]),
        None if batch.times is None else batch.times[kept],
    )


def reshaped(batches: Iterable[Batch], shaping: ShapingSettings) -> Iterator[Batch]:
    ignored, streams = Ignored(shaping.ignore), Streams(shaping, sys.maxsize)
    if not ignored and not streams.needed:
        yield from batches
        return
    timed, time = False, 0
    for batch in batches:
        timed = batch.times is not None
        for key, items, given in batch.rows():
            time = given or 0
            if items is None:
                streams.end(key, time)
            elif (kept := ignored.remove_from(items) if ignored else items) is not None:
                streams.add(kept, key, time, time)
        yield _taken(streams, timed)
    streams.finish(time)
    yield _taken(streams, timed)


def _taken(streams: Streams, timed: bool) -> Batch:
    rows = streams.take()
    times = np.array(rows.times, np.int64) if timed else None
    return Batch(Transactions.of(rows.items, rows.keys), times)
