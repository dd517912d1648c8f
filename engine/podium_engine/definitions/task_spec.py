"""The declaration of a task type. Registration, the editor's schema, the linter and the decider all read it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from podium_engine.expressions.positions import Position
from podium_engine.model.definitions import TASK_ATTRIBUTES, TaskDef, WorkflowTask
from podium_engine.model.jobs import CallResult
from podium_engine.model.payload import Json, JsonObject
from podium_engine.model.scripts import Language

# The path of each wrong field, relative to its task, and a message that continues from the field's name.
Problems: TypeAlias = Iterator[tuple[str, str]]
# When a simulated task takes a mock:
#   never          the task really runs
#   required       it waits for one
#   each_call      it waits for one for each job that it starts
#   unless_timed   it waits for one, unless it has set a timer that ends it
#   unless_sent    it waits for one, unless it has a message to send, which counts as delivered
Mocking: TypeAlias = Literal["never", "required", "each_call", "unless_timed", "unless_sent"]


@dataclass(frozen=True)
class TaskSpec:
    name: str
    summary: str

    # The fields of `WorkflowTask` that only some types have, and those of them that registration requires.
    fields: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    # A JSON Schema for each input. Give no `type`, since any input may be an expression, and no `default`, since the
    # console removes values that equal their default from a stored definition.
    inputs: JsonObject = field(default_factory=dict)
    # The linter reports a task that lacks one of these inputs.
    required_inputs: tuple[str, ...] = ()
    # Whether the type reads nothing but `inputs`. Otherwise other keys may be data for a script, a child or a person.
    has_fixed_input: bool = False
    # What an editor inserts for a new task, besides its names and type. `${2:text}` is a placeholder.
    skeleton: JsonObject = field(default_factory=dict)
    # The problems, other than missing `required` fields, for which registration refuses a task.
    check: Callable[[WorkflowTask, TaskDef], Problems] | None = None

    # Dotted paths in the output: those that an editor suggests, the remaining ones, and those of failures only.
    outputs: tuple[str, ...] = ()
    other_outputs: tuple[str, ...] = ()
    failure_outputs: tuple[str, ...] = ()
    # Whether the output has no other members, so that the linter can report an expression that reads one.
    has_fixed_output: bool = False
    # The path of the free-form data in the output. The linter suggests it to a reader of an unknown member.
    data_output: str | None = None

    # Whether the server runs the task. Otherwise a worker polls for it.
    is_system: bool = True
    reads_input: bool = True
    # Whether its operator takes an input that holds `LargeValue`s. Otherwise they are read into it, up to a limit.
    takes_large_values: bool = False
    uses_input_template: bool = False
    checks_schemas: bool = True
    # The inputs that the operator adds. A check against the input schema skips them.
    added_inputs: tuple[str, ...] = ()
    # Whether startDelay and the task definition's concurrency and rate limits apply.
    is_throttled: bool = False
    is_retriable: bool = True
    waits_to_retry: bool = False
    # Whether the task can stay open until a caller updates it, so that asyncComplete is meaningful.
    takes_updates: bool = False
    # Whether the task does nothing but wait for data from outside the run.
    is_passive: bool = False
    # Whether that data normally arrives as a task update or a reply.
    is_completed_by_caller: bool = False
    # Whether its operator takes a person's answer, and whether a given task can be ended by nothing else.
    takes_answers: bool = False
    is_restricted: Callable[[WorkflowTask], bool] = lambda _: False
    # Whether a signal, or a reply that names no task, goes to this task.
    takes_signals: bool = False
    # Whether the task sends a request that a reply may answer. An early reply is buffered until it has been sent.
    sends_request: bool = False
    # Whether `Task.job_id` names a message in the outbox instead of a job.
    uses_outbox: bool = False
    # Whether the task's timer starts another call instead of ending the task.
    repeats: bool = False
    sets_variables: bool = False
    # The input that holds the request for a new, independent run.
    start_request_input: str | None = None
    # Given an input, returns the position and language of each script in it.
    scripts: Callable[[JsonObject], Mapping[Position, Language]] = lambda _: {}
    # Given an input, returns the part that decides who receives the rest. A correction that changes this part loses
    # the input's secrets and masked values, since it could otherwise send them to its author.
    destination: Callable[[JsonObject], Json] = lambda task_input: task_input

    mocking: Mocking = "never"
    # For a type whose mock may be an HTTP response: given the input and the mocked output, returns the job's result.
    mock_response: Callable[[JsonObject, JsonObject], CallResult] | None = None

    def problems(self, task: WorkflowTask, task_def: TaskDef) -> Problems:
        """Yield the problems for which registration refuses a task of this type."""
        if self.check:
            yield from self.check(task, task_def)
        yield from require(task, *self.required)


def require(task: WorkflowTask, *fields: str) -> Problems:
    for name in fields:
        if getattr(task, TASK_ATTRIBUTES[name]) in (None, [], {}):
            yield name, f"is required in a task of the type {task.type}"


def no_destination(_: JsonObject) -> None:
    """The `destination` of a type whose input is only data, because the definition decides who receives it."""


def placeholder_tasks(number: int, ref: str) -> list[JsonObject]:
    """Return a list of one task for a `skeleton`, whose name and reference are the placeholder `number`."""
    return [{"name": f"${{{number}:{ref}}}", "taskReferenceName": f"${{{number}:{ref}}}"}]
