"""Resolving `${...}` against a run, and storing the result."""

from collections.abc import Callable

from podium_engine.decider.control_flow.for_each.items import current_index
from podium_engine.decider.control_flow.for_each.output import why_copy_is_unreadable, why_unreadable, with_list
from podium_engine.decider.control_flow.loop_lists import cache_read, cached_read, cached_roots, caches_reads
from podium_engine.decider.control_flow.loop_output import output_of, own_output
from podium_engine.decider.state import RunState
from podium_engine.definitions.registry import spec_of
from podium_engine.definitions.steps import Step
from podium_engine.expressions import ExpressionTooLarge, MissingSetting, Template
from podium_engine.expressions.omitted_lists import LISTS
from podium_engine.expressions.secrets.references import as_shown, with_redactions_only
from podium_engine.expressions.secrets.scope import SecretReader
from podium_engine.model.definitions import try_scope_key
from podium_engine.model.large.reading import Unreadable, holds_large, inlined
from podium_engine.model.loops import enclosing_paths
from podium_engine.model.payload import Json, JsonObject, Payload, size_problem, to_text, with_members_decoded
from podium_engine.model.records import Task
from podium_engine.views.corrections import with_hidden_values
from podium_engine.views.stored_inputs import stored_input

# The limit on the total input of the tasks that one step creates, as a fork does.
MAX_INPUTS_AT_ONCE = 256 * 1024 * 1024


class CannotMap(Exception):
    """A step cannot be turned into tasks. The run fails with this as its reason, unless a TRY_CATCH catches it."""

    step: Step | None = None


class BadInput(Exception):
    """A task's input cannot be built. The task fails without a retry, with this as its reason."""


_WORKFLOW_MEMBERS: dict[str, Callable[[RunState], Json]] = {
    "input": lambda run: run.json(run.input),
    "output": lambda run: run.json(run.execution.output),
    "variables": lambda run: run.json(run.execution.variables),
    "status": lambda run: run.execution.status,
    "workflowId": lambda run: run.execution.id,
    "parentWorkflowId": lambda run: run.execution.parent_id,
    "parentWorkflowTaskId": lambda run: run.execution.parent_task_id,
    "workflowType": lambda run: run.execution.name,
    "version": lambda run: run.execution.version,
    "correlationId": lambda run: run.execution.correlation_id,
    "reasonForIncompletion": lambda run: run.execution.reason,
    "schemaVersion": lambda run: run.plan.definition.schema_version,
}
_TASK_MEMBERS: dict[str, Callable[[RunState, Task], Json]] = {
    "input": lambda run, task: input_of(run, task),
    "output": output_of,
    "status": lambda _, task: task.status,
    "taskType": lambda _, task: task.task_type,
    "taskDefName": lambda _, task: task.def_name,
    "taskId": lambda _, task: task.id,
    "referenceTaskName": lambda _, task: task.name,
    "retryCount": lambda _, task: task.retry_count,
    "pollCount": lambda _, task: task.poll_count,
    "iteration": lambda _, task: task.passes or task.iteration,
    "correlationId": lambda run, _: run.execution.correlation_id,
    "workflowInstanceId": lambda _, task: task.execution_id,
    "workerId": lambda _, task: task.worker_id,
    "scheduledTime": lambda _, task: task.scheduled_at,
    "startTime": lambda _, task: task.started_at,
    "endTime": lambda _, task: task.ended_at,
    "callbackAfterSeconds": lambda _, task: task.callback_seconds,
    "reasonForIncompletion": lambda _, task: task.reason,
}


def _is_of_task_named_workflow(run: RunState, keys: tuple[str, ...]) -> bool:
    """Whether the path refers to a task whose reference is `workflow`, and not to the run.

    In Conductor such a task hides the run. Here it gets only `output`, which an open run does not have yet, and the
    members that a run never has.
    """
    is_of_a_task = len(keys) > 1 and (keys[1] == "output" or keys[1] not in _WORKFLOW_MEMBERS)
    return is_of_a_task and "workflow" in run.plan.steps


