"""From the events of a partition to its transactions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqstream import state as stored
from seqstream.mining.transactions import Transactions
from seqstream.records.clock import EventClock
from seqstream.records.event_settings import ShapingSettings
from seqstream.records.events import NO_TIME, Events, Key
from seqstream.records.groups import Closed, Groups
from seqstream.records.ignoring import Ignored
from seqstream.records.streams import Streams
from seqstream.state import State

Shaped = tuple[Transactions, NDArray[np.int64]]


class Shaper:
    """Ignores items, groups by time, and starts and ends each key's stream, in that order.

    The result depends only on the events, never on how they were cut into batches. Each
    transaction comes with a reading of the event clock: its own time in an orderly stream, and
    the clock's where that is late or not believed. Readings fall only when the clock undoes a
    mistake, and are 0 until an event has had a time.
    """

    def __init__(self, shaping: ShapingSettings, max_keys: int, by_key: bool = True) -> None:
        self._by_key, self._lateness = by_key, shaping.allowed_lateness
        self._ignored = Ignored(shaping.ignore)
        self._width = shaping.group_by_time or 0
        self._timed = bool(self._width) or shaping.idle_gap is not None
        self._compares = bool(self._ignored or self._width or shaping.collapse_repeats)
        self._plain = shaping.shaping_meaning() == ShapingSettings().shaping_meaning()
        self._groups = Groups(self._width or 1, self._lateness, max_keys)
        self._streams = Streams(shaping, max_keys, grace=self._lateness + self._width)
        self.clock = EventClock()
        self.late = 0  # events that came after the clock had passed them, or their bucket

    @property
    def pending(self) -> int:
        """Groups that are still open."""
        return self._groups.pending

    @property
    def evicted(self) -> int:
        """Streams that were ended here to keep within `max_keys`."""
        return self._streams.evicted

    def push(self, events: Events) -> Shaped:
        before = self.clock.now
        readings = self.clock.read(events.times)
        if self._plain and self._by_key:
            return _shaped(events.items.packed, events.keys, readings)
        if self._plain and not events.items.tombstones:
            return _shaped(events.items.packed, None, readings)
        columns = (events.items, events.keys, events.times, readings.tolist())
        for raw, key, time, now in zip(*columns, strict=True):
            # 39 and "39" are one item, which matters here only where items are compared.
            items: Any = list(map(str, raw)) if raw and self._compares else raw
            if items and self._ignored and not (items := self._ignored.remove_from(items)):
                # It is dropped, though it still tells the time.
                self._pass_time(time, before, now)
            else:
                self._take(items, key, time, before, now)
            before = now
        return self._output()

    def _take(self, items: list[str] | None, key: Key, time: int, before: int, now: int) -> None:
        if self._timed and time != NO_TIME:
            last = time - time % self._width + self._width - 1 if self._width else time
            self.late += last + self._lateness < now
        self._pass_time(time, before, now)
        if self._width:
            for group in self._groups.add(items, key):
                self._release(group, now, now)
        else:
            self._emit(items, key, now if time == NO_TIME else time, now)

    def _pass_time(self, time: int, before: int, now: int) -> None:
        if self._width:
            for group in self._groups.tick(time, now):
                self._release(group, before, now)
        self._streams.tick(now)

    def _release(self, group: Closed, before: int, now: int) -> None:
        start, key, items = group
        # A group that a leap of the clock closes belongs to the time before the leap.
        self._emit(items, key, start, max(before, min(start, now)))

    def _emit(self, items: list[str] | None, key: Key, time: int, stamp: int) -> None:
        if items is not None:
            self._streams.add(items, key if self._by_key else None, time, stamp)
        elif self._by_key or key is None:
            self._streams.end(key, stamp)

    def finish(self) -> Shaped:
        """The input is over: close every group, and end every stream."""
        for group in self._groups.finish():
            self._release(group, self.clock.now, self.clock.now)
        self._streams.finish(self.clock.now)
        return self._output()

    def _output(self) -> Shaped:
        rows = self._streams.take()
        return _shaped(rows.items, rows.keys, np.array(rows.times, np.int64))

    def state(self) -> State:
        return {
            "clock": self.clock.state(),
            "groups": self._groups.state(),
            "streams": self._streams.state(),
            "late": self.late,
        }

    def restore(self, state: State) -> None:
        self.clock.restore(stored.field(state, "clock", dict))
        self._groups.restore(stored.field(state, "groups", dict))
        self._streams.restore(stored.field(state, "streams", dict))
        self.late = stored.count(state, "late")


def _shaped(items: list[Any], keys: list[Key] | None, times: NDArray[np.int64]) -> Shaped:
    return Transactions.of(items, keys), np.where(times == NO_TIME, 0, times)
