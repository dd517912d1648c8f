"""A request to try a handler, and what it would do."""

from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import Outcome
from podium_engine.model.wire import Wire
from podium_engine.model.wire.view import View


class HandlerTestRequest(Wire, kw_only=True):
    # The name of a stored handler, or a handler that need not be stored.
    name: str | None = None
    handler: JsonObject | None = None
    # The message, as text or JSON.
    body: Json = None


class ActionTest(View, kw_only=True):
    action: str
    outcome: Outcome
    detail: str
    # The existing run that the action is for.
    workflow_id: str | None = None
    # The JSON text of the action's fields, with its expressions resolved and hidden values masked.
    resolved: str | None = None


class HandlerTest(View, kw_only=True):
    outcome: Outcome
    detail: str
    # Empty if no action would run.
    actions: list[ActionTest]
