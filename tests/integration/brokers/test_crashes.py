"""Killing the broker or Podium in the middle of many replies. At the reduced size, only Redis runs."""

import contextlib
import signal
import sqlite3
import time

import pytest

from tests.integration.brokers.replies import counts_in, reply
from tests.integration.brokers.servers import SERVERS
from tests.support.definitions import wait, workflow
from tests.support.waiting import eventually, size

RUNS, REPLIES_PER_RUN, KEYS = size(1000, 60), 10, 4
CASES = [
    pytest.param(kind, scheme, id=scheme)
    for kind in SERVERS
    for scheme in kind.durable_schemes
    if size(True, kind.name == "redis")
]


@pytest.mark.scaled
@pytest.mark.timeout(size(1800, 180))
@pytest.mark.parametrize("victim", ["broker", "podium"])
@pytest.mark.parametrize(("kind", "scheme"), CASES)
def test_no_reply_is_lost_or_applied_twice(broker_servers, launch, tmp_path, kind, scheme, victim):
    server, database = broker_servers(kind), tmp_path / "podium.db"
    queue = server.new_queue(scheme)
    podium = launch("--db", f"sqlite:///{database}", PODIUM_COMPLETED_SOURCES=queue.source, **server.variables)
    # A reply names no task, so it ends whichever WAIT is open, and only its id can reveal a repeat. The last WAIT gets
    # no reply, so it would take one that was applied twice. A loop would run a script for each reply.
    podium.register(workflow(*(wait(f"w{n}", allowIdenticalReplies=True) for n in range(REPLIES_PER_RUN + 1))))
    run_ids = [podium.start("flow") for _ in range(RUNS)]
    server.wait_for_listener(podium, queue)

    def publish(counts):
        for key in range(KEYS):
            bodies = [reply(run_id, None, n=n) for n in counts for run_id in run_ids[key::KEYS]]
            server.publish(queue, bodies, f"key-{key}")

    def count(query):
        with contextlib.closing(sqlite3.connect(database)) as connection:
            return connection.execute(query).fetchone()[0]

    def applied():
        return count("SELECT count(*) FROM message_history WHERE outcome = 'APPLIED'")

    def taken():
        """No other reply can have been acknowledged. This counts those that are kept for later too."""
        return count("SELECT count(*) FROM message_history")

    # Podium is stopped meanwhile, or it would keep up with the producer and have little in flight.
    podium.process.send_signal(signal.SIGSTOP)
    publish(range(REPLIES_PER_RUN - 1))
    podium.process.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + size(600, 60)
    while taken() < 2 * RUNS:
        assert time.monotonic() < deadline, podium.log
        time.sleep(size(0.05, 0.005))
    (server if victim == "broker" else podium).kill()
    left = RUNS * (REPLIES_PER_RUN - 1) - taken()
    print(f"The {victim} was killed with at least {left} replies unacknowledged.")
    # At the reduced size, a few batches hold them all.
    assert size(left >= RUNS, True), "The broker was drained before the kill."
    server.start() if victim == "broker" else podium.boot()
    publish([REPLIES_PER_RUN - 1])

    eventually(lambda: applied() >= RUNS * REPLIES_PER_RUN, size(900, 90), lambda: (applied(), podium.log))
    eventually(lambda: not server.unacknowledged(queue), 120)
    counts = {run_id: counts_in(podium.run(run_id)) for run_id in run_ids}
    assert {run_id: each for run_id, each in counts.items() if each != list(range(REPLIES_PER_RUN))} == {}
    # These messages have no ids, so on RabbitMQ one whose acknowledgement was lost is left to an operator.
    in_doubt = count("SELECT count(*) FROM message_history WHERE detail LIKE 'This may be a repeat%'")
    print(f"{in_doubt} replies may be repeats.")
    assert (applied(), podium.get("/podium/dead-letters")["totalHits"]) == (RUNS * REPLIES_PER_RUN, in_doubt)
