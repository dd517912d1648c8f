"""Running the function of an added type. Secrets are filled into its input and redacted from its result."""

import asyncio
import inspect
import json
import logging
import math
import os
import pkgutil
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from podium_engine.definitions.registry import TaskType, added_type_names, is_plugin, plugin_problems, type_named
from podium_engine.expressions import ExpressionTooLarge, MissingSetting, reveal
from podium_engine.expressions.positions import Position
from podium_engine.expressions.secrets.references import Join
from podium_engine.model.commands import JobDone
from podium_engine.model.errors import Shortage
from podium_engine.model.http.retry_after import seconds_asked
from podium_engine.model.jobs import JOB_LEASE_MS, AddedCall, Postponement
from podium_engine.model.payload import JsonObject, decode, encode
from podium_engine.model.records import Job
from podium_engine.net.address_guard import AddressGuard, AddressRefused
from podium_engine.net.shortages import shortage_behind
from podium_engine.runtime.circuits.outcomes import PeerCall, PeerFailure
from podium_engine.runtime.jobs.handler import JobExecutor, JobSecrets
from podium_engine.runtime.memory import MemoryBudget
from podium_engine.task_types.added.context import JobContext
from podium_engine.task_types.added.errors import OwnOutage, TaskFailed, TryLater
from podium_engine.task_types.added.function import Function, Run
from podium_engine.task_types.added.paid_calls import AbandonedCalls, NoRoomInBudget, PaidCalls
from podium_engine.task_types.added.redaction import ResultRedactor, keys_in
from podium_engine.task_types.added.resources import Resources
from podium_engine.task_types.added.threads import PluginThreads
from podium_engine.task_types.added.url_input import UrlInput

# The command line loads every task type, and these imports would make it load the store.
if TYPE_CHECKING:
    from podium_engine.features.checkpoints.service import Checkpoints
    from podium_engine.features.earlier_tasks.service import EarlierTasks
    from podium_engine.features.files.service import Files
    from podium_engine.features.tokens.meter import TokenMeter

_MAX_REASON_LENGTH = 4000
_MAX_WAIT_SECONDS = 365 * 24 * 3600

_log = logging.getLogger(__name__)


class AddedTypes:
    """The executors of the added types that this server can run, by job kind, and what they share."""

    def __init__(
        self,
        guard: AddressGuard,
        memory: MemoryBudget,
        files: "Files",
        earlier: "EarlierTasks",
        checkpoints: "Checkpoints",
        database_file: Path | None,
        meter: "TokenMeter",
    ) -> None:
        for problem in plugin_problems().values():
            _log.error("%s", problem)
        self._resources = Resources()
        environment = dict(os.environ)
        self.executors = {
            name: AddedExecutor(
                type_named(name),
                guard,
                memory,
                environment,
                self._resources,
                files,
                earlier,
                checkpoints,
                database_file,
                meter,
            )
            for name in added_type_names()
        }

    async def close(self) -> None:
        await asyncio.gather(self._resources.close(), *(each.close() for each in self.executors.values()))


