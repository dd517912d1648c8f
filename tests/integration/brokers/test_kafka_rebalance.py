"""A second Podium joins the consumer group in the middle of many replies, and then leaves it or is killed."""

import asyncio
import signal
import time

import asyncpg
import pytest

from tests.integration.brokers.replies import counts_in, reply
from tests.integration.brokers.servers.kafka import KafkaServer
from tests.support.definitions import wait, workflow
from tests.support.waiting import eventually, size

RUNS, REPLIES_PER_RUN = size(1000, 20), 10


@pytest.mark.scaled
@pytest.mark.timeout(size(1800, 180))
@pytest.mark.parametrize("leaving", size(["terminate", "kill"], ["kill"]))
def test_no_reply_is_lost_or_applied_twice_in_a_rebalance(broker_servers, launch, postgres_url, leaving):
    kafka = broker_servers(KafkaServer)
    queue = kafka.new_queue("kafka")

    def serve():
        return launch("--db", postgres_url, PODIUM_COMPLETED_SOURCES=queue.source, **kafka.variables)

    first = serve()
    # A reply that is out of order would be kept, and a repeat that is not recognised would become a dead letter.
    first.register(workflow(*(wait(f"w{n}") for n in range(REPLIES_PER_RUN))))
    run_ids = [first.start("flow") for _ in range(RUNS)]
    counts = iter(range(REPLIES_PER_RUN))

    def publish(rounds):
        async def send(producer):
            replies = [(reply(run_id, f"w{n}", n=n), run_id.encode()) for n in numbers for run_id in run_ids]
            await asyncio.gather(*[await producer.send(queue.name, *each) for each in replies])

        numbers = [next(counts) for _ in range(rounds)]
        kafka.produce(send)

    def applied():
        async def count():
            connection = await asyncpg.connect(postgres_url)
            try:
                return await connection.fetchval("SELECT count(*) FROM message_history WHERE outcome = 'APPLIED'")
            finally:
                await connection.close()

        return asyncio.run(count())

    def wait_for(rounds):
        deadline = time.monotonic() + size(600, 60)
        # Each count opens a connection, so a faster poll would slow the servers down.
        while applied() < rounds * RUNS:
            assert time.monotonic() < deadline, first.log
            time.sleep(size(0.5, 0.05))

    # The second server is frozen until the group has dropped it, so that it joins at once when there is a backlog.
    second = serve()
    second.process.send_signal(signal.SIGSTOP)
    eventually(lambda: kafka.member_count(queue) == 1, 60)
    publish(6)
    wait_for(0.5)
    second.process.send_signal(signal.SIGCONT)
    eventually(lambda: kafka.member_count(queue) == 2, 60)
    joined_at = applied()
    publish(3)
    wait_for(joined_at / RUNS + 1)
    getattr(second.process, leaving)()
    print(f"The second server joined after {joined_at} replies, and left after {applied()}.")
    publish(1)

    wait_for(REPLIES_PER_RUN)
    eventually(lambda: not kafka.unacknowledged(queue), 120)
    seen = {run_id: counts_in(first.run(run_id)) for run_id in run_ids}
    assert {run_id: each for run_id, each in seen.items() if each != list(range(REPLIES_PER_RUN))} == {}
    assert (applied(), first.dead_letters()) == (RUNS * REPLIES_PER_RUN, [])
    assert first.get("/podium/messages", outcome="KEPT")["results"] == []
