"""SWITCH, and DECISION, which it replaced."""

from podium_engine.decider.inputs import CannotMap, set_input
from podium_engine.decider.operator import Container, map_step
from podium_engine.decider.records import TaskPosition, conclude, draft
from podium_engine.decider.scripts import LANGUAGES, evaluate
from podium_engine.decider.secrets.reading import real_value
from podium_engine.decider.state import RunState
from podium_engine.definitions.steps import Step
from podium_engine.definitions.task_spec import Problems, TaskSpec, placeholder_tasks
from podium_engine.expressions import java_text
from podium_engine.model.definitions import TaskDef, WorkflowTask
from podium_engine.model.payload import Json, JsonObject, Payload
from podium_engine.model.records import Task
from podium_engine.model.scripts import ScriptResult


class Switch(Container):
    def draft(self, run: RunState, step: Step, place: TaskPosition) -> Task:
        task = draft(run, step, place)
        task.def_name = task.kind
        return task

    def expand(self, run: RunState, step: Step, task: Task, values: JsonObject) -> list[Task] | None:
        evaluator, expression = step.task.evaluator_type or "", step.task.expression or ""
        if evaluator == "value-param":
            result = ScriptResult(values.get(expression))
        elif evaluator in LANGUAGES:
            result = evaluate(run, task.name, LANGUAGES[evaluator], expression, step.condition, values)
        else:
            raise CannotMap(f"No evaluator registered for type: {evaluator} (in the SWITCH {task.name})")
        if result.error is not None:
            set_input(run, task, values)
            conclude(run, task, "FAILED", result.error)
            return None
        case, stored = _case(run, result.value)
        # As in Conductor, a matching but empty case runs nothing. Only an unmatched value takes the default.
        first = step.children.get(f"decisionCases.{case}", step.children["defaultCase"])
        return _choose(
            run, task, first, values | {"case": stored}, {"evaluationResult": [stored], "selectedCase": stored}
        )


class Decision(Switch):
    def expand(self, run: RunState, step: Step, task: Task, values: JsonObject) -> list[Task] | None:
        if source := (step.task.case_expression or "").strip():
            result = evaluate(run, task.name, "javascript", source, step.condition, values, step.parameters.json_lists)
            if result.error is not None:
                raise CannotMap(
                    f"Error while evaluating script: {source} (in the DECISION {task.name}): {result.error}"
                )
            case, stored = _case(run, result.value)
        else:
            case, stored = _case(run, values.get(step.task.case_value_param or ""))
        first = step.children.get(f"decisionCases.{case}") or step.children["defaultCase"]
        return _choose(run, task, first, {"case": stored}, {"caseOutput": [stored]})


def _case(run: RunState, value: Json) -> tuple[str, str]:
    """Return the text that selects the case, and the same text in a form that is safe to store."""
    return java_text(real_value(run, value)), java_text(value)


def _choose(run: RunState, task: Task, first: Step | None, shown: JsonObject, output: JsonObject) -> list[Task] | None:
    inside = map_step(run, first, TaskPosition.after(task)) if first else None
    set_input(run, task, shown | {"hasChildren": "true"} if first else shown)
    task.output = Payload.of(output)
    conclude(run, task, "COMPLETED")
    return inside


def _check_decision(task: WorkflowTask, _: TaskDef) -> Problems:
    if task.case_value_param is None and task.case_expression is None:
        yield "caseValueParam", "or caseExpression is required in a DECISION task"


SWITCH = TaskSpec(
    "SWITCH",
    "Runs one list of tasks, chosen by a value.",
    fields=("evaluatorType", "expression", "decisionCases", "defaultCase"),
    required=("evaluatorType", "expression", "decisionCases"),
    outputs=("selectedCase", "evaluationResult"),
    skeleton={
        "inputParameters": {"value": "${2:yes}"},
        "evaluatorType": "value-param",
        "expression": "value",
        "decisionCases": {"yes": placeholder_tasks(3, "if_yes")},
        "defaultCase": [],
    },
    has_fixed_output=True,
    checks_schemas=False,
    is_retriable=False,
)


DECISION = TaskSpec(
    "DECISION",
    "The older form of SWITCH.",
    fields=("caseValueParam", "caseExpression", "decisionCases", "defaultCase"),
    required=("decisionCases",),
    outputs=("caseOutput",),
    skeleton={
        "inputParameters": {"value": "${2:yes}"},
        "caseValueParam": "value",
        "decisionCases": {"yes": placeholder_tasks(3, "if_yes")},
    },
    check=_check_decision,
    has_fixed_output=True,
    checks_schemas=False,
    is_retriable=False,
)
