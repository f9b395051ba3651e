import json
from datetime import UTC, datetime

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from hypothesis import given, settings
from hypothesis import strategies as st

from seqstream.cli.options import settings_from
from seqstream.errors import InputError
from seqstream.records.event_settings import MappingSettings
from seqstream.records.events import RegistryUnavailableError
from seqstream.records.messages import Decoder
from tests.records.mock_registry import MockRegistry, schema_of

EVENT = {"user": "u1", "action": "login"}
both_kinds = pytest.mark.parametrize("kind", ["avro", "json-schema"])


@pytest.fixture
def registry():
    with MockRegistry() as server:
        yield server


def decoder_of(url, kind, **fields):
    fields = {"item_field": "action", "key_field": "user", **fields}
    decoder = Decoder(MappingSettings(message_format=kind, schema_registry_url=url, **fields))
    return lambda *values: decoder.decode(values, [None] * len(values), [0] * len(values))


@both_kinds
def test_bad_messages_are_rejected_and_the_rest_are_read(registry, kind):
    good = registry.serializer(kind, schema_of(kind))(EVENT)
    other = "avro" if kind != "avro" else "json-schema"
    foreign = registry.serializer(other, schema_of(other))(EVENT)
    events, rejects = decoder_of(registry.url, kind)(
        good, b"{}", b"\0\0\0\0\x63" + good[5:], foreign, good[:-3]
    )
    assert (list(events.items), events.keys) == ([["login"]], [b"u1"])
    damaged = "invalid_avro" if kind == "avro" else "invalid_json"
    reasons = ["invalid_frame", "unknown_schema", "wrong_schema", damaged]
    assert [reject.reason for reject in rejects] == reasons


@both_kinds
@pytest.mark.parametrize("outage", [503, 401, 404, "drop"])
def test_an_outage_rejects_nothing_and_holds_up_only_new_schemas(registry, kind, outage):
    old = registry.serializer(kind, schema_of(kind))(EVENT)
    new = registry.serializer(kind, schema_of(kind, "page"))({**EVENT, "page": "/"})
    decode = decoder_of(registry.url.replace("//", "//me:s3cr3t@"), kind)
    decode(old)
    registry.outage = outage
    assert len(decode(old)[0]) == 1
    with pytest.raises(RegistryUnavailableError) as caught:
        decode(old, new)
    assert "s3cr3t" not in str(caught.value)
    registry.outage = None
    assert list(decode(old, new)[0].items) == [["login"], ["login"]]


def test_avro_references_unions_and_logical_times(registry):
    line = {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "long"}]}
    registry.register("line", {"schema": json.dumps(line)})
    fields = [
        {"name": "user", "type": ["null", "string"]},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
        {"name": "lines", "type": {"type": "array", "items": "Line"}},
    ]
    text = json.dumps({"type": "record", "name": "Order", "fields": fields})
    write = registry.serializer("avro", Schema(text, "AVRO", [SchemaReference("Line", "line", 1)]))
    order = {"user": "u", "at": datetime.fromtimestamp(5, UTC), "lines": [{"sku": 1}, {"sku": 2}]}
    decode = decoder_of(registry.url, "avro", item_field="lines.sku", time_field="at")
    events, _ = decode(write(order))
    assert (list(events.items), events.keys, events.times) == ([[1, 2]], [b"u"], [5000])


@both_kinds
def test_any_payload_is_decoded_or_rejected(registry, kind):
    frame = registry.serializer(kind, schema_of(kind))(EVENT)[:5]
    decode = decoder_of(registry.url, kind)

    @settings(max_examples=300, deadline=None, derandomize=True)
    @given(st.binary())
    def check(payload):
        events, rejects = decode(frame + payload)
        assert len(events) + len(rejects) == 1

    check()


def test_a_bad_url_is_refused_without_being_shown():
    with pytest.raises(InputError, match="http://") as caught:
        decoder_of("me:s3cr3t@127.0.0.1", "avro")
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        (["null", "Node"], b"\2" * 900_000),
        ({"type": "array", "items": "null"}, b"\xfe\xff\xff\xff\x1f"),
    ],
    ids=["nesting", "billions of nulls"],
)
def test_endless_avro_is_rejected(registry, kind, payload):
    schema = {"type": "record", "name": "Node", "fields": [{"name": "next", "type": kind}]}
    registry.register("node", {"schema": json.dumps(schema)})
    _, [reject] = decoder_of(registry.url, "avro")(b"\0\0\0\0\1" + payload)
    assert reject.reason == "invalid_avro"


@pytest.mark.parametrize("password", ["a[s3cr3t]b", "s3cr3t/b", "s3cr3t#b", "s3cr3t?b"])
def test_a_password_that_breaks_its_url_is_refused_without_being_shown(password):
    with pytest.raises(InputError, match="percent-encode") as refusal:
        settings_from(MappingSettings, {"schema_registry_url": f"http://me:{password}@127.0.0.1"})
    assert "s3cr3t" not in str(refusal.value)
