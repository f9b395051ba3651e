"""All that is known of one partition. It follows from the messages alone; no I/O happens here."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
from confluent_kafka import Message

from seqstream.errors import StateError
from seqstream.mining.merge import MergeStats
from seqstream.mining.tally import Counts, Tally
from seqstream.mining.windows import OpenKeys
from seqstream.records.events import Events
from seqstream.records.shaping import Shaper
from seqstream.runtime.sampled import record_of
from seqstream.runtime.settings import Settings
from seqstream.runtime.snapshot import Header, Snapshot
from seqstream.sampling.reservoir import Reservoir, Sample
from seqstream.state import State, count

_MOST_GAPS = 16


class Part(Protocol):
    def state(self) -> State: ...
    def restore(self, state: State) -> None: ...


@dataclass(frozen=True)
class View:
    """What reports are made from. Immutable, and as easily read from a snapshot as from memory."""

    header: Header
    counts: Counts
    sample: Sample[bytes]
    totals: Mapping[str, int]  # fields of a report that add up over partitions

    PARTS = ("tally", "sample", "totals")
    TOTALS = ("evicted_keys", "pending", "late")

    @classmethod
    def of(cls, snapshot: Snapshot) -> "View":
        """Needs only the `PARTS` of the snapshot."""
        tally, sample, totals = map(snapshot.part, cls.PARTS)
        return cls(
            snapshot.header,
            Counts.from_state(tally),
            _checked(Sample.from_state(sample)),
            {name: count(totals, name) for name in cls.TOTALS},
        )


class PartitionState:
    """Not thread-safe. What `view` and `capture` return may go to any thread."""

    def __init__(self, settings: Settings, topic_id: str, partition: int, origin: int) -> None:
        self._settings, self._topic_id, self._partition = settings, topic_id, partition
        self.origin = self.offset = origin
        self.gaps: list[tuple[int, int]] = []
        self.changed_at = time.monotonic()
        self.shaper = Shaper(settings, settings.max_keys, by_key=settings.window_by == "key")
        self.keys = OpenKeys(settings.window, settings.max_keys)
        self.tally = Tally(settings.parameters())
        self.sample: Reservoir[bytes] = Reservoir(
            settings.sample_size, settings.seed, (settings.topic, partition)
        )
        self._parts: dict[str, Part] = {
            "shaper": self.shaper,
            "keys": self.keys,
            "tally": self.tally,
            "sample": self.sample,
        }

    def apply(self, messages: Sequence[Message], events: Events, end: int) -> list[MergeStats]:
        """Count the `events` that `messages` gave, and move on to the offset `end`."""
        merges = []
        if events:
            self._offer_to_sample(messages, events)
            transactions, _ = self.shaper.push(events)
            merges = self.tally.add(self.keys.push(transactions))
        self.offset, self.changed_at = end, time.monotonic()
        return merges

    def skip_to(self, offset: int) -> None:
        """Go on after offsets that can no longer be read."""
        start = self.gaps.pop()[0] if self.gaps and self.gaps[-1][1] == self.offset else self.offset
        self.gaps = [*self.gaps, (start, offset)]
        if len(self.gaps) > _MOST_GAPS:
            self.gaps[:2] = [(self.gaps[0][0], self.gaps[1][1])]
        self.offset, self.changed_at = offset, time.monotonic()

    def totals(self) -> dict[str, int]:
        values = self.keys.evicted + self.shaper.evicted, self.shaper.pending, self.shaper.late
        return dict(zip(View.TOTALS, map(int, values), strict=True))

    def view(self) -> View:
        return View(self._header(), self.tally.counts(), self.sample.sample(), self.totals())

    def capture(self) -> tuple[Header, dict[str, State]]:
        parts = {name: part.state() for name, part in self._parts.items()}
        return self._header(), parts | {"totals": self.totals()}

    def restore(self, snapshot: Snapshot) -> None:
        header = snapshot.header
        if (header.topic_id, header.partition) != (self._topic_id, self._partition):
            raise StateError("it belongs to another topic or partition")
        snapshot.check_meaning(self._settings.meaning())
        for name, part in self._parts.items():
            part.restore(snapshot.part(name))
        _checked(self.sample.sample())
        self.origin, self.offset, self.gaps = header.origin, header.offset, list(header.gaps)

    def _header(self) -> Header:
        return Header(
            topic_id=self._topic_id,
            partition=self._partition,
            origin=self.origin,
            offset=self.offset,
            gaps=list(self.gaps),
            windows=self.tally.windows,
            meaning=self._settings.meaning(),
        )

    def _offer_to_sample(self, messages: Sequence[Message], events: Events) -> None:
        places: Sequence[int] = range(len(events))
        weights = events.weights
        if None in events.items:  # tombstones are not records
            places = [at for at in places if events.items[at] is not None]
            weights = weights and [weights[at] for at in places]

        def record_at(at: int) -> bytes:
            message, items = messages[events.indexes[at]], events.items[at] or []
            return record_of(message, items, self._settings.sample_values)

        self.sample.offer(
            len(places), lambda kept: [record_at(places[n]) for n in kept.tolist()], weights
        )


def _checked(sample: Sample[Any]) -> Sample[bytes]:
    """Records are published as they are stored, so each must be JSON."""
    try:
        for record in sample.records:
            msgspec.json.decode(memoryview(record), type=dict[str, msgspec.Raw])
    except (TypeError, ValueError, RecursionError, msgspec.DecodeError):
        raise StateError("stored state is inconsistent: a sampled record is invalid") from None
    return sample
