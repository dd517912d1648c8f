"""Applying incoming messages. Each method returns only after an outcome for the message is committed.

A transient error is retried indefinitely, which is safe because each effect commits with a deduplication receipt. Any
other error makes a dead letter, so no message can block its queue.
"""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from podium_engine.decider.messages.replies import REDELIVERED
from podium_engine.decider.scripts import LANGUAGES, is_true
from podium_engine.expressions import ExpressionTooLarge
from podium_engine.expressions.conditions import compile_condition
from podium_engine.expressions.secrets.references import filled
from podium_engine.expressions.settings import MissingSetting
from podium_engine.features.messaging import handler_queries
from podium_engine.features.messaging.inbound.actions import (
    command_for,
    digests_of,
    expanded,
    expects_pointer,
    payload_for,
)
from podium_engine.features.messaging.inbound.envelopes import with_payload
from podium_engine.features.messaging.inbound.reply_format import read_answer, read_reply, without_envelope
from podium_engine.features.messaging.masked_keys import masked_keys
from podium_engine.features.messaging.pauses import queries as pause_queries
from podium_engine.features.messaging.pauses.queries import HeldMessage
from podium_engine.features.messaging.pointers import Pointers, for_condition
from podium_engine.features.runs.service import find_task, run_of_task
from podium_engine.features.secrets.service import Vault
from podium_engine.model.changes import Changes
from podium_engine.model.commands import ByMessage, Command, PushMessage, Reply, Start
from podium_engine.model.errors import Invalid, PodiumError, Unavailable, no_such_workflow
from podium_engine.model.handlers import Action, EventHandler
from podium_engine.model.ids import Ids
from podium_engine.model.messages import Origin
from podium_engine.model.payload import Json, JsonObject, to_text
from podium_engine.model.records import Outcome, Receipt, is_id
from podium_engine.model.scripts import Script
from podium_engine.model.wire import parse, read
from podium_engine.runtime.background import until_available
from podium_engine.runtime.commands import Commands
from podium_engine.runtime.plans import Plans
from podium_engine.sandbox import Sandbox
from podium_engine.store import receipts, runs
from podium_engine.store.database import Connection, Database
from podium_engine.store.saving import save
from podium_engine.views.message_masking import ShownBody
from podium_engine.views.message_secrets import real_body, redacted_command, redacted_origin, redactor_of

log = logging.getLogger(__name__)

_MAY_BE_REPEAT = (
    "This may be a repeat: it has no id, and the broker redelivered it just after an equal message was acknowledged. "
    "Replay it if its producer sent both, and otherwise discard it. To avoid this, give each message an id."
)


class Subscriber(NamedTuple):
    handler: EventHandler
    # Set while the handler is paused, and after that until it has applied the messages that it held.
    pause_id: str | None = None


async def subscribers_of(connection: Connection, event: str) -> list[Subscriber]:
    stored = await handler_queries.active_handlers(connection, event)
    return [Subscriber(msgspec.json.decode(body, type=EventHandler), pause_id) for body, pause_id in stored]


class _Refused(Exception):
    """A run rejected the message's command."""

    def __init__(self, cause: PodiumError, run_id: str) -> None:
        super().__init__(str(cause))
        self.run_id = run_id


