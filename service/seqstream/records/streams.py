"""Each key's stream of transactions: where it starts and ends, and which repeats are dropped."""

from collections import OrderedDict
from collections.abc import Collection
from typing import Any

import msgspec

from seqstream import state as stored
from seqstream.errors import StateError
from seqstream.records.event_settings import ShapingSettings
from seqstream.records.events import NO_TIME, Key
from seqstream.state import State


class Rows:
    """Transactions on their way out. None in place of items ends a key's stream."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self.keys: list[Key] = []
        self.times: list[int] = []

    def add(self, items: Collection[str] | None, key: Key, time: int) -> None:
        self.items.append(items)
        self.keys.append(key)
        self.times.append(time)


# Of one key: its latest time, `Streams._elapsed` when it was last seen, and its latest items.
Stream = tuple[int, int, tuple[str, ...] | None]


class Streams:
    """Applies the idle gap, collapses repeats, and adds the start and end items.

    A pause is measured between a key's own events. The clock serves only to end the streams of
    keys that never come back, `grace` later than their gap ran out.
    """

    def __init__(self, shaping: ShapingSettings, max_keys: int, grace: int = 0) -> None:
        self._gap, self._collapse = shaping.idle_gap, shaping.collapse_repeats
        self._start_item, self._end_item = shaping.start_item, shaping.end_item
        self._max_keys, self._grace = max_keys, grace
        self.needed = bool(
            self._gap is not None or self._collapse or self._start_item or self._end_item
        )
        self._open: OrderedDict[Key, Stream] = OrderedDict()  # the longest idle first
        self._now = NO_TIME
        self._elapsed = 0  # how far the clock has gone forward; unlike it, this never goes back
        self._rows = Rows()
        self.evicted = 0

    def add(self, items: list[str], key: Key, time: int, stamp: int) -> None:
        """`time` is the transaction's own, `stamp` the one that it leaves with."""
        if not self.needed:
            self._rows.add(items, key, stamp)
            return
        stream = self._open.pop(key, None)
        if stream and self._gap is not None and stream[0] != NO_TIME:
            if time - stream[0] > self._gap:
                self._close(key, stamp if self._now != NO_TIME else stream[0])
                stream = None
            elif stream[0] <= self._now:  # a time that the clock never reached is forgotten
                time = max(time, stream[0])
        if not stream:
            while len(self._open) >= self._max_keys:
                self._rows.add(None, self._open.popitem(last=False)[0], stamp)
                self.evicted += 1
            if self._start_item:
                self._rows.add([self._start_item], key, stamp)
        itemset = tuple(sorted(set(items))) if self._collapse else None
        if not (stream and self._collapse and itemset == stream[2]):
            self._rows.add(items, key, stamp)
        self._open[key] = (time, self._elapsed, itemset)

    def end(self, key: Key, stamp: int) -> None:
        if self._open.pop(key, None) or not self.needed:
            self._close(key, stamp)

    def tick(self, now: int) -> None:
        """End the streams that the clock has left behind."""
        if self._gap is None or now == self._now:
            return
        patience = self._gap + self._grace
        if self._now != NO_TIME:  # longer leaps do no more, and wild ones would add up to overflow
            self._elapsed += min(max(0, now - self._now), patience + 1)
        self._now = now
        while self._open:
            key = next(iter(self._open))
            time, seen, itemset = self._open[key]
            if self._elapsed - seen <= patience:
                break
            del self._open[key]
            if time + patience >= now:  # it was ahead of the clock when it came
                self._open[key] = (time, self._elapsed, itemset)
            else:
                self._close(key, now)

    def finish(self, stamp: int) -> None:
        for key in list(self._open):
            self.end(key, stamp)

    def _close(self, key: Key, stamp: int) -> None:
        if self._end_item:
            self._rows.add([self._end_item], key, stamp)
        self._rows.add(None, key, stamp)

    def take(self) -> Rows:
        rows, self._rows = self._rows, Rows()
        return rows

    def state(self) -> State:
        return {
            "open": msgspec.msgpack.encode(list(self._open.items())),
            "now": self._now,
            "elapsed": self._elapsed,
            "evicted": self.evicted,
        }

    def restore(self, state: State) -> None:
        self._open = OrderedDict(unpacked(state, "open", list[tuple[Key, Stream]]))
        self._now = stored.field(state, "now", int)
        self._elapsed, self.evicted = stored.count(state, "elapsed"), stored.count(state, "evicted")


def unpacked(state: State, name: str, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(stored.field(state, name, bytes), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise StateError(f"stored state is inconsistent: {name} cannot be read") from None
