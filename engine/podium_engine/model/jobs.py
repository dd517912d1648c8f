"""The payloads of jobs. They are stored, so they hold secret references and never secrets."""

import msgspec

from podium_engine.model.payload import JsonObject
from podium_engine.model.scripts import Script
from podium_engine.model.secret_text import SecretUse

JOB_LEASE_MS = 15_000


class ScriptCall(msgspec.Struct, frozen=True, omit_defaults=True):
    key: str
    script: Script
    secret_uses: list[SecretUse] = []
    # Set when the source is itself a member of the input, and so may hold secret references.
    source_member: str | None = None
    is_function_body: bool = False


class HttpCall(msgspec.Struct, frozen=True, omit_defaults=True):
    input: JsonObject
    secret_uses: list[SecretUse]
    is_poll: bool = False


class AddedCall(msgspec.Struct, frozen=True):
    """The job of an added task type."""

    input: JsonObject
    secret_uses: list[SecretUse]
    ref: str = ""
    retry_count: int = 0
    iteration: int = 0
    progress: str = ""


class TaskRecord(msgspec.Struct, frozen=True):
    """A task, as the job of an added type reads it. Secrets appear as they do to clients, and are not filled in."""

    reference: str
    name: str
    type: str
    # Later tasks have higher ones.
    position: int
    input: JsonObject
    output: JsonObject
    # The input with its expressions, or None for the child of a dynamic fork, whose definition may be data.
    written_input: JsonObject | None


class Postponement(msgspec.Struct, frozen=True):
    """A job's request to be run again for the same attempt, because its peer is down or asks it to wait."""

    reason: str
    # In the form of a Retry-After header, or empty.
    retry_after: str
    # The most that the attempt's delays may add up to.
    max_wait_seconds: int
    # For how long the job waited for its peer's circuit. That counts as a delay.
    held_seconds: int = 0
    # What the next call is given. Empty keeps what an earlier postponement saved.
    progress: str = ""


class CallResult(msgspec.Struct, frozen=True):
    """The task's `outputData` and, if it failed, its `reasonForIncompletion`."""

    output: JsonObject
    error: str | None = None