class _RunScope:
    """The scope of expressions. It loads only the part of the run that a path names."""

    def __init__(self, run: RunState) -> None:
        self._run = run

    def read(self, keys: tuple[str, ...]) -> tuple[Json, int]:
        run = self._run
        if not keys:
            visible = {None, *enclosing_paths(run.item_path)}
            refs = dict.fromkeys(["workflow", *(task.ref for task in run.all_tasks() if task.item_path in visible)])
            return {ref: _RunScope.read(self, (ref,))[0] for ref in refs}, 0
        if run.progress.cached_reads and (cached := cached_read(run, keys)):
            return cached
        if keys[0] == "workflow" and not _is_of_task_named_workflow(run, keys):
            if len(keys) == 1:
                return {name: member(run) for name, member in _WORKFLOW_MEMBERS.items()}, 1
            if keys[1] == "input" and len(keys) > 2:
                cache_read(run, keys, run.input)
                return run.json_with(run.input, keys[2]), 2
            return (_WORKFLOW_MEMBERS[keys[1]](run), 2) if keys[1] in _WORKFLOW_MEMBERS else ({}, 1)
        task = _attempt_to_read(run, keys[0])
        if task is None:
            _refuse_read_from_outside(run, keys[0])
            return {}, 0
        if len(keys) == 1:
            return {name: member(run, task) for name, member in _TASK_MEMBERS.items()}, 1
        if task.kind == "FOR_EACH" and keys[1:3] in (("input",), ("input", "items")):
            return with_list(run, task, input_of(run, task)), 2
        # Only a number can name an iteration of a loop. Every other member is in the stored output.
        if keys[1] == "output" and len(keys) > 2 and not keys[2].isdigit():
            if task.kind == "FOR_EACH" and (why := why_unreadable(task, run.json(task.output), keys[2])):
                raise BadInput(why)
            if not task.loop_id and is_final(task):
                cache_read(run, keys, task.output)
            return own_output(run, task) if task.kind == "FOR_EACH" else run.json_with(task.output, keys[2]), 2
        return (_TASK_MEMBERS[keys[1]](run, task), 2) if keys[1] in _TASK_MEMBERS else ({}, 1)


class _SawLargeValues(Exception):
    """The template must be resolved again, in the slower way that can look inside large values."""


class _TemplateScope(_RunScope):
    """A scope in which expressions can read data that holds references to secrets."""

    def __init__(self, run: RunState, trusted: bool, paths_read: list[tuple[str, ...]] | None) -> None:
        self._run = run
        self._paths_read = paths_read
        self._trusted = trusted
        self.reader: SecretReader | None = None
        self.expects_large = run.saw_large

    def read(self, keys: tuple[str, ...]) -> tuple[Json, int]:
        run = self._run
        if self._paths_read is not None:
            self._paths_read.append(keys)
        value, taken = super().read(keys)
        if run.saw_large and not self.expects_large:
            raise _SawLargeValues
        if not LISTS.isdisjoint(keys) and (why := why_copy_is_unreadable(value, keys[taken:])):
            raise BadInput(why)
        return self._opened(value, keys, taken) if run.saw_secrets else (value, taken)

    def copy(self, root: str, part: str, key: str) -> Json:
        """Return a member of the run's input or of a worker's output, if it can be copied as it is stored.

        Those payloads are within the limit on depth, so a copy at the same level needs no check.
        """
        run = self._run
        if run.saw_secrets or run.saw_large or key in LISTS:
            return None
        if root == "workflow":
            source = run.input if part == "input" else None
        else:
            task = _attempt_to_read(run, root) if part == "output" else None
            source = task.output if task and task.kind == "SIMPLE" else None
        if not (source and source.is_plain):
            return None
        run.loaded.decoded[id(source)] = source
        return source.member_to_copy(key)

    def open_large(self, value: Json) -> Json:
        return self._opened(value, (), 0)[0] if self._run.saw_secrets else value

    def _opened(self, value: Json, keys: tuple[str, ...], taken: int) -> tuple[Json, int]:
        run = self._run
        # A task whose definition arrived as data must not read the secrets of the run around it. If the whole run's
        # definition arrived as data, the run holds only the secrets that it was given, so its tasks may read them.
        passes = self._trusted or not run.plan.snapshot.trusted
        self.reader = self.reader or SecretReader(run.context.secrets, passes_references=passes)
        return self.reader.open(value, keys, taken)


