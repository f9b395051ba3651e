"""Joining a key's events that share a time bucket into one transaction."""

import heapq
from collections.abc import Iterator
from typing import Annotated

import msgspec

from seqstream import state as stored
from seqstream.records.clock import stored_time
from seqstream.records.events import EARLIEST, LATEST, MAX_ITEMS, NO_TIME, Key
from seqstream.records.streams import unpacked
from seqstream.state import State

MAX_PENDING_ITEMS = 2_000_000

# The start of its bucket, its key, and its items or None for the end of the key's stream.
Closed = tuple[int, Key, list[str] | None]


class Group(msgspec.Struct, array_like=True, gc=False):
    items: dict[str, None] | None = None  # in order of arrival; None if only an end came
    ends: bool = False


class Groups:
    """Holds groups until the clock has passed their bucket by `lateness`, then gives them up in
    order of time. A late event opens a group again, which closes when the clock next moves.
    """

    def __init__(self, width: int, lateness: int, max_groups: int) -> None:
        self._width, self._lateness, self._max_groups = width, lateness, max_groups
        self._buckets: dict[int, dict[Key, Group]] = {}
        self._due: list[int] = []  # a heap of the buckets that the clock has reached
        self._ahead: list[int] = []  # and of those that it has not
        self._now = self._last_time = NO_TIME
        self._items = 0
        self.pending = 0

    def tick(self, time: int, now: int) -> Iterator[Closed]:
        """An event came at `time`, after which the clock read `now`. Yield what that closes."""
        time = self._last_time = time if time != NO_TIME else self._last_time
        moved, went_back, self._now = now > self._now, now < self._now, now
        if went_back:
            self._file_buckets()
        while self._ahead and self._ahead[0] <= now:
            heapq.heappush(self._due, heapq.heappop(self._ahead))
        while moved and self._due and self._due[0] + self._width + self._lateness <= now:
            yield from self._close(heapq.heappop(self._due))
        while self._ahead and time <= now:  # the stream did not follow them there
            yield from self._close(heapq.heappop(self._ahead))

    def add(self, items: list[str] | None, key: Key) -> Iterator[Closed]:
        """Take the event of the last tick. Yield what has to close early to keep the limits."""
        time = self._last_time
        start = time - time % self._width if time != NO_TIME else NO_TIME
        if start not in self._buckets:
            self._buckets[start] = {}
            heapq.heappush(self._due if start <= self._now else self._ahead, start)
        bucket = self._buckets[start]
        group = bucket.get(key)
        if group and items is not None and (group.ends or _overflows(group, items)):
            yield from self._give_up(start, key, bucket.pop(key))
            group = None
        if group is None:
            group = bucket[key] = Group()
            self.pending += 1
        if items is None:
            group.ends = True
        else:
            held = group.items = group.items or {}
            self._items -= len(held)
            held.update(dict.fromkeys(items))
            self._items += len(held)
        while self.pending > self._max_groups or self._items > MAX_PENDING_ITEMS:
            yield from self._close(heapq.heappop(self._due or self._ahead))

    def finish(self) -> Iterator[Closed]:
        self._due, self._ahead = [], []
        for start in sorted(self._buckets):
            yield from self._close(start)

    def _file_buckets(self) -> None:
        self._due = sorted(start for start in self._buckets if start <= self._now)
        self._ahead = sorted(start for start in self._buckets if start > self._now)

    def _close(self, start: int) -> Iterator[Closed]:
        for key, group in self._buckets.pop(start).items():
            yield from self._give_up(start, key, group)

    def _give_up(self, start: int, key: Key, group: Group) -> Iterator[Closed]:
        self.pending -= 1
        if group.items is not None:
            self._items -= len(group.items)
            yield start, key, list(group.items)
        if group.ends:
            yield start, key, None

    def state(self) -> State:
        buckets = [(start, list(bucket.items())) for start, bucket in self._buckets.items()]
        return {
            "buckets": msgspec.msgpack.encode(buckets),
            "now": self._now,
            "last_time": self._last_time,
        }

    def restore(self, state: State) -> None:
        start_type = Annotated[int, msgspec.Meta(ge=NO_TIME, le=LATEST)]
        buckets = unpacked(state, "buckets", list[tuple[start_type, list[tuple[Key, Group]]]])
        self._buckets = {start: dict(groups) for start, groups in buckets}
        stored.require(
            all(start == NO_TIME or start > EARLIEST - self._width for start in self._buckets),
            "a group's time is out of range",
        )
        self._now, self._last_time = stored_time(state, "now"), stored_time(state, "last_time")
        self._file_buckets()
        groups = [group for bucket in self._buckets.values() for group in bucket.values()]
        self.pending, self._items = len(groups), sum(len(group.items or ()) for group in groups)


def _overflows(group: Group, items: list[str]) -> bool:
    held = group.items or {}
    return (
        len(held) + len(items) > MAX_ITEMS and len(held) + len(set(items) - held.keys()) > MAX_ITEMS
    )
