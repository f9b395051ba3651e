"""The messages that wait for a partition's worker."""

import threading
from collections import deque
from typing import NamedTuple

from confluent_kafka import Message

_PER_MESSAGE = 400  # bytes of Python objects around a value
_BATCH_BYTES = 4 * 1024 * 1024


class Batch(NamedTuple):
    messages: list[Message]
    end: int  # the next offset; transaction markers may put it past the last message
    size: int  # in memory

    @classmethod
    def of(cls, messages: list[Message], end: int) -> "Batch":
        keys = filter(None, map(Message.key, messages))
        size = sum(map(len, messages)) + sum(map(len, keys)) + _PER_MESSAGE * len(messages)
        return cls(messages, end, size)


class Inbox:
    """Filled by the consumer thread and emptied by the worker."""

    def __init__(self, progress: threading.Event) -> None:
        self._batches: deque[Batch] = deque()
        self._lock = threading.Lock()
        self._progress = progress
        self.arrival = threading.Event()
        self.size = 0  # includes batches that were taken and are not finished

    def put(self, batch: Batch) -> None:
        with self._lock:
            self._batches.append(batch)
            self.size += batch.size
        self.arrival.set()

    def take(self) -> Batch | None:
        """Small batches are joined, since each costs a fixed number of kernel calls."""
        messages: list[Message] = []
        end, size = None, 0
        while self._batches and size < _BATCH_BYTES:
            batch = self._batches.popleft()
            messages += batch.messages
            end, size = batch.end, size + batch.size
        return None if end is None else Batch(messages, end, size)

    def finish(self, batch: Batch) -> None:
        with self._lock:
            self.size -= batch.size
        self._progress.set()
