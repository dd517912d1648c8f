"""What stays the same while the server is replaced: its peers, its folder and its clock."""

import contextlib
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from standardwebhooks import Webhook

from tests.support.api import Api
from tests.support.definitions import workflow
from tests.support.embedded import Clock
from tests.support.postgres import query
from tests.support.sqs import Aws
from tests.support.waiting import eventually
from tests.support.web_stub import WebStub
from tests.upgrade.released import NO_FOLLOW_UPS

# The time that passes after the upgrade, before any case goes on. No case lets more than a minute pass by itself.
DOWNTIME_SECONDS = 120
SIGNING_SECRET = "whsec_c2lnbmluZyBzZWNyZXQgb2YgdGhlIHVwZ3JhZGU="


@dataclass
class Site:
    url: str
    clock: Clock
    aws: Aws
    folder: Path
    # The first answers 503 before the upgrade, and the second does not answer. Afterwards both answer 200.
    failing: WebStub
    silent: WebStub
    # The released server, and later the present one.
    podium: Api = None

    @property
    def archive(self):
        return self.folder / "archive"

    @contextlib.contextmanager
    def without_follow_ups(self):
        (self.folder / NO_FOLLOW_UPS).touch()
        yield
        (self.folder / NO_FOLLOW_UPS).unlink()

    def wait_for_a_failed_try(self, sink):
        """The released API does not show a message's first failure."""
        sql = f"SELECT 1 FROM outbox WHERE sink = '{sink}' AND last_error IS NOT NULL"
        if not self.url.startswith("sqlite"):
            eventually(lambda: query(self.url, sql))
            return
        with contextlib.closing(sqlite3.connect(self.url.removeprefix("sqlite:///"))) as connection:
            eventually(lambda: connection.execute(sql).fetchall())

    def start(self, name, *tasks, input=None, **fields):
        """Register a workflow, and start it."""
        self.podium.register(workflow(*tasks, name=name, **fields))
        return self.podium.start(name, input)

    def finish(self, run_id, *task_types, status="COMPLETED"):
        """Complete a task of each type, with an output that names it. Give the run once it has the status."""
        self.complete(*task_types)
        return self.podium.wait_for(run_id, status)

    def complete(self, *task_types):
        for task_type in task_types:
            self.podium.complete(task_type, {"by": task_type})

    def handle(self, name, event, action, /, **fields):
        handler = {"name": name, "event": event, "active": True, "actions": [{"action": action, action: fields}]}
        self.podium.call("POST", "/event", handler)

    def call_webhook(self, name, message_id, body):
        at = datetime.fromtimestamp(self.clock.now // 1000, UTC)
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(self.clock.now // 1000),
            "webhook-signature": Webhook(SIGNING_SECRET).sign(message_id, at, body),
        }
        return self.podium.http.post(f"/podium/webhooks/{name}", content=body, headers=headers).raise_for_status()


def calls(stub, path, count):
    """Wait for this many requests to the path."""

    def found():
        return [request for request in stub.requests if request.path == path]

    eventually(lambda: len(found()) >= count, what=found)
    return found()
