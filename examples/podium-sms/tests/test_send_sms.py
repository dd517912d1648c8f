"""The plugin against a local gateway. Install it and pytest beside Podium, and run `pytest`."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

SMS = {"name": "sms", "taskReferenceName": "sms", "type": "SEND_SMS", "inputParameters": {"to": "555", "text": "Hi"}}


@pytest.fixture
def gateway(monkeypatch):
    """The messages that a gateway has received. It refuses the first for two minutes."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(429 if len(received) == 1 else 200)
            self.send_header("Retry-After", "120")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b'{"id": "m-1"}')

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("SMS_GATEWAY_URL", f"http://127.0.0.1:{server.server_port}/messages")
        yield received
        server.shutdown()


def test_a_message_waits_for_a_busy_gateway(podium, gateway):
    podium.allow("SEND_SMS")
    began = podium.now

    run = podium.run({"name": "notify", "tasks": [SMS]})

    assert (run.status, run.output) == ("COMPLETED", {"messageId": "m-1"})
    assert gateway == [{"to": "555", "text": "Hi"}] * 2
    assert podium.now - began == timedelta(minutes=2)
