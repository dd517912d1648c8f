"""The descriptions and other keywords that the schema adds to each field's type."""

from typing import Any, Literal

from podium_engine.definitions.limits.run_limits import RunLimit
from podium_engine.model.definitions import SubWorkflowParams, TaskDef, WorkflowDef, WorkflowTask
from podium_engine.model.payload import JsonObject

SCRIPT_LANGUAGES = ["javascript", "graaljs", "python"]


def note(description: str, **keywords: Any) -> JsonObject:
    return {"description": description, **keywords}


def naming(what: Literal["reference", "input", "task", "workflow"], description: str) -> JsonObject:
    """Describe a field whose value, or each of whose items, names something that an editor can list."""
    return {"description": description, "x-names": what}


def _unused(description: str) -> JsonObject:
    return note(f"{description} Stored, with no effect.", doNotSuggest=True)


def _json_schema(description: str) -> JsonObject:
    members = {
        "data": note("The JSON Schema itself."),
        "name": note("A registered schema, used if there is no data."),
        "version": note("The version of the registered schema; by default the latest."),
        "type": note("Only JSON is checked.", examples=["JSON", "AVRO", "PROTOBUF"]),
    }
    return note(description, properties=members)


def _closed(description: str, **properties: JsonObject) -> JsonObject:
    return note(description, properties=properties, additionalProperties=False)


def _assignees(description: str) -> JsonObject:
    return _closed(
        description,
        users=note("The names of people: one, a list, or an expression that gives either."),
        groups=note("The names of groups, in the same forms."),
    )


REQUIRED: dict[type, list[str]] = {
    WorkflowDef: ["name", "tasks"],
    WorkflowTask: ["name", "taskReferenceName"],
}

# Fields that the model keeps as plain JSON, and that are read later.
READ_AS: dict[str, type] = {"rateLimitConfig": RunLimit}

_AUDITED = {
    "ownerApp": _unused("The application that owns this."),
    "ownerEmail": note("Whom to ask about this definition."),
    "createTime": note("When it was first registered. The server sets this.", doNotSuggest=True),
    "updateTime": note("When it was last replaced. The server sets this.", doNotSuggest=True),
    "createdBy": _unused("Who made it."),
    "updatedBy": _unused("Who last changed it."),
}

