"""Messages, coming and going."""

from typing import Final, Literal, TypeAlias

import msgspec

from podium_engine.model.payload import Json
from podium_engine.model.records import receipt_key
from podium_engine.model.secret_use import SecretUse
from podium_engine.model.statuses import ResultStatus

ReplyStatus: TypeAlias = Literal["COMPLETED", "FAILED"]

# Before an event's name, this makes the sink under which its messages wait in the outbox for event handlers.
FOR_HANDLERS: Final = "handlers:"


class Answer(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where an answer over HTTP was sent. Its body holds only the output."""

    run_id: str
    ref: str
    status: ResultStatus
    worker_id: str | None = None
    reason: str | None = None

    @property
    def source(self) -> str:
        return f"api:{self.ref}/{self.status}"


class Replay(msgspec.Struct, frozen=True, omit_defaults=True):
    """The dead letter that a message comes from. That stays as it is until the message has been applied."""

    letter_id: str
    # Whether other actions have to be applied too.
    is_partial: bool = False

    @property
    def key(self) -> str:
        """A letter of one action has one effect, whichever run or action its replays go to."""
        return receipt_key("replay", self.letter_id)


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message and the way that it took. With none of the optional fields that say so, it is for handlers."""

    # The event, as handlers name it, or the sink of a message that was going out.
    source: str
    message_id: str
    # Once it is on its way to be stored, a `SecretText` if it holds a secret.
    body: str
    # Set for a message from the COMPLETED or FAILED queue.
    status: ReplyStatus | None = None
    # Set once it has reached a handler, and then one of its actions.
    handler: str | None = None
    action_index: int | None = None
    action: str | None = None
    # A digest of each of the handler's actions, by which a replay finds its own after an edit.
    action_digests: list[str] = []
    # The keys that are masked by the run whose EVENT task sent it.
    masked_fields: list[str] = []
    # Set for a message that was going out.
    kind: str | None = None
    # It is at least this old, by its broker's own clock.
    age_ms: int = 0
    # Set for an answer over HTTP.
    answer: Answer | None = None
    # For a message to a run's inbox, that run's id.
    inbox_of: str | None = None
    # The id that SNS or EventBridge gave a message for handlers. They may deliver it twice, under two SQS ids.
    envelope_id: str | None = None
    replay: Replay | None = None
    # For a message out of the outbox, the references in its body's JSON.
    secret_uses: list[SecretUse] = []

    @property
    def key(self) -> str:
        """What a redelivery is recognised by."""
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
    # For a message that came from outside, the id that its sender gave it.
    message_id: str | None = None
    # For a dead letter that is sent again with an edit, its own body, which it gets back if it fails again.
    original: str | None = None


class Listeners(msgspec.Struct, frozen=True):
    """Where status changes go."""

    workflow_sink: str | None = None
    task_sink: str | None = None
    # Empty stands for all.
    task_statuses: frozenset[str] = frozenset()
