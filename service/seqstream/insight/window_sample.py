"""A uniform sample of windows, on which the service scores its reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from seqstream.insight.keyed import KeyedWindows
from seqstream.insight.scores import Scores, score_patterns
from seqstream.mining.arrays import Array, starts_of
from seqstream.mining.patterns import Patterns
from seqstream.mining.sequences import NO_SEQUENCES, Sequences
from seqstream.mining.transactions import Transactions
from seqstream.mining.windows import windows_of
from seqstream.sampling.reservoir import Reservoir, Sample, merge
from seqstream.sampling.streams import Stream
from seqstream.state import State, array, field, require

DEFAULT_SIZE = 10_000
_MOST_PIECES = 64
_NO_KEY = np.zeros(1, np.uint64)


@dataclass(frozen=True, eq=False)
class WindowSample:
    """The windows that a sampler held at one moment, in arrival order."""

    drawn: Sample[int]  # their arrival numbers
    windows: Sequences
    keys: Array  # hashes

    def __len__(self) -> int:
        return len(self.windows)


class WindowSampler:
    """Keeps `size` windows, and a hash of each one's key. `stream` is as for `Reservoir`.

    The reservoir draws arrival numbers. The windows stay in arrays beside it, where those that it
    has dropped are cleared out now and then.
    """

    def __init__(self, size: int = DEFAULT_SIZE, seed: int = 0, stream: Stream = ()) -> None:
        self._reservoir: Reservoir[int] = Reservoir(size, seed, stream)
        self._hold(np.empty(0, np.int64), NO_SEQUENCES, _NO_KEY[:0])

    def add(self, windows: Sequences, batch: Transactions) -> None:
        """`windows` is what `OpenKeys.push(batch)` returned."""
        first = self._reservoir.seen

        def keep(rows: Array) -> list[int]:
            keys = np.append(batch.key_names.hashes, _NO_KEY)[batch.keys[~batch.ends][rows]]
            self._pieces.append((first + rows, windows.take(rows), keys))
            self._held += len(rows)
            arrivals: list[int] = (first + rows).tolist()
            return arrivals

        self._reservoir.offer(len(windows), keep)
        if self._held > 2 * self._reservoir.size or len(self._pieces) > _MOST_PIECES:
            self._clear_out()

    def compact(self) -> None:
        """Let go of all but the sampled windows, for when no more are expected."""
        self._clear_out()

    def sample(self) -> WindowSample:
        drawn = self._reservoir.sample()
        return WindowSample(drawn, *self._windows_of(np.array(drawn.records, np.int64)))

    def state(self) -> State:
        reservoir = self._clear_out()
        return {"reservoir": reservoir, **_held_state(*self._pieces[0][1:])}

    def restore(self, state: State) -> None:
        """The size may differ from the stored one."""
        stored = field(state, "reservoir", dict)
        arrivals = array(stored, "arrivals", np.int64)
        require(field(stored, "records", list) == arrivals.tolist(), "windows are misnumbered")
        require(np.all(np.diff(arrivals) > 0), "sampled windows are out of order")
        held = _held_from(state, len(arrivals))
        self._reservoir.restore(stored)
        self._hold(arrivals, *held)

    def _hold(self, arrivals: Array, windows: Sequences, keys: Array) -> None:
        self._pieces, self._held = [(arrivals, windows, keys)], len(arrivals)

    def _clear_out(self) -> State:
        # A reservoir that is growing to a new size holds more than its sample shows.
        reservoir = self._reservoir.state()
        self._hold(reservoir["arrivals"], *self._windows_of(reservoir["arrivals"]))
        return reservoir

    def _windows_of(self, wanted: Array) -> tuple[Sequences, Array]:
        arrivals, windows, keys = zip(*self._pieces, strict=True)
        rows = np.searchsorted(np.concatenate(arrivals), wanted)
        return Sequences.concat(windows).take(rows), np.concatenate(keys)[rows]


def score_sample(patterns: Patterns, samples: Sequence[WindowSample]) -> Scores:
    """Score on one uniform sample of disjoint streams, such as the partitions of a topic."""
    merged = merged_windows(samples, max([DEFAULT_SIZE, *map(len, samples)]))
    return score_patterns(patterns, lambda: [merged])


def merged_windows(samples: Sequence[WindowSample], size: int) -> KeyedWindows:
    """At most `size`, and no more than the smallest sample that left windows out."""
    numbered, firsts = [], starts_of(np.array(list(map(len, samples)), np.int64)).tolist()
    for sample, span in zip(samples, pairwise(firsts), strict=True):
        numbered.append(replace(sample.drawn, records=tuple(range(*span))))
    drawn = np.array(merge(numbered, size).records, np.int64)
    parts, part_keys = [], [_NO_KEY[:0]]
    for sample, (first, stop) in zip(samples, pairwise(firsts), strict=True):
        rows = drawn[(first <= drawn) & (drawn < stop)] - first
        parts.append(sample.windows.take(rows))
        part_keys.append(sample.keys[rows])
    keys = np.concatenate(part_keys)
    order = np.argsort(keys, kind="stable")
    return KeyedWindows(Sequences.concat(parts).select(order), keys[order])


def thinned(samples: Sequence[WindowSample]) -> list[WindowSample]:
    """Each cut to the rate of the sparsest, so that they merge to more than the smallest holds.

    Every window below that priority is held, whichever stream it is from.
    """
    partial = [each.drawn for each in samples if not each.drawn.whole]
    cutoff = min((drawn.priorities.max() for drawn in partial), default=np.inf)
    result = []
    for sample in samples:
        rows = np.flatnonzero(sample.drawn.priorities <= cutoff)
        priorities, streams = sample.drawn.priorities[rows], sample.drawn.streams
        drawn = Sample(tuple(rows.tolist()), priorities, len(rows), 0, streams)
        result.append(WindowSample(drawn, sample.windows.select(rows), sample.keys[rows]))
    return result


def warm_up_scoring() -> None:
    """Load or compile every kernel that sampling and scoring use."""
    batch, sampler = (
        Transactions.of([["a"], ["b"], ["c"], ["b"], ["d"], ["e"]] * 200),
        WindowSampler(),
    )
    windows = windows_of(batch, 3)
    for _ in range(2):
        sampler.add(windows, batch)
    support = np.full(1, 200)
    score_sample(
        Patterns(Sequences.of([[["a"], ["b"], ["c"]]]), support, support), [sampler.sample()]
    )


def _held_state(windows: Sequences, keys: Array) -> State:
    return {"windows": windows.state(), "keys": keys}


def _held_from(state: State, length: int) -> tuple[Sequences, Array]:
    windows = Sequences.from_state(field(state, "windows", dict))
    require(len(windows) == length, "sampled windows are missing")
    return windows, array(state, "keys", np.uint64, length)
