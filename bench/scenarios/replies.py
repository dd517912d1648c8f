"""How many tasks a second SQS messages can complete. It needs a local SQS that is fast, such as ElasticMQ."""

import asyncio
import json
import secrets
import signal
import time

import asyncpg
import boto3

from bench.lab import Lab
from bench.programs import NO_AWS, until
from bench.workloads import definition, system


async def measure(lab: Lab) -> None:
    if not (port := lab.options.sqs_port):
        print("  Left out: give the port of a local SQS as --sqs-port.")
        return
    endpoint, prefix, database_url = (
        f"http://127.0.0.1:{port}",
        f"bench_{secrets.token_hex(4)}_",
        await lab.new_database(),
    )
    variables = {"AWS_ENDPOINT_URL": endpoint, "PODIUM_SQS_ENABLED": "true", "PODIUM_SQS_QUEUE_PREFIX": prefix}
    server, database = await lab.podium(database_url, **variables), await lab.connect(database_url)
    keys = NO_AWS["AWS_ACCESS_KEY_ID"], NO_AWS["AWS_SECRET_ACCESS_KEY"]
    sqs = boto3.Session(*keys, region_name="us-east-1").client("sqs", endpoint_url=endpoint)
    queue_url = sqs.create_queue(QueueName=f"{prefix}COMPLETED")["QueueUrl"]

    async def all_ended() -> bool:
        await asyncio.sleep(0.05)
        return not await database.fetch("SELECT 1 FROM open_tasks LIMIT 1")

    rates = []
    for _ in range(1 + lab.options.rounds):
        clients = [await lab.client(server.url) for _ in range(20)]
        await clients[0].call("PUT", "/metadata/workflow", [definition("paying", system("WAIT", "pay"))])
        run_ids: list[str] = []
        for _ in range(lab.scaled(250)):
            started = await asyncio.gather(*(each.call("POST", "/workflow", {"name": "paying"}) for each in clients))
            run_ids += map(bytes.decode, started)
        # The queue is filled first, so that the sender does not share the machine with what is measured.
        server.program.signal_all(signal.SIGSTOP)
        for first in range(0, len(run_ids), 10):
            ten = run_ids[first : first + 10]
            sqs.send_message_batch(
                QueueUrl=queue_url, Entries=[{"Id": each, "MessageBody": reply_to(each)} for each in ten]
            )
        began = time.perf_counter()
        server.program.signal_all(signal.SIGCONT)
        await until(all_ended, "every reply to be applied")
        rates.append(len(run_ids) / (time.perf_counter() - began))
    await require_own_replies(database)
    lab.report("Tasks completed by SQS messages", rates[1:], "/s")


async def require_own_replies(database: "asyncpg.Connection[asyncpg.Record]") -> None:
    if await database.fetch(
        "SELECT 1 FROM executions WHERE status != 'COMPLETED' OR output::json->>'paid' != id::text"
    ):
        raise RuntimeError("A run did not end with its own reply.")


def reply_to(run_id: str) -> str:
    return json.dumps({"externalId": json.dumps({"workflowId": run_id, "taskRefName": "pay"}), "paid": run_id})
