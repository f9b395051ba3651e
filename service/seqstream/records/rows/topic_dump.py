"""The service's sample topic, saved with one message on each line."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from seqstream.records.rows.reading import RowFile, Rows

_ENVELOPE = {"schema_version", "scope", "report_id", "seen", "records"}


class _Message(msgspec.Struct):
    topic: str
    scope: str
    partition: int | None
    epoch: int
    report_id: str
    part: int
    parts: int
    records: list[dict[str, Any]]
    period: Any = None


def is_sample_message(row: Any) -> bool:
    return isinstance(row, dict) and row.keys() >= _ENVELOPE


def latest_records(
    file: RowFile, batches: Iterable[tuple[Rows, list[Any]]]
) -> list[dict[str, Any]]:
    """The records of the latest whole all-time sample: the topic's, or its only partition's."""
    unfinished: dict[tuple[str, int | None], dict[int, _Message]] = {}
    latest: dict[tuple[str, int | None], list[_Message]] = {}
    for batch, rows in batches:
        for index, row in enumerate(rows):
            try:
                message = msgspec.convert(row, _Message | None)  # None: a tombstone
            except msgspec.ValidationError as error:
                raise file.problem(f"this is not a sample: {error}", batch.line(index)) from None
            if message is None or message.period is not None:
                continue
            key = (message.topic, message.partition)
            if key in latest and message.epoch < latest[key][0].epoch:
                continue
            parts = unfinished.setdefault(key, {})
            parts[message.part] = message
            wanted = [parts[part] for part in sorted(parts) if part < message.parts]
            if len(wanted) == message.parts and {p.report_id for p in wanted} == {
                message.report_id
            }:
                latest[key] = wanted
    candidates = [parts for key, parts in latest.items() if key[1] is None] or [*latest.values()]
    if len(candidates) != 1:
        raise file.problem(
            f"one whole sample of a topic is needed, and there are {len(candidates)} of topics or "
            "partitions. Save the sample topic again once it has a message with scope 'topic'"
        )
    return [record for part in candidates[0] for record in part.records]


def shown_of(record: dict[str, Any]) -> dict[str, Any]:
    """What a sampled message says, without where it lay: its items, and its fields if kept."""
    value = record.get("value")
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = msgspec.json.decode(value)
    return (value if isinstance(value, dict) else {}) | {"items": record.get("items")}