class AddedExecutor(JobExecutor):
    def __init__(
        self,
        task_type: TaskType,
        guard: AddressGuard,
        memory: MemoryBudget,
        environment: Mapping[str, str],
        resources: Resources,
        files: "Files",
        earlier: "EarlierTasks",
        checkpoints: "Checkpoints",
        database_file: Path | None,
        meter: "TokenMeter",
    ) -> None:
        function = task_type.part(Function)
        assert function
        self.at_once = function.at_once
        self._run = function.run
        self._timeout_seconds = function.timeout_seconds
        self._required_inputs = task_type.spec.required_inputs
        self._keys = keys_in(function.secret_variables)
        url = task_type.part(UrlInput)
        self._joins: dict[Position, Join] = {(url.name,): url.join} if url else {}
        self._guard = guard
        self._memory = memory
        self._environment = environment
        self._resources = resources
        self._files = files
        self._earlier = earlier
        self._checkpoints = checkpoints
        self._database_file = database_file
        self._meter = meter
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
            output, size = _as_output(await self._call(job, call, values, redactor))
        except NoRoomInBudget as error:
            return _failure(job, error, redactor)
        except Exception as error:
            failed = _failure(job, error, redactor)
            return failed if isinstance(_unwrapped(error), OwnOutage) else _for_circuit(job, failed)
        until_committed.enter_context(self._memory.reservation("calls")).resize(size)
        return PeerCall(JobDone(job.task_id, job.id, redactor.data(output)))

    async def close(self) -> None:
        self._abandoned.cancel()
        if self._threads:
            await self._threads.close()

    async def _call(self, job: Job, call: AddedCall, values: JsonObject, redactor: ResultRedactor) -> object:
        loop = asyncio.get_running_loop()
        paid = PaidCalls(self._meter, self._abandoned, loop, job, 2 * self._timeout_seconds, redactor)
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
                guard=self._guard,
                progress=call.progress,
                database_file=self._database_file,
                _resources=resources,
                _until_done=until_done,
                _files=self._files,
                _paid_calls=paid,
                _earlier=self._earlier,
                _checkpoints=self._checkpoints,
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


def _unwrapped(error: BaseException) -> BaseException:
    """A library that uses task groups wraps whatever is raised inside them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _failure(job: Job, error: BaseException, redactor: ResultRedactor) -> JobDone:
    """Return the result that an exception stands for, or raise it if it is this server's shortage."""
    assert job.task_id
    error = _unwrapped(error)
    if isinstance(error, Shortage | MemoryError):
        raise error
    if shortage := shortage_behind(error):
        raise Shortage(shortage)
    reason = redactor.message(str(error))[:_MAX_REASON_LENGTH]
    if isinstance(error, TryLater):
        return JobDone(job.task_id, job.id, postponement=_postponement(error, reason))
    if isinstance(error, TaskFailed):
        try:
            output = None if error.output is None else redactor.data(_as_output(error.output)[0])
        except TaskFailed as invalid:
            output, reason = None, f"{reason} {redactor.message(str(invalid))}"
        return JobDone(job.task_id, job.id, output, reason, error.is_terminal)
    if isinstance(error, AddressRefused):
        return JobDone(job.task_id, job.id, error=f"The address is refused: {reason}.", is_terminal=True)
    # Only the frames and the redacted text are logged, since the exception or its cause may quote a secret.
    reason = f"{type(error).__name__}: {reason}"
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    _log.warning("The %s job of the task %s raised %s\n%s", job.kind, job.task_id, reason, frames)
    return JobDone(job.task_id, job.id, error=reason)


def _for_circuit(job: Job, failed: JobDone) -> JobDone | PeerCall:
    """Only a postponement says that the peer is failing. Its reason may quote a run's data, so it is left out."""
    if not failed.postponement:
        return failed
    asked = seconds_asked(failed.postponement.retry_after, job.due_at - JOB_LEASE_MS)
    return PeerCall(failed, PeerFailure("It is down, or asks its callers to wait.", retry_after_seconds=asked))


def _postponement(error: TryLater, reason: str) -> Postponement:
    given = error.retry_after
    if isinstance(given, int | float):
        given = str(math.ceil(min(given, _MAX_WAIT_SECONDS))) if given > 0 else ""
    most = math.ceil(min(error.max_wait_seconds, _MAX_WAIT_SECONDS)) if error.max_wait_seconds > 0 else 0
    return Postponement(reason, str(given or ""), most, progress=error.progress)


def _as_output(value: object) -> tuple[JsonObject, int]:
    """Return the value as plain JSON, and its size. The job has had its effect, so an invalid one is not retried."""
    try:
        output = decode(text := encode(value))
        # The encoder writes null for NaN and the infinities.
        if b"null" in text and output != value:
            json.dumps(value, allow_nan=False, skipkeys=True, default=str)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise TaskFailed(f"The output is not JSON: {error}", is_terminal=True) from None
    if not isinstance(output, dict):
        raise TaskFailed("The output is not a JSON object.", is_terminal=True)
    return output, len(text)
