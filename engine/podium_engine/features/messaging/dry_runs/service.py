"""Trying a handler. It parses, evaluates and decides with the code that real messages go through."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from podium_engine.decider.context import DecisionContext
from podium_engine.definitions.schemes import Schemes
from podium_engine.expressions import ExpressionTooLarge
from podium_engine.expressions.settings import MissingSetting
from podium_engine.features.messaging.dry_runs.deciding import changes_of
from podium_engine.features.messaging.dry_runs.model import ActionTest, HandlerTest
from podium_engine.features.messaging.inbound.actions import command_for, expanded, payload_for
from podium_engine.features.messaging.inbound.dispatch import Dispatcher
from podium_engine.features.messaging.masked_keys import masked_keys
from podium_engine.features.runs.service import find_task
from podium_engine.features.secrets.service import Vault
from podium_engine.model.commands import ByMessage, Command, Reply, Start, Terminate, UpdateVariables
from podium_engine.model.errors import Invalid, PodiumError, TooLarge, Unavailable
from podium_engine.model.handlers import Action, EventHandler
from podium_engine.model.messages import Origin
from podium_engine.model.payload import Json, JsonObject, to_text
from podium_engine.model.records import Outcome, is_id
from podium_engine.runtime.plans import Plans
from podium_engine.store import receipts, runs
from podium_engine.store.database import Connection, Database
from podium_engine.views.message_masking import ShownBody
from podium_engine.views.message_secrets import redacted_command, redactor_of

MAX_BODY_BYTES = 1024 * 1024
MAX_ACTIONS = 100
MAX_RESOLVED_LENGTH = 100_000
SAMPLE_ID = "sample"

_REFUSALS = (PodiumError, ExpressionTooLarge, MissingSetting)
# The outcome of the whole message is the first of these that any action has.
_SUMMARIES: dict[Outcome, str] = {
    "DEAD_LETTER": "It would make a dead letter for each action that fails.",
    "KEPT": "It would be kept until its task opens.",
    "APPLIED": "It would be applied.",
    "DUPLICATE": "It would change nothing, since it is a duplicate.",
}


class DryRuns:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        plans: Plans,
        dispatcher: Dispatcher,
        read_context: Callable[[Connection], Awaitable[DecisionContext]],
        schemes: Schemes,
    ) -> None:
        self._database = database
        self._vault = vault
        self._plans = plans
        self._dispatcher = dispatcher
        self._read_context = read_context
        self._schemes = schemes

    async def test(self, handler: EventHandler, body: str) -> HandlerTest:
        """Each action is decided on the stored state, so it does not see the effects of those before it."""
        if (size := len(body.encode())) > MAX_BODY_BYTES:
            raise TooLarge(f"The sample message is {size} bytes; the limit is {MAX_BODY_BYTES}.")
        if len(handler.actions) > MAX_ACTIONS:
            raise Invalid.at("handler.actions", f"has more than {MAX_ACTIONS} actions, which is the most to try")
        await self._vault.catch_up()
        scheme = self._schemes.get(handler.event.partition(":")[0])
        attributes = scheme.blank_attributes if scheme else None
        origin = Origin(handler.event, SAMPLE_ID, body, handler=handler.name, attributes=attributes)
        async with self._database.reading() as connection:
            keys = (await masked_keys(connection, self._plans, [None]))[None]
        try:
            plain = payload_for(handler, origin)
            if not await self._dispatcher.condition_holds(handler, parsed := expanded(plain)):
                return HandlerTest(outcome="SKIPPED", detail="The condition does not hold.", actions=[])
        except Unavailable:
            raise
        except _REFUSALS as error:
            detail = ShownBody(origin, keys, self._vault.secrets).reason(str(error))
            return HandlerTest(outcome="DEAD_LETTER", detail=detail, actions=[])
        shown, actions = ShownBody(origin, keys, self._vault.secrets), []
        for index, action in enumerate(handler.actions):
            own = replace(origin, action_index=index, action=action.action)
            result = await self._test_action(own, action, parsed if action.expand_inline_json else plain)
            result.detail = shown.reason(result.detail)
            if result.resolved:
                # An expression may have copied a masked value to a key that is not masked.
                masked = ShownBody(replace(origin, body=result.resolved), keys, self._vault.secrets).text
                result.resolved = shown.reason(masked)[:MAX_RESOLVED_LENGTH]
            actions.append(result)
        outcome = next(each for each in _SUMMARIES if any(action.outcome == each for action in actions))
        return HandlerTest(outcome=outcome, detail=_SUMMARIES[outcome], actions=actions)

    async def _test_action(self, origin: Origin, action: Action, payload: Json) -> ActionTest:
        result = ActionTest(action=action.action, outcome="DEAD_LETTER", detail="")
        try:
            run_id, command = command_for(action, payload, origin)
            result.resolved = to_text({key: value for key, value in _fields(command).items() if value is not None})
            async with self._database.reading() as connection:
                if isinstance(command, Start) and (earlier := await receipts.find(connection, command.once_key or "")):
                    detail = "The idempotency key has been used before."
                    return replace(result, outcome="DUPLICATE", detail=detail, workflow_id=earlier.execution_id)
                if isinstance(command, Reply) and command.task_id:
                    run_id = (await find_task(connection, command.task_id)).execution_id
                if run_id and is_id(run_id) and await runs.existing(connection, [run_id]):
                    result.workflow_id = run_id
                redacted = redacted_command(command, redactor_of(self._vault.secrets))
                context = await self._read_context(connection)
                changes = await changes_of(connection, self._plans, context, run_id, redacted)
        except Unavailable:
            raise
        except _REFUSALS as error:
            return replace(result, detail=str(error))
        entry = next(each for each in changes.history if each.message_id == SAMPLE_ID)
        detail = f"It would {_effect(command)}." if entry.outcome == "APPLIED" else entry.detail
        return replace(result, outcome=entry.outcome, detail=detail)


def _fields(command: Command) -> JsonObject:
    match command:
        case Start(request=request):
            return {
                "name": request.name,
                "version": request.version,
                "correlationId": request.correlation_id,
                "taskToDomain": request.task_to_domain or None,
                "input": request.input,
            }
        case Reply():
            return {"output": command.output, "idempotencyKey": command.idempotency_key}
        case ByMessage(command=Terminate(reason=reason)):
            return {"terminationReason": reason}
        case ByMessage(command=UpdateVariables(variables=variables)):
            return {"variables": variables}
    raise AssertionError(f"no action makes a {type(command).__name__}")


def _effect(command: Command) -> str:
    match command:
        case Start(request=request):
            return f"start a run of {request.name}"
        case Reply():
            return f"end the task {command.task_id or command.ref} as {command.status}"
        case ByMessage(command=Terminate()):
            return "terminate the run"
    return "set the run's variables"