class Dispatcher:
    def __init__(
        self,
        database: Database,
        commands: Commands,
        vault: Vault,
        plans: Plans,
        ids: Ids,
        sandbox: Sandbox,
        pointers: Pointers,
        *,
        replies_end_only_waits: bool,
    ) -> None:
        self._database = database
        self._commands = commands
        self._vault = vault
        self._plans = plans
        self._ids = ids
        self._sandbox = sandbox
        self._pointers = pointers
        self._replies_end_only_waits = replies_end_only_waits
        # Keeps messages in their order of arrival while they wait to be held.
        self._holding = asyncio.Lock()

    async def load_secrets(self) -> None:
        await self._vault.catch_up()

    async def reply(self, origin: Origin, *, has_loaded_secrets: bool = False) -> None:
        """Apply a message from the COMPLETED or FAILED queue. One `load_secrets` can serve a whole batch."""
        if not has_loaded_secrets:
            await until_available(self._vault.catch_up)
        await self._with_real_body(without_envelope(origin), self._reply)

    async def _reply(self, origin: Origin, large: JsonObject | None) -> None:
        async def apply() -> None:
            run_id, reply = read_reply(origin, large, ends_only_waits=self._replies_end_only_waits)
            if reply.task_id:
                run_id = await run_of_task(self._database, reply.task_id) or run_id
            await self._submit(run_id, reply, origin)

        await self._apply_or_dead_letter(origin, self._pointers.reading(large, apply))

    async def refuse(self, origin: Origin, subscribers: list[Subscriber], reason: str) -> None:
        """Make dead letters of a message that cannot be read: one for each handler, or one for a reply."""
        await until_available(self._vault.catch_up)
        for routed in [replace(origin, handler=each.handler.name) for each in subscribers] or [origin]:
            await self._store_outcome(routed, "DEAD_LETTER", reason)

    async def set_aside(self, origin: Origin, subscribers: list[Subscriber]) -> None:
        """Make dead letters of a message that may be a repeat, unless it is a reply for which that does not matter."""
        if not origin.status:
            await self.refuse(origin, subscribers, _MAY_BE_REPEAT)
            return

        async def reply(origin: Origin, large: JsonObject | None) -> None:
            run_id, command = read_reply(origin, large, ends_only_waits=self._replies_end_only_waits)
            if command.idempotency_key:
                await self._reply(origin, large)
                return
            if command.task_id:
                run_id = await run_of_task(self._database, command.task_id) or run_id
            if not is_id(run_id):
                raise no_such_workflow(run_id)
            async with self._database.reading() as connection:
                has_completed = await runs.has_completed(connection, run_id)
            if has_completed:
                detail = "An equal reply came before, and the run has completed."
                await self._store_outcome(origin, "DUPLICATE", detail, run_id)
            else:
                await self._store_outcome(origin, "DEAD_LETTER", _MAY_BE_REPEAT, run_id)

        await until_available(self._vault.catch_up)
        bare = without_envelope(origin)
        await self._apply_or_dead_letter(bare, lambda: self._with_real_body(bare, reply))

    async def answer(self, origin: Origin) -> None:
        """Replay the dead letter of a task result that was posted by reference over HTTP."""

        async def apply() -> None:
            await self._submit(*read_answer(origin), origin)

        await self._apply_or_dead_letter(origin, apply)

    async def push(self, origin: Origin) -> None:
        """Replay the dead letter of a message to a run's inbox."""

        async def apply() -> None:
            payload = read(parse(real_body(origin, self._vault.secrets)), JsonObject)
            await self._submit(origin.inbox_of or "", ByMessage(origin, PushMessage(payload)), origin)

        await self._apply_or_dead_letter(origin, apply)

    async def handlers_of(self, event: str) -> list[Subscriber]:
        async with self._database.reading() as connection:
            return await subscribers_of(connection, event)

    async def handle(self, origin: Origin, subscribers: list[Subscriber], arrival_id: str | None = None) -> None:
        """Run the handlers on a message, or hold it for those that are paused.

        If the origin names an action, only that action runs. `arrival_id` is the id under which the message has been
        stored so far, if any, and gives its place among the held messages.
        """

        async def run_handlers() -> None:
            await until_available(self._vault.catch_up)
            running = (handler for handler, pause_id in subscribers if not pause_id)
            await asyncio.gather(*(self._run_handler(replace(origin, handler=each.name), each) for each in running))

        holding = (
            self._hold(replace(origin, handler=handler.name), pause_id, arrival_id)
            for handler, pause_id in subscribers
            if pause_id
        )
        await asyncio.gather(run_handlers(), *holding)

    async def _hold(self, origin: Origin, pause_id: str, arrival_id: str | None) -> None:
        async def write() -> bool:
            await self._vault.catch_up()
            stored = to_text(redacted_origin(origin, redactor_of(self._vault.secrets)))
            async with self._database.transaction() as connection:
                if not (pause := await pause_queries.lock(connection, pause_id)):
                    return False
                changes, now = Changes(), await connection.now()
                entry: tuple[Outcome, str] = ("DUPLICATE", REDELIVERED)
                if not await pause_queries.is_held(connection, pause_id, origin.key):
                    message = HeldMessage(pause_id, arrival_id or self._ids.new(now), origin.key, stored)
                    await pause_queries.put(connection, pause._replace(held_count=pause.held_count + 1), [message])
                    entry = "KEPT", "It is held, because of a pause of the handler."
                changes.record(origin, *entry, id=self._ids.new(now), run_id=None, now=now)
                await save(connection, changes)
            return True

        async with self._holding:
            if await until_available(write):
                return
        # The pause has ended since the handler was read, by a resume or by the handler's deletion.
        current = await until_available(lambda: self.handlers_of(origin.source))
        if own := [each for each in current if each.handler.name == origin.handler]:
            await self.handle(origin, own, arrival_id)
        else:
            await self.give_up_held(origin)

    async def give_up_held(self, origin: Origin) -> None:
        await until_available(self._vault.catch_up)
        reason = f"The handler {origin.handler} was removed before it had applied this message, which a pause held."
        await self._store_outcome(origin, "DEAD_LETTER", reason)

    async def _with_real_body(
        self, origin: Origin, then: Callable[[Origin, JsonObject | None], Awaitable[None]]
    ) -> None:
        """Follow a pointer. If that fails, the dead letter holds the pointer, so a replay follows it again."""
        if not (address := self._pointers.address_in(origin)):
            await then(origin, None)
            return

        async def apply() -> None:
            async with self._pointers.followed(origin, address) as real:
                await then(*real)

        await self._apply_or_dead_letter(origin, apply)

    async def _run_handler(self, origin: Origin, handler: EventHandler) -> None:
        run = functools.partial(self._run_actions, handler)
        await (run(origin, None) if expects_pointer(handler) else self._with_real_body(origin, run))

    async def _run_actions(self, handler: EventHandler, origin: Origin, large: JsonObject | None) -> None:
        async def apply() -> None:
            nonlocal origin
            origin = replace(
                origin,
                body=real_body(origin, self._vault.secrets),
                secret_uses=[],
                attributes=filled(origin.attributes, self._vault.secrets),
                action_digests=digests_of(handler),
            )
            plain_payload = payload_for(handler, origin) if large is None else with_payload(origin.body, large)
            tested = expanded_payload = expanded(plain_payload)
            if large is not None and handler.condition:
                tested = for_condition(handler.condition, tested)
            if not await self.condition_holds(handler, tested):
                await self._store_outcome(origin, "SKIPPED", "The condition did not hold.")
                return
            for index, action in enumerate(handler.actions):
                if origin.action_index in (None, index):
                    payload = expanded_payload if action.expand_inline_json else plain_payload
                    await self._run_action(
                        replace(origin, action_index=index, action=action.action), action, payload, large
                    )

        await self._apply_or_dead_letter(origin, self._pointers.reading(large, apply))

    async def condition_holds(self, handler: EventHandler, payload: Json) -> bool:
        if not (condition := (handler.condition or "").strip()):
            return True
        if handler.evaluator_type == "value-param":
            return isinstance(payload, dict) and is_true(payload.get(condition))
        language = LANGUAGES.get(handler.evaluator_type or "", "javascript")
        compiled = compile_condition(condition) if language == "javascript" else None
        result = (compiled and compiled.result(payload)) or await self._sandbox.run(
            Script(language, condition, payload)
        )
        if result.error is not None:
            raise Invalid.at("", f"The condition of the handler {handler.name} failed: {result.error}")
        return is_true(result.value)

    async def _run_action(self, origin: Origin, action: Action, payload: Json, large: JsonObject | None) -> None:
        async def apply() -> None:
            run_id, command = command_for(action, payload, origin, is_large=large is not None)
            if isinstance(command, Start):
                new_id = self._commands.new_id()
                if (earlier_id := await self._commands.send(new_id, self._redacted(command))) != new_id:
                    detail = (
                        REDELIVERED if command.once_key == origin.key else "The idempotency key has been used before."
                    )
                    await self._store_outcome(origin, "DUPLICATE", detail, earlier_id)
                return
            if isinstance(command, Reply) and command.task_id:
                async with self._database.reading() as connection:
                    run_id = (await find_task(connection, command.task_id)).execution_id
            await self._submit(run_id or "", command, origin)

        await self._apply_or_dead_letter(origin, self._pointers.reading(large, apply))

    async def _submit(self, run_id: str, command: Command, origin: Origin) -> None:
        if not is_id(run_id):
            raise no_such_workflow(run_id)
        try:
            await self._commands.send(run_id, self._redacted(command))
        except Unavailable:
            raise
        except PodiumError as error:
            raise _Refused(error, run_id) from None

    def _redacted(self, command: Command) -> Command:
        return redacted_command(command, redactor_of(self._vault.secrets))

    async def _apply_or_dead_letter(self, origin: Origin, apply: Callable[[], Awaitable[None]]) -> None:
        try:
            await until_available(apply)
        except (_Refused, PodiumError, ExpressionTooLarge, MissingSetting) as error:
            await self._store_outcome(
                origin, "DEAD_LETTER", str(error), error.run_id if isinstance(error, _Refused) else None
            )
        except Exception as error:
            log.exception("The message %s from %s could not be applied", origin.message_id, origin.source)
            await self._store_outcome(origin, "DEAD_LETTER", f"Podium failed to apply it: {error!r}")

    async def _store_outcome(self, origin: Origin, outcome: Outcome, detail: str, run_id: str | None = None) -> None:
        """Store an outcome that no run's decision has stored. A redelivery makes no second dead letter.

        A replay that ends here has had no effect, so it gets no receipt and can be repeated.
        """
        secrets = self._vault.secrets
        stored = redacted_origin(origin, redactor_of(secrets)) if outcome == "DEAD_LETTER" else origin

        async def write() -> None:
            async with self._database.transaction() as connection:
                found = await receipts.lock(connection, [origin.key])
                if origin.key not in found:
                    raise Unavailable(f"Another server is recording the message {origin.message_id}.")
                changes, now = Changes(), await connection.now()
                linked = run_id if run_id and await runs.existing(connection, [run_id]) else None
                entry: tuple[Outcome, str] = ("DUPLICATE", REDELIVERED) if found[origin.key] else (outcome, detail)
                if entry[0] == "DEAD_LETTER":
                    # A condition's error may quote the body. The history does not store the body, so mask it here.
                    keys = await masked_keys(connection, self._plans, [linked])
                    entry = outcome, ShownBody(origin, keys[linked], secrets).reason(detail)
                changes.record(stored, *entry, id=self._ids.new(now), run_id=linked, now=now)
                if not origin.replay:
                    changes.receipts.append(Receipt(origin.key, None, now))
                await save(connection, changes)

        await until_available(write)
