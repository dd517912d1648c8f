"""Podium's users: those who start runs, workers, and a service that answers by SQS. All note what they are told."""

import asyncio
import itertools
import json

import msgspec

from tests.support.sqs import reply_body
from tests.system.chaos.evidence import HandOut, Reply, Request, Result, Started, now_ms
from tests.system.chaos.flows import GATE, REQUESTS, RESPONSE_SECONDS, input_of
from tests.system.chaos.operators import Operators
from tests.system.chaos.plan import conduct_of_worker, replies_twice

# Real clients have only so many threads. Without a bound, resent requests can keep a slow machine from catching up.
_STARTS_AT_ONCE = 24
_TASKS_AT_ONCE = 64
_POLL_SIZE = 16
# Above this many starts a second, those three grow in proportion.
_BASE_RATE = 75
_ENDINGS = {"TIMED_OUT": "a timeout", "CANCELED": "a cancellation"}


class _Task(msgspec.Struct, rename="camel"):
    task_id: str
    workflow_instance_id: str
    reference_task_name: str
    status: str
    retry_count: int
    input_data: dict


_read_task = msgspec.json.Decoder(_Task).decode
_read_tasks = msgspec.json.Decoder(list[_Task]).decode


class Clients:
    def __init__(self, seed, rate, balancer, aws, told, spawn):
        self._seed, self._api, self._aws, self._told = seed, balancer, aws, told
        self._spawn = spawn
        self._marks = itertools.count(1)
        self._answered = set()
        self._size = max(round(rate / _BASE_RATE), 1)
        self._starters = asyncio.Semaphore(_STARTS_AT_ONCE * self._size)
        self._operators = Operators(balancer, told)
        self._tasks_in_hand = 0
        self.unanswered_starts = 0

    async def start(self, planned):
        self.unanswered_starts += 1
        async with self._starters:
            run_ids = await self._start(planned)
        self.unanswered_starts -= 1
        if run_ids:
            await self._operators.attend_to(planned, run_ids[0])

    async def _start(self, planned):
        started = self._told.starts[planned.key] = Started(planned.flow)
        request = {
            "name": planned.flow,
            "input": input_of(planned.flow, planned.key),
            "idempotencyKey": planned.key,
            "idempotencyStrategy": "RETURN_EXISTING",
        }

        async def send():
            if run_id := await self._api.call("POST", "/workflow", request):
                started.run_ids.append(run_id.decode())

        await (asyncio.gather(send(), send()) if planned.is_doubled else send())
        return started.run_ids

    async def poll(self, server, task_type):
        for number in itertools.count():
            worker_id = f"{server.name}.{task_type}.{number}"
            # A poll for nothing still shows whether its server is back.
            count = min(max(_TASKS_AT_ONCE * self._size - self._tasks_in_hand, 0), _POLL_SIZE * self._size)
            path = f"/tasks/poll/batch/{task_type}?count={count}&timeout=1000&workerid={worker_id}"
            for task in _read_tasks(await self._api.poll(server, path)):
                self._take(task, worker_id)
            if not count:
                await asyncio.sleep(0.1)

    def _take(self, task, worker_id):
        self._told.hand_outs.append(HandOut(task.workflow_instance_id, task.task_id, worker_id))
        self._tasks_in_hand += 1
        self._spawn(self._work(task, worker_id))

    async def _work(self, task, worker_id):
        key, ref = task.input_data["key"], task.reference_task_name
        match conduct_of_worker(self._seed, key, ref, task.retry_count):
            case _ if ref == GATE and key not in self._operators.repaired_keys:
                await self._report(task, worker_id, "FAILED_WITH_TERMINAL_ERROR")
            case "completes":
                await self._report(task, worker_id, "COMPLETED")
            case "fails":
                await self._report(task, worker_id, "FAILED")
            case "reports again":
                await self._report(task, worker_id, "COMPLETED")
                await self._report(task, worker_id, "FAILED", sent_after="another result")
            case "reports twice at once":
                await asyncio.gather(*(self._report(task, worker_id, status) for status in ("COMPLETED", "FAILED")))
            case "reports late":
                await asyncio.sleep(RESPONSE_SECONDS)
                # A retry may have discarded the attempt. The checks report any other that is missing.
                while seen := await self._api.call("GET", f"/tasks/{task.task_id}", tolerate=[404]):
                    if ending := _ENDINGS.get(_read_task(seen).status):
                        await self._report(task, worker_id, "COMPLETED", sent_after=ending)
                        break
                    await asyncio.sleep(0.5)
        self._tasks_in_hand -= 1

    async def _report(self, task, worker_id, status, sent_after=None):
        result = Result(task.workflow_instance_id, task.task_id, status, next(self._marks), sent_after)
        self._told.results.append(result)
        body = {
            "workflowInstanceId": result.run_id,
            "taskId": result.task_id,
            "workerId": worker_id,
            "status": status,
            "outputData": {"mark": result.mark, "trail": f"{task.input_data['trail']}>{result.mark}"},
        }
        takes_next = result.mark % 2
        answer = await self._api.call("POST", "/tasks/update-v2" if takes_next else "/tasks", body)
        if answer is not None:
            result.acknowledged_at = now_ms()
        if takes_next and answer:
            self._take(_read_task(answer), worker_id)

    async def answer_requests(self, reply_queue):
        sqs, queue = self._aws.sqs, await asyncio.to_thread(self._aws.url, REQUESTS)
        replies = await asyncio.to_thread(self._aws.url, reply_queue)
        while True:
            got = await asyncio.to_thread(
                sqs.receive_message, QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=1
            )
            if messages := got.get("Messages"):
                for message in messages:
                    self._answer(json.loads(message["Body"]), replies)
                handles = [{"Id": str(n), "ReceiptHandle": each["ReceiptHandle"]} for n, each in enumerate(messages)]
                await asyncio.to_thread(sqs.delete_message_batch, QueueUrl=queue, Entries=handles)

    def _answer(self, body, queue):
        """Some runs get every reply twice, with a key. The rest get one, which only its SQS id tells from the next."""
        request = Request(body["workflowInstanceId"], f"ask__{body['pass']}")
        self._told.requests.append(request)
        if replies_twice(self._seed, body["key"]):
            for _ in range(2):
                self._spawn(self._reply(body, queue, {"idempotencyKey": request.ref}))
        elif request not in self._answered:
            self._answered.add(request)
            self._spawn(self._reply(body, queue, {}))

    async def _reply(self, request, queue, target):
        run_id, mark = request["workflowInstanceId"], next(self._marks)
        body = reply_body(run_id, "answer", target, mark=mark, trail=f"{request['key']}.{request['pass']}>{mark}")
        sent = await asyncio.to_thread(self._aws.sqs.send_message, QueueUrl=queue, MessageBody=body)
        self._told.replies.append(Reply(run_id, f"answer__{request['pass']}", sent["MessageId"], mark))