def stored_source(run: RunState, keys: tuple[str, ...]) -> Payload | None:
    """Return the payload that the first two keys name, if the others are read straight from its stored text."""
    if keys[:2] == ("workflow", "input"):
        return run.input
    if len(keys) < 3 or keys[0] == "workflow" or keys[1] != "output" or keys[2].isdigit():
        return None
    task = _attempt_to_read(run, keys[0])
    return task.output if task and task.kind != "FOR_EACH" else None


def is_final(task: Task) -> bool:
    """Whether only a recovery or another iteration can change what this attempt's reference gives."""
    return task.executed and not (task.is_open or task.retried)


def _refuse_read_from_outside(run: RunState, ref: str) -> None:
    """Refuse to read a task in the body of a FOR_EACH from outside that body, where no item is the current one."""
    if ref in run.plan.item_refs:
        loop_ref = run.plan.steps[ref].for_each_ref
        if loop_ref and not ((loop := run.newest(loop_ref)) and current_index(run, loop) is not None):
            raise BadInput(
                f"The task {ref} runs once for each item of the FOR_EACH {loop_ref}, so only that body can read it. "
                f"Read {loop_ref}.output.results instead."
            )


def _attempt_to_read(run: RunState, ref: str) -> Task | None:
    """Return the newest attempt with this reference.

    A catch or finally list in a loop sees no attempt from an earlier iteration, or it could undo that one's work.
    """
    task = run.newest(ref)
    if not (task and task.suffix and any(state.phase != "try" for state in run.progress.try_scopes.values())):
        return task
    inside = run.step(task).inside
    while inside and (try_catch := run.newest(inside.ref)):
        state = run.progress.try_scopes.get(try_scope_key(try_catch.ref, try_catch.suffix))
        if (
            state
            and state.phase not in ("try", inside.phase)
            and not f"{task.suffix}_".startswith(f"{try_catch.suffix}_")
        ):
            return None
        inside = run.step(try_catch).inside
    return task


def members_of_run(run: RunState, named: dict[str, set[str | None]] | None) -> JsonObject:
    """Return, for a script, the named members of `workflow` and of the tasks, or all of them if `named` is None.

    The script gets real data, but not the secrets that were meant for other tasks.
    """
    found = without_large_values(run, _members_named(run, named))
    passed: JsonObject = with_redactions_only(found) if run.saw_secrets else found
    return passed


def _members_named(run: RunState, named: dict[str, set[str | None]] | None) -> JsonObject:
    scope = _RunScope(run)
    if named is None:
        whole: JsonObject = scope.read(())[0]
        return whole
    run.require_newest(named)
    return {
        root: scope.read((root,))[0]
        if None in members
        else {name: found[0] for name in members if name and (found := scope.read((root, name)))[1] == 2}
        for root, members in named.items()
        if root == "workflow" or _attempt_to_read(run, root)
    }


