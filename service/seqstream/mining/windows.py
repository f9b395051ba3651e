"""Windows: each transaction with the ones before it in its key's stream."""

import numpy as np

from seqstream.jit import kernel
from seqstream.mining.arrays import Array, at, renumber, translate, with_room
from seqstream.mining.sequences import NO_SEQUENCES, Sequences, without_repeats
from seqstream.mining.texts import Texts
from seqstream.mining.transactions import Transactions
from seqstream.mining.vocabulary import Vocabulary
from seqstream.state import State, count, field, require

_COUNTERS = np.dtype([(name, np.int64) for name in ("open", "evicted", "started", "oldest")])
_UNKEYED = 0  # the stream of transactions with no key; key `i` has stream `i + 1`
_CLOSED = -1
_SLACK = 2**16


class OpenKeys:
    """Forms windows. Past `max_keys`, the key idle longest is forgotten and starts afresh.

    Transactions are appended to one log, each linked to its key's previous one. Once the log has
    grown by a third, it is rebuilt from what open keys still need, and so are the names.
    """

    # The log: an itemset, a link and a stream for each of `_length` transactions.
    _starts: Array
    _items: Array
    _previous: Array
    _stream_of: Array
    _length: int
    _latest: Array  # for each stream, its last transaction
    _rebuild_at: int

    def __init__(self, window: int, max_keys: int) -> None:
        self._window, self._max_keys = int(window), int(max_keys)
        self._counters = np.zeros(1, _COUNTERS)
        self._start_from(NO_SEQUENCES, Texts.of([]), None)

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

    def push(self, batch: Transactions) -> Sequences:
        """The window that each transaction ends. They view the log: `take` those to be kept."""
        if self._size() > self._rebuild_at:
            self._start_from(*self._tails())
        first, self._length = self._length, self._length + len(batch)
        self._append_itemsets(batch, first)
        self._previous = with_room(self._previous, first, self._length)
        self._stream_of = with_room(self._stream_of, first, self._length)
        if self._window == 1:
            self._previous[first : self._length] = -1
        else:
            self._stream_of[first : self._length] = self._streams(batch)
            links = (self._previous, self._stream_of, self._latest)
            _link(*links, first, batch.ends, self._max_keys, self._counters)
        return self._ending_at(np.flatnonzero(~batch.ends) + first, self._window)

    def state(self) -> State:
        tails, keys, unkeyed = self._tails()
        return {
            "window": self._window,
            "tails": tails.state(),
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
        self._start_from(tails, keys, unkeyed)

    def _append_itemsets(self, batch: Transactions, first: int) -> None:
        numbers = self._names.intern(batch.names)
        distinct = renumber(numbers, len(self._names))
        items = batch.items if len(distinct) == len(numbers) else translate(batch.items, numbers)
        starts, items = without_repeats(batch.starts, items, len(distinct))
        size = int(self._starts[first])
        self._starts = with_room(self._starts, first + 1, self._length + 1)
        np.add(starts[1:], size, out=self._starts[first + 1 : self._length + 1])
        self._items = with_room(self._items, size, size + len(items))
        self._items[size : size + len(items)] = translate(items, distinct)

    def _streams(self, batch: Transactions) -> Array:
        known = len(self._keys) + 1
        streams = np.append(self._keys.intern(batch.key_names) + 1, np.int32(_UNKEYED))
        self._latest = with_room(self._latest, known, len(self._keys) + 1)
        self._latest[known : len(self._keys) + 1] = _CLOSED
        return translate(batch.keys, streams)

    def _ending_at(self, lasts: Array, width: int) -> Sequences:
        starts = self._starts[: self._length + 1]
        items, previous = self._items[: starts[-1]], self._previous[: self._length]
        names = self._names.names()
        return Sequences(names, starts, items, previous, lasts.astype(np.int32), width)

    def _size(self) -> int:
        """In units of roughly four bytes."""
        names, keys = self._names.names(), self._keys.names()
        text = (len(names.data) + len(keys.data)) // 4
        return 4 * (self._length + len(names) + len(keys)) + int(self._starts[self._length]) + text

    def _tails(self) -> tuple[Sequences, Texts, int | None]:
        """What open streams need, idle longest first; their keys; and which one has no key."""
        latest = self._latest[: len(self._keys) + 1]
        lasts = np.sort(latest[latest != _CLOSED])
        streams = self._stream_of[lasts]
        tails = self._ending_at(lasts, max(1, self._window - 1)).take()
        unkeyed = next(iter(np.flatnonzero(streams == _UNKEYED).tolist()), None)
        return tails, self._keys.names().take(streams[streams != _UNKEYED] - 1), unkeyed

    def _start_from(self, tails: Sequences, keys: Texts, unkeyed: int | None) -> None:
        self._names, self._keys = Vocabulary.of(tails.names), Vocabulary.of(keys)
        self._starts, self._items, self._previous = tails.starts, tails.items, tails.previous
        self._length = len(tails.previous)
        streams = np.arange(1, len(keys) + 1)
        if unkeyed is not None:
            streams = np.insert(streams, unkeyed, _UNKEYED)
        self._stream_of = np.zeros(self._length, np.int32)
        self._stream_of[tails.lasts] = streams
        self._latest = np.full(len(keys) + 1, _CLOSED, np.int32)
        self._latest[streams] = tails.lasts
        self._counters["open"], self._counters["oldest"] = len(tails), 0
        self._rebuild_at = self._size() * 4 // 3 + 4 * _SLACK


def windows_of(transactions: Transactions, window: int) -> Sequences:
    """All windows of a whole stream. No key is ever forgotten."""
    return OpenKeys(window, max_keys=len(transactions) + 1).push(transactions)


@kernel
def _link(
    previous: Array,
    stream_of: Array,
    latest: Array,
    first: int,
    ends: Array,
    max_keys: int,
    counters: Array,
) -> None:
    counts = counters[0]
    for transaction in range(first, first + len(ends)):
        stream = at(stream_of[transaction])
        previous[transaction] = latest[stream]
        if ends[transaction - first]:
            counts.open -= latest[stream] != _CLOSED
            latest[stream] = _CLOSED
            continue
        counts.open += latest[stream] == _CLOSED
        counts.started += latest[stream] == _CLOSED
        latest[stream] = transaction
        # The log is in arrival order, so the first one that is still its key's latest is idlest.
        while counts.open > max_keys:
            if latest[stream_of[counts.oldest]] == counts.oldest:
                latest[stream_of[counts.oldest]] = _CLOSED
                counts.open -= 1
                counts.evicted += 1
            counts.oldest += 1
