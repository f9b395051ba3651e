"""Questions to the Kafka cluster, and the creation of topics. Any thread may call."""

from concurrent.futures import Future
from typing import Any, NamedTuple

from confluent_kafka import (
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from seqstream.errors import SeqstreamError
from seqstream.runtime import clients
from seqstream.runtime.logs import log
from seqstream.runtime.settings import Settings

_TIMEOUT = 5
# The active segment is never compacted, so it is kept small.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(16 * 1024 * 1024),
    "segment.ms": str(3_600_000),
    "min.cleanable.dirty.ratio": "0.1",
}


class KafkaUnavailableError(SeqstreamError):
    """Kafka did not do what was asked, and may later."""


class Topic(NamedTuple):
    id: str
    partitions: int


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admin: Any = clients.admin(settings, error_cb=self._on_error)
        self._denial: SeqstreamError | None = None
        self._has_answered = False

    def topic(self, name: str) -> Topic | None:
        asked = self._admin.describe_topics(TopicCollection([name]), request_timeout=_TIMEOUT)
        found = self._answer(asked[name], KafkaError.UNKNOWN_TOPIC_OR_PART)
        if found is None:
            return None
        # Kafka's own tools write ids in URL-safe Base64.
        topic_id = str(found.topic_id).replace("+", "-").replace("/", "_")
        return Topic(topic_id, len(found.partitions))

    def create(self, name: str, compacted: bool = False) -> None:
        """Create a topic, with the broker's default partitions and replicas, unless it exists."""
        if self.topic(name) is None:
            topic = NewTopic(name, -1, config=_COMPACTED if compacted else {})
            asked = self._admin.create_topics([topic], request_timeout=2 * _TIMEOUT)
            self._answer(asked[name], KafkaError.TOPIC_ALREADY_EXISTS)
            log.info("created topic", topic=name)

    def message_limit(self, name: str) -> int:
        """The largest batch that both the topic and this client's settings allow."""
        own = int(self._settings.kafka_properties().get("message.max.bytes", 1_000_000))
        resource = ConfigResource("topic", name)
        asked = self._admin.describe_configs([resource], request_timeout=_TIMEOUT)
        config = self._answer(asked[resource], KafkaError.TOPIC_AUTHORIZATION_FAILED)
        return min(own, int(config["max.message.bytes"].value)) if config else own

    def log_range(self, name: str, partition: int) -> tuple[int, int]:
        """The first retained offset, and the offset after the last one that can be read."""
        place, isolation = TopicPartition(name, partition), IsolationLevel.READ_COMMITTED
        asked = [
            self._admin.list_offsets(
                {place: end}, isolation_level=isolation, request_timeout=_TIMEOUT
            )
            for end in (OffsetSpec.earliest(), OffsetSpec.latest())  # type: ignore[no-untyped-call]
        ]
        first, end = (self._answer(*each.values()).offset for each in asked)
        return first, end

    def committed(self, partition: int) -> TopicPartition:
        group, places = self._settings.group, [TopicPartition(self._settings.topic, partition)]
        asked = self._admin.list_consumer_group_offsets(
            [ConsumerGroupTopicPartitions(group, places)], request_timeout=_TIMEOUT
        )
        found: TopicPartition = self._answer(asked[group]).topic_partitions[0]
        if found.error:
            raise KafkaUnavailableError(f"Kafka: {found.error.str()}")
        return found

    def members(self) -> dict[str, set[int]]:
        """The group's members and their partitions, as the coordinator sees them."""
        group = self._settings.group
        asked = self._admin.describe_consumer_groups([group], request_timeout=_TIMEOUT)
        found = self._answer(asked[group], KafkaError.GROUP_ID_NOT_FOUND)
        return {
            member.member_id: {each.partition for each in member.assignment.topic_partitions}
            for member in (found.members if found else [])
        }

    def delete_group(self) -> None:
        group = self._settings.group
        asked = self._admin.delete_consumer_groups([group], request_timeout=_TIMEOUT)
        self._answer(asked[group], KafkaError.GROUP_ID_NOT_FOUND)

    def _answer(self, future: "Future[Any]", harmless: int | None = None) -> Any:
        """The result, or None after the `harmless` error."""
        try:
            answer = future.result()
        except KafkaException as failure:
            answer, error = None, failure.args[0]
            if error.code() != harmless:
                self._admin.poll(0)
                if denial := self._denial or clients.denial(error, self._settings):
                    raise denial from None
                servers = self._settings.kafka_bootstrap_servers
                raise KafkaUnavailableError(f"Kafka at {servers}: {error.str()}") from None
        self._has_answered, self._denial = True, None
        self._admin.poll(0)  # serves the log
        return answer

    def _on_error(self, error: KafkaError) -> None:
        # Credentials that have worked may fail for a moment, while a broker starts.
        if not self._has_answered:
            self._denial = self._denial or clients.denial(error, self._settings)
