"""A message as it appears in the sample."""

import base64
from bisect import bisect_right
from itertools import accumulate
from typing import Any

import msgspec
from confluent_kafka import Message

from seqstream.records.events import Items

MOST_BYTES = 16 * 1024  # of the items, of the key and of the value, each


def record_of(message: Message, items: Items, with_values: bool) -> bytes:
    """A `SampledRecord` as JSON."""
    names, time = list(dict.fromkeys(map(str, items))), message.timestamp()[1]
    record: dict[str, Any] = {
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": time if time >= 0 else None,
        "items": names,
    }
    if len(msgspec.json.encode(names)) > MOST_BYTES:
        sizes = list(accumulate(len(msgspec.json.encode(name)) + 1 for name in names))
        record |= {"items": names[: bisect_right(sizes, MOST_BYTES - 1)], "cut": ["items"]}
    if with_values:
        _copy(record, "key", message.key())
        _copy(record, "value", message.value())
    return msgspec.json.encode(record)


def _copy(record: dict[str, Any], name: str, data: bytes | None) -> None:
    if data is None:
        return
    if len(data) > MOST_BYTES:
        record.setdefault("cut", []).append(name)
    try:
        data.decode()
        record[name] = data[:MOST_BYTES].decode(errors="ignore")  # a cut may split a character
    except UnicodeDecodeError:
        record[name] = base64.b64encode(data[:MOST_BYTES]).decode()
        record.setdefault("base64", []).append(name)
