"""The image's health check: fails unless the service in this container passes /healthz."""

import os
import sys
from http.client import HTTPConnection

host = os.environ.get("SEQSTREAM_HTTP_HOST") or "127.0.0.1"
host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
connection = HTTPConnection(host, int(os.environ.get("SEQSTREAM_HTTP_PORT") or 8000))
connection.request("GET", "/healthz")
response = connection.getresponse()
print(response.read().decode(), end="")
sys.exit(response.status != 200)
