"""Windows: each transaction with the ones before it in its key's stream."""

from dataclasses import replace

import numpy as np

from seqstream.jit import kernel
from seqstream.mining.arrays import Array, at, joined_starts, lasting_room, translate
from seqstream.mining.sequences import NO_SEQUENCES, Sequences, without_repeats
from seqstream.mining.shelf import Shelf
from seqstream.mining.texts import Texts
from seqstream.mining.transactions import Transactions
from seqstream.mining.vocabulary import Vocabulary
from seqstream.state import State, count, field, require

_COUNTERS = np.dtype([(name, np.int64) for name in ("open", "evicted", "started", "oldest")])
_UNKEYED = 0  # the stream of transactions with no key; key `i` has stream `i + 1`
_CLOSED = -1
_SLACK_BYTES = 2**19


class OpenKeys:
    """Forms windows. Past `max_keys`, the key idle longest is forgotten and starts afresh.

    Between batches, each open stream's *tail*, the transactions that its next window needs, waits
    on a shelf, idle longest first. Once shelf and keys have grown by a quarter, they are rebuilt
    from what is still open.
    """

    # A *place* is a record of the shelf or, counting on from there, a row of the batch at hand.
    _stream_at: Array  # for each place
    _latest: Array  # for each stream, its last place
    _keys: Vocabulary
    _rebuild_at: int

    def __init__(self, window: int, max_keys: int) -> None:
        self._window, self._max_keys = int(window), int(max_keys)
        self._counters = np.zeros(1, _COUNTERS)
        self._shelf = Shelf()
        self._number_streams(Texts.of([]), None)

    @property
    def open(self) -> int:
        return int(self._counters["open"][0])

    @property
    def evicted(self) -> int:
        return int(self._counters["evicted"][0])

    @property
    def started(self) -> int:
        """How many streams have begun."""
        return int(self._counters["started"][0])

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return self._shelf.size + self._keys.size + 4 * (len(self._shelf) + len(self._keys))

    def push(self, batch: Transactions) -> Sequences:
        """The window that each transaction ends."""
        windows = self._form(batch)
        if self._window > 1:
            self._shelve(windows, len(batch))
        return windows

    def state(self) -> State:
        places, keys, unkeyed = self._open_streams()
        return {
            "window": self._window,
            "tails": self._shelf.read(places, Vocabulary()).state(),
            "keys": keys.state(),
            "unkeyed": unkeyed,
            "evicted": self.evicted,
            "started": self.started,
        }

    def restore(self, state: State) -> None:
        require(count(state, "window") == self._window, "it has another window")
        tails = Sequences.from_state(field(state, "tails", dict))
        keys = Texts.from_state(field(state, "keys", dict))
        unkeyed = None if state.get("unkeyed") is None else count(state, "unkeyed")
        require(unkeyed is None or unkeyed < len(tails), "the stream with no key is missing")
        require(len(keys) + (unkeyed is not None) == len(tails), "keys and streams differ")
        require(len(Vocabulary.of(keys)) == len(keys), "keys are repeated")
        require(np.all(np.diff(tails.lasts) > 0), "streams are out of order")
        self._counters[0] = (0, count(state, "evicted"), count(state, "started"), 0)
        self._shelf = Shelf()
        self._shelf.append(tails)
        self._number_streams(keys, unkeyed)

    def _form(self, batch: Transactions) -> Sequences:
        """The itemsets are the tails of the keys that return, and then the batch's rows."""
        vocabulary = Vocabulary()
        numbers = vocabulary.intern(batch.names)
        items = batch.items if len(vocabulary) == len(numbers) else translate(batch.items, numbers)
        starts, items = without_repeats(batch.starts, items, len(vocabulary))
        before, shelved = self._places_before(batch), len(self._shelf)
        returning = np.flatnonzero((before != _CLOSED) & (before < shelved))
        tails = self._shelf.read(before[returning], vocabulary) if len(returning) else NO_SEQUENCES
        first = len(tails.previous)
        if shelved:
            before += np.int32(first - shelved) * (before != _CLOSED)  # from places to itemsets
        if first:
            starts = joined_starts([tails.starts, starts])
            items = np.concatenate([tails.items, items])
            before[returning] = tails.lasts
            before = np.concatenate([tails.previous, before])
        lasts = np.flatnonzero(~batch.ends).astype(np.int32) + np.int32(first)
        return Sequences(vocabulary.names(), starts, items, before, lasts, self._window)

    def _places_before(self, batch: Transactions) -> Array:
        """For each row, the place before it in its stream."""
        if self._window == 1:
            return np.full(len(batch), _CLOSED, np.int32)
        known, first = len(self._keys) + 1, len(self._shelf)
        streams = np.append(self._keys.intern(batch.key_names) + 1, np.int32(_UNKEYED))
        self._latest = lasting_room(self._latest, known, len(self._keys) + 1)
        self._latest[known : len(self._keys) + 1] = _CLOSED
        self._stream_at = lasting_room(self._stream_at, first, first + len(batch))
        self._stream_at[first : first + len(batch)] = translate(batch.keys, streams)
        links = self._stream_at, self._latest
        return _link(*links, first, batch.ends, self._max_keys, self._counters)

    def _shelve(self, windows: Sequences, rows: int) -> None:
        first = len(self._shelf)
        lasts = _close_up(self._stream_at, self._latest, first, rows)
        lasts += len(windows.previous) - rows
        self._shelf.append(replace(windows, lasts=lasts, width=self._window - 1))
        self._counters["oldest"] = min(self._counters["oldest"][0], first)
        if not first and len(self._keys) <= self.open:
            self._plan_rebuild()  # nothing is stale yet
        if self.size > self._rebuild_at:
            places, keys, unkeyed = self._open_streams()
            self._shelf.keep(places)
            self._number_streams(keys, unkeyed)

    def _open_streams(self) -> tuple[Array, Texts, int | None]:
        """Their places, idle longest first; their keys; and which one has no key."""
        latest = self._latest[: len(self._keys) + 1]
        places = np.sort(latest[latest != _CLOSED])
        streams = self._stream_at[places]
        unkeyed = next(iter(np.flatnonzero(streams == _UNKEYED).tolist()), None)
        return places, self._keys.names().take(streams[streams != _UNKEYED] - 1), unkeyed

    def _number_streams(self, keys: Texts, unkeyed: int | None) -> None:
        """Start from a shelf with one record for each stream."""
        self._keys = Vocabulary.of(keys, lasting=True)
        self._stream_at = np.arange(1, len(keys) + 1, dtype=np.int32)
        if unkeyed is not None:
            self._stream_at = np.insert(self._stream_at, unkeyed, _UNKEYED)
        self._latest = np.full(len(keys) + 1, _CLOSED, np.int32)
        self._latest[self._stream_at] = np.arange(len(self._shelf))
        self._counters["open"], self._counters["oldest"] = len(self._shelf), 0
        self._plan_rebuild()

    def _plan_rebuild(self) -> None:
        self._rebuild_at = self.size * 5 // 4 + _SLACK_BYTES