def resolve(
    run: RunState,
    template: Template,
    *,
    trusted: bool,
    task_id: str | None = None,
    secrets: bool = True,
    paths_read: list[tuple[str, ...]] | None = None,
    keeps_large: bool = False,
    keeps_text: bool = False,
) -> Json:
    """Resolve a template against the run.

    The result may hold `SecretText`: from the data that it reads and, with `secrets`, from a trusted template. The
    leading keys of each path that it reads are added to `paths_read`. It holds `LargeValue`s only with `keeps_large`.
    With `keeps_text`, its members may be `msgspec.Raw` text.
    """
    keeps_text = keeps_text and not (run.progress.cached_reads or caches_reads(run))
    run.require_newest(template.roots - cached_roots(run) if run.progress.cached_reads else template.roots)
    run.saw_secrets |= template.has_secrets
    while True:
        scope = _TemplateScope(run, trusted, paths_read)
        try:
            value = template.resolve(
                scope,
                task_id=task_id,
                env=run.context.env if trusted else None,
                requires_env=run.context.requires_env,
                secrets=secrets and trusted,
                open_large=scope.open_large if scope.expects_large else None,
                copy=scope.copy if keeps_text else None,
            )
        except _SawLargeValues:
            continue
        except ExpressionTooLarge as error:
            raise BadInput(f"The input is too large: {error}") from None
        except (MissingSetting, Unreadable) as error:
            raise BadInput(str(error)) from None
        if scope.reader:
            value = scope.reader.close(with_members_decoded(value) if keeps_text else value)
        return without_large_values(run, value) if run.saw_large and not keeps_large else value


def without_large_values(run: RunState, value: Json) -> Json:
    """Return `value` with its large values read into it, for code that looks at all of it."""
    try:
        return inlined(value) if run.saw_large else value
    except Unreadable as error:
        names = [repr(name) for name, each in value.items() if holds_large(each)] if isinstance(value, dict) else []
        raise BadInput(f"Cannot read {', '.join(names[:5])}: {error}" if names else str(error)) from None


def resolve_parameters(
    run: RunState, step: Step, task_id: str | None, *, with_template: bool = False, keeps_text: bool = False
) -> JsonObject:
    spec = spec_of(step.kind)
    keeps = spec.takes_large_values or not (spec.is_system and spec.reads_input)
    values: JsonObject = resolve(
        run, step.parameters, trusted=step.trusted, task_id=task_id, keeps_large=keeps, keeps_text=keeps_text
    )
    if with_template and (template := step.definition.input_template):
        values |= resolve(
            run, step.template_defaults, trusted=step.trusts_definition, task_id=task_id, keeps_large=keeps
        )
        values |= {key: raw for key, raw in template.items() if values[key] is None}
    return values


def sealed(run: RunState, value: Json) -> Json:
    """Return `value` with its references to secrets turned into plain text, which is never filled in."""
    return as_shown(value) if run.saw_secrets else value


def set_input(run: RunState, task: Task, value: JsonObject) -> None:
    if task.retried_id and (before := run.tasks.get(task.retried_id)):
        value = _after_attempt(run, before, value)
    task.secret_uses = None
    text = to_text(value)
    if problem := size_problem(value, text):
        raise BadInput(f"The input {problem}.")
    run.drafted_input_length += len(text)
    limit_total_input(task, run.drafted_input_length)
    task.input = Payload(text)


def limit_total_input(task: Task, length: int) -> None:
    if length > MAX_INPUTS_AT_ONCE:
        raise CannotMap(
            f"The inputs of the tasks that open with {task.name} are over {MAX_INPUTS_AT_ONCE} bytes in all."
        )


def _after_attempt(run: RunState, before: Task, value: JsonObject) -> JsonObject:
    """Correct the references to secrets in an input that was resolved again and merged over that of `before`."""
    old = input_of(run, before)
    if not run.saw_secrets:
        return value
    if before.fragment:
        # A forked child's stored parameters hold its secrets only as display text, so restore the references.
        restored: JsonObject = with_hidden_values(value, old)
        return restored
    # A member that an upgrade has removed from the definition stays in the input, but without its secrets.
    return {key: with_redactions_only(member) if member is old.get(key) else member for key, member in value.items()}


def input_of(run: RunState, task: Task) -> JsonObject:
    run.saw_secrets |= bool(task.secret_uses)
    return stored_input(task) if task.secret_uses else run.json(task.input)
