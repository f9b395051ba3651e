"""The event time of a stream, which stray timestamps do not move."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from seqstream import state as stored
from seqstream.records.events import EARLIEST, LATEST, NO_TIME
from seqstream.state import State

TRUSTED_STEP = 60_000
_MOST_TO_LEAP = 100
_MOST_TO_REWIND = 100_000


class EventClock:
    """The latest event time that the stream agrees on. It depends on the timestamps alone.

    A timestamp up to a minute ahead moves the clock at once. A longer leap takes a run of events
    that are all that far ahead, and goes to the earliest of them: 2 events, and one more for each
    1,000 that agreed with the clock since its last leap, up to 100.

    The clock goes back only to undo a mistake: when a run of events far behind it outnumbers
    those that agreed with it (or reaches 100,000).
    """

    def __init__(self) -> None:
        self.now = NO_TIME
        self._agreed = 0
        self._ahead = 0  # the length of the current run of events far ahead
        self._behind = 0
        self._candidate = NO_TIME  # where that run would take the clock

    def read(self, times: Sequence[int]) -> NDArray[np.int64]:
        """Take in the times, and return the clock's reading after each."""
        given = np.array(times, np.int64)
        readings = np.maximum.accumulate(np.concatenate(([self.now], given)))
        if len(given) and self.now != NO_TIME and abs(given - readings[:-1]).max() <= TRUSTED_STEP:
            self.now, self._ahead, self._behind = int(readings[-1]), 0, 0
            self._agreed += len(given)
            return readings[1:]
        return np.array([self.advance(time) for time in times], np.int64)

    def advance(self, time: int) -> int:
        if time == NO_TIME:
            return self.now
        if self.now == NO_TIME:
            self._move(time, 1)
        elif time > self.now + TRUSTED_STEP:
            self._candidate = min(self._candidate, time) if self._ahead else time
            self._ahead, self._behind = self._ahead + 1, 0
            if self._ahead >= min(2 + self._agreed // 1000, _MOST_TO_LEAP):
                self._leap(time)
        elif time < self.now - TRUSTED_STEP:
            self._ahead, self._behind = 0, self._behind + 1
            if self._behind > min(self._agreed, _MOST_TO_REWIND):
                self._move(time, self._behind)
        else:
            self._move(max(self.now, time), self._agreed + 1)
        return self.now

    def _leap(self, time: int) -> None:
        if time <= self._candidate + TRUSTED_STEP:
            self._move(time, self._ahead)
        else:  # a sparse stream: this event is far ahead again, and starts the next run
            self._move(self._candidate, self._ahead)
            self._ahead, self._candidate = 1, time

    def _move(self, time: int, agreed: int) -> None:
        self.now, self._agreed, self._ahead, self._behind = time, agreed, 0, 0

    def state(self) -> State:
        return {
            "now": self.now,
            "agreed": self._agreed,
            "ahead": self._ahead,
            "behind": self._behind,
            "candidate": self._candidate,
        }

    def restore(self, state: State) -> None:
        self.now, self._candidate = stored_time(state, "now"), stored_time(state, "candidate")
        self._agreed, self._ahead, self._behind = (
            stored.count(state, name) for name in ("agreed", "ahead", "behind")
        )


def stored_time(state: State, name: str) -> int:
    time = stored.field(state, name, int)
    stored.require(time == NO_TIME or EARLIEST <= time <= LATEST, f"{name} is not a time")
    return time
