"""Sending commands to runs, and refusing requests while too many commands wait."""

import asyncio
import time
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from podium_engine.model.access.limits import NO_LIMITS, Limits
from podium_engine.model.commands import Command, JobDone, ScriptsDone, Start, Terminate, TerminateWithRoot, Wake
from podium_engine.model.errors import Full, no_such_workflow
from podium_engine.model.ids import Ids
from podium_engine.model.payload import encode
from podium_engine.model.records import is_id
from podium_engine.model.requests import StartWorkflowRequest
from podium_engine.runtime.commit.load import Amount
from podium_engine.runtime.commit.loop import CommitLoop
from podium_engine.runtime.commit.pending import FollowUpLatch, NextPoll, PendingCommand

# How long a request waits for its follow-ups: starting children, notifying parents and running scripts. They still
# happen if this time runs out.
FOLLOW_UP_SECONDS = 2.0
# Requests are refused above either limit. Starts are refused at half of it, so that task results, which reduce the
# load, are still accepted. Follow-ups do not count, and a termination is never refused.
MAX_COMMANDS_IN_FLIGHT = 4000
MAX_BYTES_IN_FLIGHT = 128 * 1024 * 1024
# On an overloaded machine even a short queue is slow, and callers that time out and retry would lengthen it. So starts
# are also refused while commands wait longer than this.
MAX_WAIT_FOR_STARTS_SECONDS = 2
# Up to this size, a start is refused early only for the number of commands, and not for the bytes of others.
_SMALL_START_BYTES = 16 * 1024
# Below this share of the limits, nothing is refused.
_LEAST_LOAD = 0.05
# Once the load has reached a quarter of a limit, a root with this share of the limit gets no more. Its callers are thus
# refused before any other run's start is.
_BUSY_ROOT_LOAD = 0.05
_FOLLOW_UPS = (Wake, JobDone, ScriptsDone, TerminateWithRoot)

# The caller of the request that is being served, so that no route has to remember to name them. It becomes the actor of
# each command that is submitted or sent without one. Background work has none, and sets `Command.actor` itself.
request_actor: ContextVar[str | None] = ContextVar("request_actor", default=None)
# That caller's limits. Each command that is submitted carries them to the decider, and the services that follow one
# run to another, such as recovery, stay within them.
request_limits: ContextVar[Limits] = ContextVar("request_limits", default=NO_LIMITS)


class Commands:
    def __init__(self, loop: CommitLoop, ids: Ids) -> None:
        self._loop = loop
        self._ids = ids

    def new_id(self) -> str:
        return self._ids.new(time.time_ns() // 1_000_000)

    @property
    def is_overloaded(self) -> bool:
        """Whether even task results are refused."""
        return _load(self._loop.callers.total) >= 1

    async def start(
        self,
        request: StartWorkflowRequest,
        *,
        event: str | None = None,
        once_key: str | None = None,
        actor: str | None = None,
    ) -> str:
        """Start a run and return its id. Starts that share a `once_key` (see `receipt_key`) create only one run."""
        execution_id: str = await self.submit(self.new_id(), Start(request, event, once_key, actor=actor))
        return execution_id

    async def submit(self, execution_id: str, command: Command, *, next_poll: NextPoll | None = None) -> Any:
        """Return the command's result once it has committed and its follow-ups have finished or timed out."""
        if not is_id(execution_id):
            raise no_such_workflow(execution_id)
        if (limits := request_limits.get()) is not NO_LIMITS and limits.is_partial:
            command = replace(command, limits=limits._replace(namespaces=None))
        latch, answer = FollowUpLatch(), asyncio.get_running_loop().create_future()
        self._post(PendingCommand(execution_id, command, answer, (latch,), next_poll=next_poll, is_request=True))
        result = await answer
        if latch.open:
            await latch.wait(FOLLOW_UP_SECONDS)
        return result

    def send(
        self, execution_id: str, command: Command, latches: tuple[FollowUpLatch, ...] = (), *, root_id: str = ""
    ) -> "asyncio.Future[Any]":
        """Queue a command without the overload check. The future completes when the command itself has committed."""
        answer = asyncio.get_running_loop().create_future()
        self._post(PendingCommand(execution_id, command, answer, latches, root_id=root_id))
        return answer

    def post(self, execution_id: str, command: Command) -> None:
        """Queue a command that is safe to lose. It is tried once, and its result is discarded."""
        self._post(PendingCommand(execution_id, command, None))

    def _post(self, entry: PendingCommand) -> None:
        """Every command is measured here, so that no route or job can bypass the limits on bytes."""
        if entry.answer and (actor := request_actor.get()) and not entry.command.actor:
            entry.command = replace(entry.command, actor=actor)
        entry.size = len(encode(entry.command))
        entry.is_follow_up = not entry.is_request and isinstance(entry.command, _FOLLOW_UPS)
        if entry.is_request:
            self._admit(entry)
        self._loop.post(entry)

    def _admit(self, entry: PendingCommand) -> None:
        execution_id, command, callers = entry.execution_id, entry.command, self._loop.callers
        if (load := _load(callers.total)) < _LEAST_LOAD or isinstance(command, Terminate):
            return
        if load >= 1 or (isinstance(command, Start) and self._is_too_busy_to_start(entry.size)):
            raise Full("The server is overloaded, and has not acted on this request. Try again shortly.")
        if load >= 0.25 and _load(callers.of(root_id := self._loop.roots.of(execution_id))) >= _BUSY_ROOT_LOAD:
            raise Full(
                f"Too many requests are waiting for workflow {root_id} and the runs that it started, so the server "
                "has not acted on this one. Try again shortly."
            )

    def _is_too_busy_to_start(self, size: int) -> bool:
        total = self._loop.callers.total
        load = _load(total) if size > _SMALL_START_BYTES else total.count / MAX_COMMANDS_IN_FLIGHT
        return load >= 0.5 or (load >= _LEAST_LOAD and self._loop.wait_seconds > MAX_WAIT_FOR_STARTS_SECONDS)


def _load(amount: Amount) -> float:
    return max(amount.count / MAX_COMMANDS_IN_FLIGHT, amount.size / MAX_BYTES_IN_FLIGHT)
