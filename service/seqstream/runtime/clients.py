"""Kafka clients made from the settings, and the errors that waiting will not cure."""

from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from seqstream.errors import InputError, SeqstreamError
from seqstream.runtime import logs
from seqstream.runtime.settings import FIXED_FOR_CONSUMERS, FIXED_FOR_PRODUCERS, Settings

Client = TypeVar("Client", Consumer, Producer, AdminClient)

_COMMON = {
    "client.id": "seqstream",
    "allow.auto.create.topics": False,
    "reconnect.backoff.max.ms": 2000,
    "topic.metadata.refresh.interval.ms": 15_000,  # how soon added partitions are seen
    "socket.keepalive.enable": True,
    "logger": logs.librdkafka,
}
_CONSUMING = {
    "group.protocol": "classic",
    # Prefetched messages share one queue, so these bound it for any number of partitions.
    "queued.min.messages": 50_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.max.bytes": 4 * 1024 * 1024,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 250,
}
_PRODUCING = {
    "message.timeout.ms": 30_000,
    "queue.buffering.max.kbytes": 65_536,
    "partitioner": "murmur2_random",
    "compression.type": "lz4",
}
_DENIALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
}


def consumer(settings: Settings, **fixed: Any) -> Consumer:
    properties = _COMMON | _CONSUMING | settings.kafka_properties() | FIXED_FOR_CONSUMERS
    if properties["group.protocol"] == "classic":
        properties["partition.assignment.strategy"] = "cooperative-sticky"
    return _make(Consumer, settings, properties | {"group.id": settings.group} | fixed)


def producer(settings: Settings, **fixed: Any) -> Producer:
    properties = _COMMON | _PRODUCING | settings.kafka_properties() | FIXED_FOR_PRODUCERS
    return _make(Producer, settings, properties | fixed)


def admin(settings: Settings, **fixed: Any) -> AdminClient:
    return _make(AdminClient, settings, _COMMON | settings.kafka_properties() | fixed)


def denial(error: KafkaError, settings: Settings) -> SeqstreamError | None:
    text = logs.hide(settings.secrets(), error.str())
    refused = error.code() in _DENIALS and "transport failure" not in text
    if not refused and "certificate verify failed" not in text:
        return None
    return SeqstreamError(
        f"Kafka and this client do not trust each other: {text}. Check SEQSTREAM_KAFKA_SASL_*,"
        " SEQSTREAM_KAFKA_SSL_* and the broker's ACLs."
    )


def _make(kind: type[Client], settings: Settings, properties: dict[str, Any]) -> Client:
    try:
        return kind(properties)
    except (KafkaException, TypeError, ValueError) as error:
        cause = error.args[0]
        text = cause.str() if isinstance(cause, KafkaError) else str(error)
        raise InputError(f"SEQSTREAM_KAFKA_*: {logs.hide(settings.secrets(), text)}") from None