FIELDS: dict[type, dict[str, JsonObject]] = {
    WorkflowDef: {
        **_AUDITED,
        "name": note("The name that runs are started by."),
        "description": note("What the workflow is for."),
        "version": note("A start that names no version gets the highest."),
        "tasks": note("The tasks, in the order in which they run.", minItems=1),
        "inputParameters": note("The names of the inputs, for people and for the start form. They are not enforced."),
        "inputTemplate": note("Values for the inputs that a start leaves out."),
        "outputParameters": note("The run's output, with ${...} expressions. By default that of the last task."),
        "variables": note("The first values of ${workflow.variables}, which SET_VARIABLE changes."),
        "failureWorkflow": naming("workflow", "A workflow to start when a run ends without success."),
        "failureWorkflowVersion": note("The version of the failure workflow; by default the latest."),
        "schemaVersion": note("The format of the definition. Only 2 exists.", doNotSuggest=True),
        "restartable": note("Whether a completed run may be restarted."),
        "timeoutSeconds": note("How long a run may take; 0 is no limit. It ends the run only under TIME_OUT_WF."),
        "timeoutPolicy": note("TIME_OUT_WF ends a run that passes timeoutSeconds. ALERT_ONLY lets it go on."),
        "workflowStatusListenerEnabled": note("Whether changes of a run's status are published."),
        "workflowStatusListenerSink": note("Where they are published, such as sqs:order_status."),
        "rateLimitConfig": note("Limits how many runs are active at once, for each value of a key."),
        "inputSchema": _json_schema("A JSON Schema for a run's input, written out or by name."),
        "outputSchema": _json_schema("A JSON Schema for a run's output, written out or by name."),
        "enforceSchema": note("Whether inputSchema and outputSchema are checked."),
        "metadata": note("Any data of your own. Its classifier can be searched for."),
        "cacheConfig": _unused("Caching of outputs."),
        "maskedFields": note("Keys whose values are hidden when a run is read, such as cardNumber."),
        "tokenBudget": note("The tokens that the calls of models may use in a run and the runs under it."),
        "indexedFields": note("Paths by which runs can be searched for, such as input.orderId or output.total."),
    },
    RunLimit: {
        "rateLimitKey": note("Runs with the same value share the limit, as in ${workflow.input.tenant}."),
        "concurrentExecLimit": note("How many runs may be active for each value of the key; 0 is no limit."),
        "policy": note("Past the limit, QUEUE makes a run wait, and REJECT refuses its start with a 429."),
    },
    WorkflowTask: {
        "name": naming("task", "Names the task definition that applies, and for a SIMPLE task the queue."),
        "taskReferenceName": note("What expressions and joins call this task. Unique in the workflow."),
        "description": note("What the task is for."),
        "type": note("What kind of task this is. Any other text is a worker's task, queued under that text."),
        "workflowTaskType": note("Another name for type, which the C# SDK writes.", doNotSuggest=True),
        "inputParameters": note("The input. Its ${...} expressions are resolved when the task is scheduled."),
        "startDelay": note("Seconds before a worker's task, a call or a sub-workflow begins."),
        "optional": note("After its last failure the task is COMPLETED_WITH_ERRORS, and the run goes on."),
        "permissive": note("After its last failure the tasks that follow still run, and the run fails later."),
        "asyncComplete": note("HTTP and EVENT stay IN_PROGRESS until updated."),
        "retryCount": note("Attempts after the first, in place of the task definition's."),
        "taskDefinition": note("Retries, timeouts and limits, in place of the registered task definition."),
        "dynamicTaskNameParam": naming("input", "The input whose value is the name of the task to run."),
        "evaluatorType": note("How the expression is read.", examples=["value-param", *SCRIPT_LANGUAGES]),
        "expression": naming("input", "For value-param, the name of an input. Otherwise a script over $, the input."),
        "caseValueParam": naming("input", "The input whose value chooses the case."),
        "caseExpression": note("JavaScript over $, the input, whose value chooses the case."),
        "scriptExpression": _unused("LAMBDA reads the input of this name, not this field."),
        "decisionCases": note("Lists of tasks, by the value that chooses each. Values are matched as text."),
        "defaultCase": note("The tasks that run when no case matches."),
        "forkTasks": note("Lists of tasks that run side by side. The next task must be a JOIN."),
        "dynamicForkJoinTasksParam": naming("input", "The input that holds {dynamicTasks: [...]}."),
        "dynamicForkTasksParam": naming("input", "The input that holds the list of tasks to fork."),
        "dynamicForkTasksInputParamName": naming("input", "The input that maps their references to their inputs."),
        "joinOn": naming("reference", "The references of the tasks to wait for."),
        "joinMode": _unused("How Conductor evaluates a JOIN."),
        "joinStatus": _unused("The status of a JOIN."),
        "defaultExclusiveJoinTask": naming("reference", "The references to try if none in joinOn ran."),
        "loopCondition": note("JavaScript. The loop goes on while it is true, as in $.loop.iteration < 3."),
        "loopOver": note("The tasks of one iteration."),
        "items": note("An expression for a list. The loop runs once for each item."),
        "tryTasks": note("The tasks to try."),
        "catchTasks": note("The tasks that run if one of tryTasks fails. They can read this task's output.error."),
        "finallyTasks": note("The tasks that run last, whether or not anything failed."),
        "subWorkflowParam": note("Which workflow to run."),
        "sink": note("Where the message goes."),
        "humanTaskParam": _closed(
            "Who may answer, with what, and by when. The values may be expressions.",
            title=note("What the person is asked."),
            assignees=_assignees("Who may answer. By default, anyone who may update tasks."),
            form=note("A JSON Schema that the answer's output must satisfy."),
            excludeStarter=note("Whether whoever started the run is barred from answering.", examples=[True]),
            dueIn=note("How long after it opens the task is overdue.", examples=["4h", "2d"]),
            dueAt=note("When the task is overdue, as in 2031-01-31 17:00 UTC, or in epoch milliseconds."),
            escalation=_closed(
                "What happens at the due time.",
                assignees=_assignees("Who else may answer from then on."),
                sink=note("Where a notification goes, such as webhook:chat."),
            ),
        ),
        "rateLimited": _unused("Whether the task is rate limited."),
        "onStateChange": _unused("Events for changes of the task's status."),
        "cacheConfig": _closed(
            "Reuses the output of an earlier task of this name that had the same key.",
            key=note("Expressions over the task's inputs, as in ${uri}-${method}."),
            ttlInSecond=note("For how many seconds an output is reused.", examples=[3600]),
        ),
        "metadata": note("Any data of your own."),
    },
    SubWorkflowParams: {
        "name": naming("workflow", "A registered workflow. May be an expression."),
        "version": note("By default the latest when the parent started; 0 is the latest when the child starts."),
        "taskToDomain": note("The child's domains, by task type. By default the parent's."),
        "workflowDefinition": note(
            "A definition, or one expression that gives one. Wins over name.",
            **{"if": {"required": ["tasks"], "type": "object"}, "then": {"$ref": "#/definitions/WorkflowDef"}},
        ),
        "priority": note("The priority of the child's tasks, from 0 to 99."),
        "idempotencyKey": note("Tasks that give the same key share one child, or are refused."),
        "idempotencyStrategy": note("RETURN_EXISTING, FAIL (the default) or FAIL_ON_RUNNING."),
    },
    TaskDef: {
        **_AUDITED,
        "name": note("Tasks of this name use this definition."),
        "description": note("What the task does."),
        "retryCount": note("Attempts after the first."),
        "retryLogic": note("How the delay grows from one retry to the next."),
        "retryDelaySeconds": note("The wait before the first retry."),
        "backoffScaleFactor": note("Multiplies the delay under LINEAR_BACKOFF."),
        "maxRetryDelaySeconds": note("The longest wait before a retry; 0 is no limit."),
        "backoffJitterMs": note("Up to this much is added to each delay, at random."),
        "timeoutSeconds": note("How long an attempt may take from its first poll; 0 is no limit."),
        "totalTimeoutSeconds": note("How long all attempts together may take; 0 is no limit."),
        "responseTimeoutSeconds": note("How long a worker may go without an update before the attempt is retried."),
        "pollTimeoutSeconds": note("How long the task may wait for a worker; by default for ever."),
        "timeoutPolicy": note("After a timeout, TIME_OUT_WF ends the run, RETRY retries, and ALERT_ONLY does nothing."),
        "concurrentExecLimit": note("How many of these tasks may be IN_PROGRESS, across all runs."),
        "rateLimitPerFrequency": note("How many are handed out in any window; 0 is no limit."),
        "rateLimitFrequencyInSeconds": note("The length of that window."),
        "inputTemplate": note("Values for the inputs that a task leaves out."),
        "runtimeMetadata": note("The secrets and environment values that a worker gets with the task."),
        "inputKeys": note("The names of the inputs, for people and editors. They are not enforced."),
        "outputKeys": note("The names of the outputs, for people and editors. They are not enforced."),
        "isolationGroupId": _unused("A group of Conductor's system task workers."),
        "executionNameSpace": _unused("A namespace of Conductor's queues."),
        "baseType": _unused("The type that this one extends."),
        "taskStatusListenerEnabled": note("Whether changes of these tasks' status are published."),
        "inputSchema": _json_schema("A JSON Schema for the task's input, written out or by name."),
        "outputSchema": _json_schema("A JSON Schema for the task's output, written out or by name."),
        "enforceSchema": note("Whether inputSchema and outputSchema are checked."),
    },
}
