"""The work that a reply takes."""

import json

import pytest

from podium_engine.model.messages import Origin
from podium_engine.runtime.commit.run_store import DatabaseRunStore
from tests.support.definitions import wait, workflow


@pytest.mark.parametrize("key", [{}, {"idempotencyKey": "pay-1"}])
def test_a_reply_takes_one_round_of_loading(podium, monkeypatch, key):
    run_id, rounds, load = podium.start(workflow(wait("pay"))), [], DatabaseRunStore.load
    monkeypatch.setattr(DatabaseRunStore, "load", lambda *arguments: rounds.append(arguments) or load(*arguments))
    body = json.dumps({"externalId": {"workflowId": run_id, "taskRefName": "pay", **key}})

    podium.on_loop(podium.engine.messaging.dispatcher.reply(Origin("redis:done", "1-1", body, "COMPLETED")))

    assert (len(rounds), podium.status(run_id)) == (1, "COMPLETED")
