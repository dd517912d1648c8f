"""What `GET /podium/handlers` says of a handler's outcomes, and of the messages that wait for it."""

import json
import uuid

from podium_engine.features.messaging.health import queries
from podium_engine.model.messages import Origin
from tests.integration.messaging.test_dead_letters import replay
from tests.integration.messaging.test_replays import starts
from tests.support.definitions import event, wait, workflow
from tests.support.waiting import eventually


def add(server, name, *workflows, **fields):
    handler = {"name": name, "event": f"conductor:{name}:e", "active": True, "actions": starts(*workflows)} | fields
    server.call("POST", "/event", handler)
    return handler


def deliver(server, handler, **body):
    async def handle():
        dispatcher = server.engine.messaging.dispatcher
        origin = Origin(handler["event"], str(uuid.uuid4()), json.dumps(body))
        await dispatcher.handle(origin, await dispatcher.handlers_of(origin.source))

    server.on_loop(handle())
    return health(server, handler["name"])


def health(server, name):
    return next(each for each in server.get("/podium/handlers") if each["name"] == name)


def test_a_handler_is_failing_until_it_applies_a_message(shared_podium):
    server = shared_podium
    handler = add(server, "orders", "late", condition="$.n > 0")
    assert (health(server, "orders")["failing"], "lastOutcome" in health(server, "orders")) == (False, False)

    failed = deliver(server, handler, n=1)
    assert (failed["failing"], failed["lastOutcome"]["outcome"]) == (True, "DEAD_LETTER")
    assert "late" in failed["lastOutcome"]["detail"]

    skipped = deliver(server, handler, n=0)
    assert (skipped["lastOutcome"]["outcome"], skipped["lastFailure"]) == ("SKIPPED", failed["lastOutcome"])

    [letter] = (each for each in server.dead_letters() if each["handler"] == "orders")
    replay(server, letter)
    server.register(workflow(wait("w"), name="late"))
    replay(server, letter)
    mended = health(server, "orders")
    assert (mended["failing"], mended["lastOutcome"]["outcome"], "lastFailure" in mended) == (False, "APPLIED", False)


def test_an_action_that_is_applied_does_not_hide_one_that_fails(shared_podium):
    server = shared_podium
    server.register(workflow(wait("w"), name="known"))
    handler = add(server, "both", "unknown", "known")
    assert deliver(server, handler)["failing"]

    server.register(workflow(wait("w"), name="unknown"))
    assert not deliver(server, handler)["failing"]


def test_the_messages_that_wait_for_an_inactive_handler_are_counted_up_to_a_limit(podium, clock, monkeypatch):
    podium.register(workflow(wait("w"), name="target"))
    handler = add(podium, "idle", "target", active=False)
    add(podium, "other", "target", active=False)
    for _ in range(3):
        podium.start(workflow(event("e", "conductor"), name="idle"))
        clock.advance(10)

    def waiting(name="idle"):
        found = health(podium, name)
        return found["waitingMessages"], found["oldestWaitingAgeMs"], found.get("hasMoreWaiting", False)

    assert (waiting(), waiting("other")) == ((3, 30_000, False), (0, 0, False))
    monkeypatch.setattr(queries, "MAX_COUNTED", 2)
    assert waiting() == (2, 30_000, True)

    podium.call("PUT", "/podium/handlers/idle/pause")
    podium.call("PUT", "/event", handler | {"active": True})
    eventually(lambda: waiting() == (3, 30_000, False), what=waiting)
    podium.call("PUT", "/podium/handlers/idle/resume")
    eventually(lambda: waiting() == (0, 0, False), what=waiting)
