"""Running the function of an added type. Secrets are filled into its input and redacted from its result."""

import asyncio
import inspect
import logging
import pkgutil
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from podium_engine.definitions.registry import TaskType, added_type_names, is_plugin, plugin_problems, type_named
from podium_engine.expressions import ExpressionTooLarge, MissingSetting, reveal
from podium_engine.expressions.positions import Position
from podium_engine.expressions.secrets.references import Join
from podium_engine.model.commands import JobDone
from podium_engine.model.jobs import AddedCall
from podium_engine.model.payload import JsonObject
from podium_engine.model.records import Job
from podium_engine.net.address_guard import AddressGuard
from podium_engine.runtime.circuits.outcomes import PeerCall
from podium_engine.runtime.jobs.handler import JobExecutor, JobSecrets
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.task_types.added.context import JobContext
from podium_engine.task_types.added.errors import OwnOutage, TaskFailed
from podium_engine.task_types.added.function import Function, Run
from podium_engine.task_types.added.outcomes import as_output, failure, for_circuit, unwrapped
from podium_engine.task_types.added.paid_calls import AbandonedCalls, NoRoomInBudget, PaidCalls
from podium_engine.task_types.added.redaction import ResultRedactor, keys_in
from podium_engine.task_types.added.resources import Resources
from podium_engine.task_types.added.threads import PluginThreads
from podium_engine.task_types.added.url_input import UrlInput
from podium_engine.task_types.added.variables import variables_of

# The command line loads every task type, and these imports would make it load the store.
if TYPE_CHECKING:
    from podium_engine.features.checkpoints.service import Checkpoints
    from podium_engine.features.earlier_tasks.service import EarlierTasks
    from podium_engine.features.files.service import Files
    from podium_engine.features.messaging.grants import Grants
    from podium_engine.features.tokens.meter import TokenMeter

_log = logging.getLogger(__name__)


class ServerParts(NamedTuple):
    """The parts of the server that added types use."""

    guard: AddressGuard
    memory: MemoryBudget
    files: "Files"
    earlier: "EarlierTasks"
    checkpoints: "Checkpoints"
    database_file: Path | None
    meter: "TokenMeter"
    grants: "Grants"


class AddedTypes:
    """The executors of the added types that this server can run, by job kind, and what they share."""

    def __init__(self, server: ServerParts) -> None:
        for problem in plugin_problems().values():
            _log.error("%s", problem)
        self._resources = Resources()
        environment = variables_of(server.grants.namespace)
        self.executors = {
            name: AddedExecutor(type_named(name), server, environment, self._resources) for name in added_type_names()
        }

    async def close(self) -> None:
        await asyncio.gather(self._resources.close(), *(each.close() for each in self.executors.values()))


class AddedExecutor(JobExecutor):
    def __init__(
        self, task_type: TaskType, server: ServerParts, environment: Mapping[str, str], resources: Resources
    ) -> None:
        function = task_type.part(Function)
        assert function
        self.at_once = function.at_once
        self._run = function.run
        self._timeout_seconds = function.timeout_seconds
        self._required_inputs = task_type.spec.required_inputs
        self._keys = keys_in(function.secret_variables, environment)
        url = task_type.part(UrlInput)
        self._joins: dict[Position, Join] = {(url.name,): url.join} if url else {}
        self._server = server
        self._environment = environment
        self._resources = resources
        self._abandoned = AbandonedCalls()
        self._threads = PluginThreads(task_type.spec.name) if is_plugin(task_type.spec.name) else None

    async def perform(self, job: Job, until_committed: ExitStack, secrets: JobSecrets) -> JobDone | PeerCall:
        assert job.task_id
        call = msgspec.json.decode(job.payload, type=AddedCall)
        if absent := [name for name in self._required_inputs if call.input.get(name) in (None, "")]:
            return JobDone(job.task_id, job.id, error=f"The input lacks {', '.join(absent)}.", is_terminal=True)
        known = await secrets.values(call.secret_uses)
        try:
            values = reveal(call.input, call.secret_uses, known, self._joins)
        except (ExpressionTooLarge, MissingSetting) as error:
            return JobDone(job.task_id, job.id, error=str(error))
        redactor = ResultRedactor(secrets.redactor(call.secret_uses), self._keys)
        try:
            output, size = as_output(await self._call(job, call, values, redactor))
        except NoRoomInBudget as error:
            return failure(job, error, redactor)
        except Exception as error:
            failed = failure(job, error, redactor)
            return failed if isinstance(unwrapped(error), OwnOutage) else for_circuit(job, failed)
        until_committed.enter_context(self._server.memory.reservation("calls")).resize(size)
        return PeerCall(JobDone(job.task_id, job.id, redactor.data(output)))

    async def close(self) -> None:
        self._abandoned.cancel()
        if self._threads:
            await self._threads.close()

    async def _call(self, job: Job, call: AddedCall, values: JsonObject, redactor: ResultRedactor) -> object:
        loop = asyncio.get_running_loop()
        paid = PaidCalls(self._server.meter, self._abandoned, loop, job, 2 * self._timeout_seconds, redactor)
        invoke = partial(self._invoke, await self._function(), job, call, values, paid, loop)
        try:
            async with asyncio.timeout(self._timeout_seconds) as limit:
                return await (self._threads.call(invoke) if self._threads else invoke(self._resources))
        except TimeoutError:
            if not limit.expired():
                raise
        reason = f"The {job.kind} call did not end within its limit of {self._timeout_seconds:g} seconds."
        if self._threads and await self._threads.replace_if_blocked():
            reason += " The plugin is blocking its event loop, so the call could not be cancelled, and may yet finish."
        raise TaskFailed(reason)

    async def _invoke(
        self,
        run: Run,
        job: Job,
        call: AddedCall,
        values: JsonObject,
        paid: PaidCalls,
        server_loop: asyncio.AbstractEventLoop,
        resources: Resources,
    ) -> object:
        assert job.task_id
        with ExitStack() as until_done:
            context = JobContext(
                workflow_id=job.execution_id,
                root_workflow_id=job.root_id,
                task_id=job.task_id,
                task_reference_name=call.ref,
                retry_count=call.retry_count,
                iteration=call.iteration,
                environment=self._environment,
                guard=self._server.guard,
                progress=call.progress,
                database_file=self._server.database_file,
                namespace=self._server.grants.namespace.name,
                _grants=self._server.grants,
                _resources=resources,
                _until_done=until_done,
                _files=self._server.files,
                _paid_calls=paid,
                _earlier=self._server.earlier,
                _checkpoints=self._server.checkpoints,
                _server_loop=server_loop,
            )
            try:
                if not inspect.isawaitable(result := run(values, context)):
                    raise TaskFailed(f"The function of {job.kind} must be declared with `async def`.", is_terminal=True)
                return await result
            except (SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
                # These would stop the event loop, or leave the job without a result.
                raise TaskFailed(f"The function of {job.kind} raised {type(error).__name__}.") from None

    async def _function(self) -> Run:
        if isinstance(self._run, str):
            try:
                # Importing a large library would hold the event loop.
                run: Run = await asyncio.to_thread(_imported, self._run)
            except ImportError as error:
                raise TaskFailed(f"The function {self._run} could not be imported: {error}") from error
            self._run = run
        return self._run


def _imported(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:
        raise ImportError(f"{type(error).__name__}: {error}") from error
