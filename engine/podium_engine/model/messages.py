"""Incoming and outgoing messages, and the sinks that receive status notifications."""

from typing import Final, Literal, TypeAlias

import msgspec

from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.records import receipt_key
from podium_engine.model.secret_text import SecretUse
from podium_engine.model.statuses import ResultStatus

ReplyStatus: TypeAlias = Literal["COMPLETED", "FAILED"]

# An event's messages wait for event handlers in the outbox, under a sink named with this prefix and the event.
FOR_HANDLERS: Final = "handlers:"
# The message id of a dead letter's replays is this prefix and the dead letter's id.
REPLAY_PREFIX: Final = "replay-"


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """The target of a reply that came over HTTP. The message's body holds only the task's output."""

    run_id: str
    ref: str
    status: ResultStatus
    worker_id: str | None = None
    reason: str | None = None

    @property
    def source(self) -> str:
        return f"api:{self.ref}/{self.status}"


class Replay(msgspec.Struct, frozen=True, omit_defaults=True):
    """Identifies the dead letter that is being replayed. The dead letter is left as it is until the replay applies."""

    letter_id: str
    # Whether other actions have to be applied too.
    is_partial: bool = False

    @property
    def key(self) -> str:
        """The receipt key. A dead letter of one action takes effect once, whichever run or action its replays reach."""
        return receipt_key("replay", self.letter_id)


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message and the route that it took. If no optional field names a route, the message is for event handlers."""

    # The event name that handlers subscribe to, or the sink of an outgoing message.
    source: str
    message_id: str
    # After redaction for storage, this is a `SecretText` if the body holds a secret.
    body: str
    # Set for a message from the COMPLETED or FAILED queue.
    status: ReplyStatus | None = None
    # Set once the message has reached a handler, and then one of that handler's actions.
    handler: str | None = None
    action_index: int | None = None
    action: str | None = None
    # A digest of each of the handler's actions, so that a replay can find its action after the handler is edited.
    action_digests: list[str] = []
    # The `maskedFields` of the run whose EVENT task sent the message.
    masked_fields: list[str] = []
    # Set for an outgoing message.
    kind: str | None = None
    # A lower bound on the message's age, by the broker's clock.
    age_ms: int = 0
    # Set for a reply that came over HTTP.
    answer: Answer | None = None
    # For a message to a run's inbox, that run's id.
    inbox_of: str | None = None
    # What identifies the message, if `message_id` does not. SNS and EventBridge may deliver one under two SQS ids.
    envelope_id: str | None = None
    # If the body is a pointer to one that is too large to store here, a hash of that.
    body_digest: str | None = None
    replay: Replay | None = None
    # For a message from the outbox, the secret references in its JSON body.
    secret_uses: list[SecretUse] = []
    # If set, handlers read these as members of the message, and the whole body as `payload`.
    attributes: JsonObject | None = None

    @property
    def key(self) -> str:
        """The receipt key by which a redelivery is recognised."""
        if self.replay and not self.replay.is_partial:
            return self.replay.key
        index = -1 if self.action_index is None else self.action_index
        return receipt_key("message", self.source, self.envelope_id or self.message_id, self.handler or "", index)


class Publication(msgspec.Struct, frozen=True, omit_defaults=True):
    """The payload of a message in the outbox. It is stored, so it holds secret references and never secrets."""

    kind: str
    body: Json
    secret_uses: list[SecretUse] = []
    # The `maskedFields` of the run that sent it.
    masked_fields: list[str] = []
    # For a message that came from outside, the id that its sender gave it. For a replay, the replay's message id.
    message_id: str | None = None
    # For a dead letter that is resent with an edit, the unedited body. It is restored if sending fails again.
    original: str | None = None


class Listeners(msgspec.Struct, frozen=True):
    """The sinks that receive workflow and task status notifications."""

    workflow_sink: str | None = None
    task_sink: str | None = None
    # An empty set means every status.
    task_statuses: frozenset[str] = frozenset()
