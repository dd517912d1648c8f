"""The health of event handlers and webhooks, as the API shows it."""

from podium_engine.features.messaging.pauses.model import HandlerState
from podium_engine.model.records import Outcome
from podium_engine.model.wire.view import View


class HandlerOutcome(View):
    outcome: Outcome
    time: int
    detail: str
    message_id: str


class HandlerHealth(HandlerState, kw_only=True):
    # The held messages, and those that are stored for its event. Messages that are still at a broker are not counted.
    waiting_messages: int
    oldest_waiting_age_ms: int
    # Whether it has made a dead letter, and has applied no message in full since.
    failing: bool
    # Set if counting stopped at its limit.
    has_more_waiting: bool = False
    last_outcome: HandlerOutcome | None = None
    # Set while it is failing.
    last_failure: HandlerOutcome | None = None
    # Why its broker does not deliver its event's messages, and the fix.
    source_problem: str | None = None


class WebhookHealth(View, kw_only=True):
    # The messages that have yet to be sent to it. For an incoming webhook, the calls that wait for a handler.
    waiting_messages: int
    oldest_waiting_age_ms: int
    has_more_waiting: bool = False
    # Why a message that is being retried last failed, or else why a task's message was given up within the last day.
    last_error: str | None = None
    circuit_open: bool = False
    # How many of the newest dead letters are its messages, and the reason of the newest.
    dead_letters: int
    dead_letter_reason: str | None = None
    # For an incoming webhook, whether any handler takes its calls.
    has_active_handler: bool | None = None