def windows_of(transactions: Transactions, window: int) -> Sequences:
    """All windows of a whole stream. No key is ever forgotten."""
    return OpenKeys(window, max_keys=len(transactions) + 1)._form(transactions)


@kernel
def _link(
    stream_at: Array, latest: Array, first: int, ends: Array, max_keys: int, counters: Array
) -> Array:
    counts, before = counters[0], np.empty(len(ends), np.int32)
    for row in range(len(ends)):
        stream = at(stream_at[first + row])
        if ends[row]:
            counts.open -= latest[stream] != _CLOSED
            before[row] = latest[stream] = _CLOSED
            continue
        counts.open += latest[stream] == _CLOSED
        counts.started += latest[stream] == _CLOSED
        before[row], latest[stream] = latest[stream], first + row
        # Places are in arrival order, so the first one that is still its key's latest is idlest.
        while counts.open > max_keys:
            if latest[stream_at[counts.oldest]] == counts.oldest:
                latest[stream_at[counts.oldest]] = _CLOSED
                counts.open -= 1
                counts.evicted += 1
            counts.oldest += 1
    return before


@kernel
def _close_up(stream_at: Array, latest: Array, first: int, rows: int) -> Array:
    """Give the rows that are their stream's latest the places from `first` on, and list them."""
    kept, count = np.empty(rows, np.int32), 0
    for row in range(rows):
        stream = stream_at[at(first + row)]
        if latest[at(stream)] == first + row:
            kept[count], latest[at(stream)], stream_at[first + count] = row, first + count, stream
            count += 1
    return kept[:count]
