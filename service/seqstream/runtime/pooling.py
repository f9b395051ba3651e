"""The windows of several partitions or slices, taken together."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from seqstream.insight.counting import count
from seqstream.insight.keyed import KeyedWindows
from seqstream.mining.arrays import Array
from seqstream.mining.parameters import Parameters
from seqstream.mining.report import Report
from seqstream.mining.sequences import Sequences
from seqstream.mining.summary import Summary
from seqstream.mining.tally import Counts

# The unfinished blocks in one merge hold at most this many items, each window counting as 4 more.
_MOST_ITEMS, _PER_WINDOW = 2**23, 4
_FEWEST_TO_FINISH = 1024

_finished: WeakKeyDictionary[Counts, Counts] = WeakKeyDictionary()


def within_memory(parts: Sequence[Counts], parameters: Parameters) -> list[Counts]:
    """The same streams, with the largest blocks finished early until the rest fit one merge."""
    sizes = [int(p.pending.sizes().sum()) + _PER_WINDOW * len(p.pending) for p in parts]
    fitting, excess = list(parts), sum(sizes) - _MOST_ITEMS
    for at in sorted(range(len(parts)), key=lambda at: -sizes[at]):
        if excess > 0 and len(parts[at].pending) >= _FEWEST_TO_FINISH:
            fitting[at], excess = _finish(parts[at], parameters), excess - sizes[at]
    return fitting


def _finish(counts: Counts, parameters: Parameters) -> Counts:
    if counts not in _finished:
        _finished[counts], _ = counts.finished(parameters)
    return _finished[counts]


def upper_bounds(patterns: Sequences, report: Report, parts: Sequence[Counts]) -> Array:
    """For many patterns at once. `report` is that of `parts`, and settles the frequent ones."""
    listed, floor = report.patterns, report.stats.floor
    _, upper = Summary(listed.sequences, listed.lower, listed.upper, floor).bounds(patterns)
    if len(rows := np.flatnonzero(upper <= floor)):
        rare = patterns.take(rows)
        blocks = (part.pending for part in parts if len(part.pending))
        pending = count(rare, (KeyedWindows(b, np.zeros(len(b), np.int64)) for b in blocks))
        stored = sum(part.table.bounds(rare)[1] for part in parts)
        upper[rows] = np.minimum(floor, stored + pending["hits"])
    return upper
