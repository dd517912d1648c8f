"""The response of the usage routes."""

from typing import Literal, NamedTuple, TypeAlias

from podium_engine.definitions.uses import UsedKind, Way
from podium_engine.model.statuses import WorkflowStatus
from podium_engine.model.wire.view import View

MAX_USERS = 200
MAX_PLACES = 20
MAX_RUNS_PER_EFFECT = 20

# What changing or deleting the item means for an open run, from the most to the least.
Effect: TypeAlias = Literal["affected", "unknown", "limitsOnly", "ownCopy"]
UserKind: TypeAlias = Literal["workflow", "task", "handler", "schedule", "server"]


class Item(NamedTuple):
    kind: UsedKind
    name: str
    # Of a workflow. None stands for all its versions.
    version: int | None = None


class UsagePlace(View, kw_only=True):
    """Where a definition uses the item."""

    way: Way
    task_reference_name: str | None = None
    # For a use of a workflow: the version that it asks for.
    version: int | Literal["latest", "any"] | None = None
    # Set for a task with a `taskDefinition` of its own, which takes only the limits from the registered one.
    is_limits_only: bool = False


class UsingDefinition(View, kw_only=True):
    kind: UserKind
    name: str
    # These two are set for a workflow.
    version: int | None = None
    is_latest: bool | None = None
    places: list[UsagePlace]


class UsingRun(View, kw_only=True):
    workflow_id: str
    workflow_name: str
    workflow_version: int
    status: WorkflowStatus
    effect: Effect


class UsingRuns(View, kw_only=True):
    # The sum of the next four.
    count: int
    affected: int
    unknown: int
    limits_only: int
    own_copy: int
    # The open runs that were not examined, because there are too many different definitions among them.
    unexamined: int
    # The newest ones of each effect.
    runs: list[UsingRun]


class Usage(View, kw_only=True):
    kind: UsedKind
    name: str
    version: int | None = None
    used_by: list[UsingDefinition]
    used_by_count: int
    # The definitions that take such a name from data, and so may use the item.
    named_by_data: list[UsingDefinition]
    named_by_data_count: int
    open_runs: UsingRuns
    # For a webhook: the messages that wait to be sent to it.
    unsent_messages: int | None = None
