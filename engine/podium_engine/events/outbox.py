"""Sending the messages of EVENT tasks. Each was committed with its task, and is delivered at least once."""

import json
import random
from collections.abc import Mapping

import msgspec

from podium_engine.events.brokers import Broker, SendFailed
from podium_engine.expressions import reveal
from podium_engine.model.commands import JobDone
from podium_engine.model.jobs import Publication
from podium_engine.model.records import Job
from podium_engine.runtime.jobs import TryAgain

MAX_TRIES = 10
_FIRST_BACKOFF_MS = 500
_MAX_BACKOFF_MS = 60_000


class Outbox:
    def __init__(self, brokers: Mapping[str, Broker], secrets: Mapping[str, str]) -> None:
        self._brokers = brokers
        self._secrets = secrets

    async def publish(self, job: Job) -> JobDone | TryAgain:
        assert job.task_id
        message = msgspec.json.decode(job.payload, type=Publication)
        try:
            await self._send(job, message)
        except SendFailed as failure:
            if failure.is_final or job.attempts >= MAX_TRIES:
                return JobDone(job.task_id, job.id, error=f"Could not publish to {message.sink}. {failure}")
            backoff_ms = min(_FIRST_BACKOFF_MS * 2 ** (job.attempts - 1), _MAX_BACKOFF_MS)
            return TryAgain(random.randint(backoff_ms // 2, backoff_ms))
        return JobDone(job.task_id, job.id)

    async def _send(self, job: Job, message: Publication) -> None:
        provider, _, destination = message.sink.partition(":")
        if provider == "sqs" and provider not in self._brokers:
            raise SendFailed("SQS is off. Set PODIUM_SQS_ENABLED=true on every decider.", is_final=True)
        if provider not in self._brokers or not destination:
            raise SendFailed("A sink is 'sqs:<name, URL or ARN>' or 'conductor[:name]'.", is_final=True)
        # Escaped to ASCII, since SQS refuses some characters that JSON allows.
        body = json.dumps(reveal(message.body, message.secret_uses, self._secrets), separators=(",", ":"))
        await self._brokers[provider].send(destination, body, message_id=job.id, group_id=job.execution_id)
