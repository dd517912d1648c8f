"""The job that makes one HTTP call. Secrets are filled in here, in a copy of the input that is never stored."""

from contextlib import ExitStack

import msgspec

from podium_engine.expressions import ExpressionTooLarge, MissingSetting, reveal
from podium_engine.expressions.escaping.body_text import UnsafeValue
from podium_engine.model.commands import JobDone
from podium_engine.model.http.charsets import CharsetError
from podium_engine.model.jobs import JOB_LEASE_MS, HttpCall
from podium_engine.model.records import Job
from podium_engine.net.address_guard import AddressGuard
from podium_engine.runtime.circuits.outcomes import PeerCall
from podium_engine.runtime.jobs.handler import JobExecutor, JobHandler, JobSecrets
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.task_types.http.calls import HttpCaller
from podium_engine.task_types.http.failures import call_failure
from podium_engine.task_types.http.peer_health import PeerWatch, path_of
from podium_engine.task_types.http.requests import secret_joins


class HttpExecutor(JobExecutor):
    def __init__(self, guard: AddressGuard, memory: MemoryBudget) -> None:
        self._caller = HttpCaller(guard, memory)

    async def perform(self, job: Job, until_committed: ExitStack, secrets: JobSecrets) -> JobDone | PeerCall:
        assert job.task_id
        call = msgspec.json.decode(job.payload, type=HttpCall)
        known = await secrets.values(call.secret_uses)
        watch = PeerWatch(now=job.due_at - JOB_LEASE_MS)
        try:
            values = reveal(call.input, call.secret_uses, known, secret_joins(call.input, call.secret_uses))
            redactor = secrets.redactor(call.secret_uses)
            result = await self._caller.call(
                values, until_committed, redactor, is_poll=call.is_poll, stored=call.input, watch=watch
            )
        except ExpressionTooLarge as error:
            return JobDone(job.task_id, job.id, error=f"The request is too large: {error}")
        except MissingSetting as error:
            return JobDone(job.task_id, job.id, error=str(error))
        except (CharsetError, UnsafeValue) as error:
            result = call_failure(str(error))
        return watch.outcome(JobDone(job.task_id, job.id, result.output, result.error))

    async def close(self) -> None:
        await self._caller.close()


HANDLER = JobHandler("http", HttpExecutor, at_once=256, path_of=path_of)
