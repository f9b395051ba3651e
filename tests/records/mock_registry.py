"""As much of a Schema Registry as serializers and the decoder use, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class MockRegistry:
    def __init__(self):
        self.schemas, self.subjects = [], {}
        self.outage = None  # an HTTP status to answer with, or "drop"
        self.refused = 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, entry):
        self.schemas.append(entry)
        self.subjects[subject] = {
            **entry,
            "id": len(self.schemas),
            "version": 1,
            "subject": subject,
        }
        return self.subjects[subject]

    def serializer(self, kind, schema):
        """confluent-kafka's own, so that the wire format is not this suite's idea of it."""
        from confluent_kafka.schema_registry import SchemaRegistryClient
        from confluent_kafka.schema_registry.avro import AvroSerializer
        from confluent_kafka.schema_registry.json_schema import JSONSerializer
        from confluent_kafka.serialization import MessageField, SerializationContext

        client = SchemaRegistryClient({"url": self.url})
        text = json.dumps(schema) if isinstance(schema, dict) else schema
        write = AvroSerializer(client, text) if kind == "avro" else JSONSerializer(text, client)
        return lambda value: write(value, SerializationContext("events", MessageField.VALUE))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, parts = self.server.registry, urlsplit(self.path).path.split("/")[1:]
        if registry.outage:
            registry.refused += 1
            if registry.outage != "drop":
                self._answer(registry.outage, {"error_code": registry.outage, "message": "down"})
        elif parts[:2] == ["schemas", "ids"] and 0 < int(parts[2]) <= len(registry.schemas):
            self._answer(200, registry.schemas[int(parts[2]) - 1])
        elif parts[0] == "subjects" and parts[1] in registry.subjects:
            self._answer(200, registry.subjects[parts[1]])
        else:
            self._answer(404, {"error_code": 40403, "message": "Schema not found"})

    def do_POST(self):
        entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(200, self.server.registry.register(self.path.split("/")[2], entry))

    def _answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def schema_of(kind, *extra):
    """Of an event with `user`, `action` and the extra fields, all text."""
    names = ["user", "action", *extra]
    if kind == "avro":
        fields = [{"name": name, "type": "string"} for name in names]
        return {"type": "record", "name": "Event", "fields": fields}
    properties = {name: {"type": "string"} for name in names}
    return {"title": "Event", "type": "object", "properties": properties}
