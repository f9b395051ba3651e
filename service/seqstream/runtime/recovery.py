"""Taking a partition over: fencing out the former owner, and finding where to go on."""

from typing import NamedTuple

from confluent_kafka import TopicPartition

from seqstream.errors import StateError
from seqstream.runtime.context import Context
from seqstream.runtime.logs import log
from seqstream.runtime.partition import PartitionState
from seqstream.runtime.snapshot import Header, Snapshot
from seqstream.runtime.store import Claim


class Recovered(NamedTuple):
    claim: Claim
    state: PartitionState
    header: Header | None  # of the snapshot that was found
    replayed: int  # offsets that had been saved, and that Redis no longer has


def commit_of(context: Context, partition: int, origin: int, offset: int) -> TopicPartition:
    """A commit carries the origin, so that lost state is rebuilt from where it began."""
    return TopicPartition(context.topic.name, partition, offset, f"{_mark(context)}{origin}")


def recover(context: Context, partition: int, afresh: bool = False) -> Recovered:
    """Raises if Kafka or Redis does not answer, so a partition never starts empty by mistake."""
    settings, topic = context.settings, context.topic
    starts = context.store.register(
        topic.id, max(topic.partitions, partition + 1), lambda: _starts(context)
    )
    committed = context.cluster.committed(partition)
    note = committed.metadata or ""
    ours = note.startswith(_mark(context)) and not afresh
    claim = Claim(topic.id, partition)
    fields = context.store.claim(claim)

    state, header = PartitionState(settings, topic.id, partition, origin=0), None
    if fields:
        try:
            snapshot = Snapshot(fields)
            header = snapshot.header
            if not afresh:
                state.restore(snapshot)
        except StateError as error:
            raise StateError(
                f"The snapshot of partition {partition} was left untouched, since {error}."
                f" To count again from the retained log instead, stop the group and run"
                f" `seqstream state reset --partition {partition}` (without --partition: all)."
            ) from None
    if afresh or not fields:
        if ours:
            origin = int(note.removeprefix(_mark(context)))
        elif partition < len(starts) and not afresh:
            origin = starts[partition]
        else:
            origin = context.cluster.log_range(topic.name, partition)[0]
        state.origin = state.offset = origin

    replayed = max(0, committed.offset - state.offset) if ours else 0
    if replayed:
        log.warning(
            "Redis has lost or rolled back the snapshot; rebuilding from the retained log",
            partition=partition,
            offset=state.offset,
            had_reached=committed.offset,
        )
    return Recovered(claim, state, header, replayed)


def _starts(context: Context) -> list[int]:
    """Where the partitions begin if the group is new. Any others begin at their first offset."""
    if context.settings.start_at == "earliest":
        return []
    topic = context.topic
    return [context.cluster.log_range(topic.name, n)[1] for n in range(topic.partitions)]


def _mark(context: Context) -> str:
    return f"seqstream topic_id={context.topic.id} origin="
