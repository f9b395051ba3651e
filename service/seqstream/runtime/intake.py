"""The consumer thread: group membership, and the flow of messages to the workers."""

import time
from contextlib import suppress
from itertools import groupby
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from seqstream.errors import SeqstreamError
from seqstream.runtime import clients
from seqstream.runtime.context import Context
from seqstream.runtime.inbox import Batch
from seqstream.runtime.logs import log
from seqstream.runtime.turns import Turns
from seqstream.runtime.worker import Feed, Worker

_MB = 1024 * 1024
_MOST_MESSAGES, _MOST_BYTES = 10_000, 4 * _MB  # in one call of `consume`
_INBOX_LIMIT, _ALL_INBOXES_LIMIT = 24 * _MB, 64 * _MB
_POLL_SECONDS, _TURN_SECONDS = 0.1, 1.0
# Pausing throws prefetched messages away, so a short wait for room comes first.
_PATIENCE_SECONDS = 0.5
_RESTORE_SECONDS, _HANDOVER_SECONDS = 2, 15
_OUT_OF_RANGE = KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION


class Intake:
    def __init__(self, context: Context) -> None:
        self._context, self._topic = context, context.topic.name
        self.workers: dict[int, Worker] = {}  # replaced, never changed, so any thread may read it
        self.joined = False
        self._member_id: str | None = None
        self._feeds: dict[int, Feed] = {}  # those that the consumer is positioned for
        self._paused: set[int] = set()
        self._turns, self._next_turn = Turns(), 0.0
        self._released: set[int] = set()  # during the current call of `consume`
        self._committed: dict[int, int] = {}
        self._count, self._next_commit = 100, 0.0
        self._consumer: Consumer = clients.consumer(context.settings, on_commit=self._on_commit)
        self._consumer.subscribe(
            [self._topic], on_assign=self._assign, on_revoke=self._revoke, on_lost=self._lose
        )

    def step(self) -> None:
        self._steer()
        self._released.clear()
        messages = self._consumer.consume(self._count, _POLL_SECONDS)
        # A partition that left and came back within the call may have messages of both times.
        for partition in self._released:
            self._feeds.pop(partition, None)
        self._route(messages)
        if time.monotonic() >= self._next_commit:
            self._next_commit = time.monotonic() + 0.5
            self._commit(list(self.workers.values()))
            self._measure_lag()
            self._member_id = None if self.joined else self._consumer.memberid()

    def confirm_membership(self) -> None:
        """Under KIP-848 a spare member gets no callback, so another thread asks the coordinator."""
        if not self.joined and self._member_id in self._context.cluster.members():
            self.joined = True

    def close(self) -> None:
        self._release(list(self.workers), save=True)
        self._consumer.close()

    def _route(self, messages: list[Message]) -> None:
        start = 0
        if any(map(Message.error, messages)):
            for at in [at for at, message in enumerate(messages) if message.error()]:
                self._hand_over(messages[start:at])
                self._note(messages[at])
                start = at + 1
        self._hand_over(messages[start:] if start else messages)

    def _hand_over(self, messages: list[Message]) -> None:
        size = 0
        partition: Any
        for partition, group in groupby(messages, Message.partition):
            if feed := self._feeds.get(partition):
                run: list[Any] = list(group)
                if run[0].offset() < feed.offset:
                    run = [message for message in run if message.offset() >= feed.offset]
                if run:
                    batch = Batch.of(run, run[-1].offset() + 1)
                    feed.offset, size = batch.end, size + batch.size
                    feed.inbox.put(batch)
                    self._turns.note(partition, len(run))
        if size:
            self._count = max(1, min(_MOST_MESSAGES, len(messages) * _MOST_BYTES // size))

    def _note(self, item: Any) -> None:
        error, feed = item.error(), self._feeds.get(item.partition())
        if error.code() == KafkaError._PARTITION_EOF:
            # Steps over transaction markers and aborted records, so that lag reaches 0.
            if feed and item.offset() > feed.offset:
                feed.offset = item.offset()
                feed.inbox.put(Batch.of([], feed.offset))
        elif error.code() in _OUT_OF_RANGE:
            if feed:
                feed.out_of_range = True
                feed.inbox.arrival.set()
        elif error.fatal():
            raise SeqstreamError(f"the Kafka consumer cannot go on: {error.str()}")
        elif denial := clients.denial(error, self._context.settings):
            raise denial
        elif error.code() in (KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED):
            # The client would skip the batch, and the loss would go unnoticed.
            raise SeqstreamError(f"cannot read partition {item.partition()}: {error.str()}")
        else:
            log.warning("kafka consumer", reason=error.name(), detail=error.str())

    def _steer(self) -> None:
        """Fetch for each worker from where it wants, as long as it has room."""
        for partition, worker in self.workers.items():
            feed = worker.feed
            if feed is None:
                self._feeds.pop(partition, None)
                self._set_paused(partition, True)
            elif feed is not self._feeds.get(partition):
                # `seek` fails on a partition that has stopped, or has not started yet.
                self._consumer.incremental_unassign([TopicPartition(self._topic, partition)])
                self._start([worker])
        deadline = time.monotonic() + _PATIENCE_SECONDS
        self._context.progress.clear()
        while self._fuller_than(1) - self._paused and time.monotonic() < deadline:
            self._context.progress.wait(_POLL_SECONDS)
            self._context.progress.clear()
        full, half_full = self._fuller_than(1), self._fuller_than(0.5)
        crowded = full | (half_full & self._paused)
        if time.monotonic() >= self._next_turn:
            self._next_turn = time.monotonic() + _TURN_SECONDS
            roomy = [(n, feed) for n, feed in self._feeds.items() if n not in crowded]
            self._turns.advance({n: self._end_of(n) - feed.offset for n, feed in roomy})
        for partition in self._feeds:
            self._set_paused(partition, partition in crowded or partition in self._turns.resting)

    def _end_of(self, partition: int) -> int:
        """As of the last fetch; negative before the first."""
        place = TopicPartition(self._topic, partition)
        end: int = self._consumer.get_watermark_offsets(place, cached=True)[1]
        return end

    def _fuller_than(self, share: float) -> set[int]:
        sizes = {partition: feed.inbox.size for partition, feed in self._feeds.items()}
        limit = _INBOX_LIMIT
        if sum(sizes.values()) > share * _ALL_INBOXES_LIMIT:
            limit = min(limit, _ALL_INBOXES_LIMIT // len(sizes))
        return {partition for partition, size in sizes.items() if size > share * limit}

    def _set_paused(self, partition: int, paused: bool) -> None:
        if paused != (partition in self._paused):
            change = self._consumer.pause if paused else self._consumer.resume
            change([TopicPartition(self._topic, partition)])
            self._paused ^= {partition}

    def _start(self, workers: list[Worker]) -> None:
        feeds = {worker.partition: worker.feed for worker in workers}
        self._consumer.incremental_assign(
            [
                TopicPartition(self._topic, partition, feed.offset if feed else OFFSET_BEGINNING)
                for partition, feed in feeds.items()
            ]
        )
        for partition, feed in feeds.items():
            self._set_paused(partition, feed is None)  # a pause outlives its assignment
            if feed:
                self._feeds[partition] = feed

    def _assign(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        member_id = consumer.memberid() or ""
        new = [Worker(self._context, place.partition, member_id) for place in places]
        self.workers = self.workers | {worker.partition: worker for worker in new}
        deadline = time.monotonic() + _RESTORE_SECONDS
        while time.monotonic() < deadline and any(w.waiting == "restoring" for w in new):
            time.sleep(0.01)
        self._start(new)
        self.joined = True

    def _revoke(self, _: Consumer, places: list[TopicPartition]) -> None:
        self._release([place.partition for place in places], save=True)

    def _lose(self, _: Consumer, places: list[TopicPartition]) -> None:
        log.warning("lost partitions", partitions=[place.partition for place in places])
        self.joined = False
        self._release([place.partition for place in places], save=False)

    def _release(self, partitions: list[int], save: bool) -> None:
        leaving = [self.workers[n] for n in partitions if n in self.workers]
        self.workers = {n: worker for n, worker in self.workers.items() if n not in partitions}
        for worker in leaving:
            worker.stop(save)
        if save:
            deadline = time.monotonic() + _HANDOVER_SECONDS
            for worker in leaving:
                worker.thread.join(max(0, deadline - time.monotonic()))
            self._commit(leaving)
        for worker in leaving:
            self._feeds.pop(worker.partition, None)
            self._committed.pop(worker.partition, None)
            self._released.add(worker.partition)
            log.info("released partition", partition=worker.partition)

    def _commit(self, workers: list[Worker]) -> None:
        saved = [own.commit for w in workers if (own := w.ownership) and not own.fenced]
        due = [
            each for each in saved if each and each.offset != self._committed.get(each.partition)
        ]
        if due and not (self._context.topic.problem or self._context.topic.gone):
            with suppress(KafkaException):
                self._consumer.commit(offsets=due, asynchronous=True)
                self._committed |= {each.partition: each.offset for each in due}

    def _on_commit(self, error: KafkaError | None, places: list[TopicPartition]) -> None:
        for place in places:
            if error or place.error:
                self._committed.pop(place.partition, None)

    def _measure_lag(self) -> None:
        for partition, worker in self.workers.items():
            end, ownership = self._end_of(partition), worker.ownership
            worker.lag = max(0, end - ownership.state.offset) if ownership and end >= 0 else None
