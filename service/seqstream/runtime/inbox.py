"""The messages that wait for a partition's worker."""

import threading
from collections import deque
from typing import Any, NamedTuple

from confluent_kafka import Message

_PER_MESSAGE = 400  # bytes of Python objects around a value
_BATCH_BYTES = 8 * 1024 * 1024


def headers_of(message: Message) -> list[Any]:
    try:
        return list(message.headers() or [])
    except (UnicodeDecodeError, SystemError):  # a header's name is not text
        return []


class Batch(NamedTuple):
    messages: list[Message]
    end: int  # the next offset; transaction markers may put it past the last message
    size: int  # in memory

    @classmethod
    def of(cls, messages: list[Message], end: int) -> "Batch":
        keys = filter(None, map(Message.key, messages))
        # Unpacking every message's headers would be slow, so the last one's stand for all.
        headers = sum(len(value or b"") for last in messages[-1:] for _, value in headers_of(last))
        size = sum(map(len, messages)) + sum(map(len, keys))
        size += (_PER_MESSAGE + headers) * len(messages)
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
