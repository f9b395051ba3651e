"""Reading reports or samples from an output topic."""

from typing import Generic, Self

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from seqstream.errors import InputError, SeqstreamError
from seqstream.records.assembly import Assembler, Whole
from seqstream.records.reports import PatternReport
from seqstream.runtime import clients
from seqstream.runtime.cluster import Cluster
from seqstream.runtime.logs import log
from seqstream.runtime.settings import Settings


class Reader(Generic[Whole]):
    """Follows the topic from its beginning. It joins no group and commits nothing."""

    def __init__(self, settings: Settings, cluster: Cluster, kind: type[Whole]) -> None:
        name = settings.outputs["patterns" if issubclass(kind, PatternReport) else "sample"]
        found = cluster.topic(name)
        if found is None:
            raise SeqstreamError(f"{name} does not exist. Has `seqstream run` run for this group?")
        self._settings, self._assembler = settings, Assembler(kind)
        self._behind = set(range(found.partitions))
        self._consumer = clients.consumer(settings, **{"auto.offset.reset": "earliest"})
        self._consumer.assign([TopicPartition(name, n, OFFSET_BEGINNING) for n in self._behind])

    @property
    def caught_up(self) -> bool:
        """Whether the end has been reached once. Before that, `latest` may be long outdated."""
        return not self._behind

    def latest(self) -> list[Whole]:
        """The newest whole one of each scope and partition."""
        ours = [each for each in self._assembler.latest.values() if self._is_ours(each)]
        return sorted(ours, key=lambda each: -1 if each.partition is None else each.partition)

    def poll(self, seconds: float = 0.1) -> list[Whole]:
        """Read on. Returns what became the latest, oldest first."""
        news = []
        for message in self._consumer.consume(50, seconds):
            if not (error := message.error()):
                try:
                    news.append(self._assembler.add(message.value()))
                except InputError as problem:
                    log.warning("skipped a message", offset=message.offset(), error=str(problem))
            elif error.code() == KafkaError._PARTITION_EOF:
                self._behind.discard(message.partition())
            elif denial := clients.denial(error, self._settings):
                raise denial
        return [each for each in news if each and self._is_ours(each)]

    def _is_ours(self, whole: Whole) -> bool:
        return whole.topic == self._settings.topic

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()
