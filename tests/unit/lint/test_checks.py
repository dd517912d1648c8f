"""Each case is a definition, any that it is checked against, and `severity code path words` for each finding."""

import re

import pytest

from podium_engine.decider import inputs
from podium_engine.definitions.registry import spec_named, task_types
from podium_engine.definitions.schedules.model import WorkflowSchedule
from podium_engine.lint.rules import references
from podium_engine.model.definitions import TaskDef
from podium_engine.model.handlers import EventHandler
from tests.support.definitions import http, inline, loop, simple, sub, switch, task, wait, workflow
from tests.support.operators import fork_of, try_catch
from tests.support.processes import ROOT

URI = "http://127.0.0.1/"
A = simple("a")
INPUT = "tasks[0].inputParameters"
ADDRESS = {"properties": {"city": {}}, "additionalProperties": False}
CUSTOMER = {"properties": {"homes": {"items": {"$ref": "#/$defs/address"}}}, "$defs": {"address": ADDRESS}}


def reading(expression, *before, **fields):
    return workflow(*before, outputParameters={"x": f"${{{expression}}}"}, **fields)


def poll(**settings):
    return workflow(task("HTTP_POLL", "p", {"uri": URI, "method": "GET", **settings}))


def reading_poll(path):
    return reading(f"p.output.{path}", *poll()["tasks"])


def reading_guard(path):
    return reading(f"guard.output.{path}", try_catch([A], [simple("b")]))


def task_def(**fields):
    return TaskDef, {"name": "t", **fields}


def handler(action, **details):
    actions = [{"action": action, action: details}]
    return EventHandler, {"name": "h", "event": "sqs:q", "active": True, "actions": actions}


def schedule(start=None, **fields):
    given = {"name": "s", "cronExpression": "0 0 9 * * *", "startWorkflowRequest": start or {"name": "flow"}}
    return WorkflowSchedule, given | fields


def case(*given):
    expected = [each for each in given if isinstance(each, str)]
    documents = [each for each in given if not isinstance(each, str)]
    return pytest.param(documents, expected, id=expected[0][:60] if expected else "sound")


CASES = [
    # Types
    case(workflow(task("RENDER_PDF", "t")), "warning unknown-type tasks[0].type polls the queue 'RENDER_PDF'"),
    case(workflow(task("HTTPS", "t")), "warning unknown-type tasks[0].type 'HTTP'"),
    case(workflow(task("Http", "t")), "error unknown-type tasks[0].type 'HTTP'"),
    case(workflow(task("EVENTS", "t", sink="conductor")), "error unknown-type tasks[0].type 'EVENT'"),
    case(workflow(task("LLM_CHAT_COMPLET", "t")), "warning unknown-type tasks[0].type 'LLM_CHAT_COMPLETE'"),
    case(workflow(task("GENERATE_INVOICE", "t")), "warning unknown-type tasks[0].type polls the queue"),
    *(
        case(workflow(task(kind, "t")), f"warning unsupported-type tasks[0].type {kind}")
        for kind in ("AGENT", "GET_AGENT_CARD", "CANCEL_AGENT", "LIST_API_TOOLS", "GENERATE_IMAGE", "WAIT_FOR_WEBHOOK")
    ),
    case(workflow(task("HTTPS", "t")), task_def(name="HTTPS")),
    case(workflow(task("REPEAT", "t", loopOver=[A])), "error unknown-type tasks[0].type 'DO_WHILE'"),
    case(
        workflow(task("JDBC", "t", {"type": "SELECT", "statement": "SELECT 1"})),
        "warning unsupported-type tasks[0].type worker",
    ),
    case(workflow(task("SIMPLE", "t", forkTasks=[[A]])), "error unused-field tasks[0].forkTasks never run"),
    case(workflow(switch(1, {"default": [A]})), "warning unused-field tasks[0].decisionCases.default defaultCase"),
    case(workflow(switch(1, {"default": [A]}) | {"defaultCase": [simple("b")]})),
    # Fields
    case(
        workflow({"name": "a", "taskReferenceName": "a", "inputs": {"n": 1}}),
        "warning unknown-field tasks[0].inputs 'inputParameters'",
    ),
    case(workflow(A, output={"n": 1}), "warning unknown-field output 'outputParameters'"),
    case(workflow(A | {"_why": "", "$schema": "x", "decisionCases": {}}, tags=[{"key": "team"}])),
    case(workflow(A, colour="red"), "warning unknown-field colour ignored"),
    case(workflow(A | {"timeoutSeconds": 5}), "warning unknown-field tasks[0].timeoutSeconds the task's definition"),
    case(workflow(wait("w") | {"duration": "5s"}), "warning unknown-field tasks[0].duration into inputParameters"),
    case(
        workflow(simple("a", retrycount=1, retryCount=None)),
        "warning unknown-field tasks[0].taskDefinition.retrycount is",
    ),
    case(workflow(A, rateLimitConfig={"rateLimitKy": "k"}), "error misspelt-field rateLimitConfig.rateLimitKy Key"),
    case(
        workflow(switch(1, {"1.5": [A | {"optinal": True}]})),
        "error misspelt-field tasks[0].decisionCases.1.5[0].optinal 'optional'",
    ),
    case(
        workflow(switch(1, {"x": [A | {"optional": "yes"}]})),
        "error invalid tasks[0].decisionCases.x[0].optional true or false",
    ),
    case(workflow(switch(1, {"x": A})), "error invalid tasks[0].decisionCases.x must be a list"),
    case(workflow(A | {"retryCount": "${workflow.input.n}"}), "error invalid tasks[0].retryCount not resolved here"),
    case(workflow(A, version=2**40), "error invalid version <= 2147483647"),
    case({"name": "flow", "taks": [A]}, "error misspelt-field taks 'tasks'"),
    case(
        workflow(sub("s", workflow(A | {"optinal": True}, name="kid"))),
        "error misspelt-field tasks[0].subWorkflowParam.workflowDefinition.tasks[0].optinal 'optional'",
    ),
    # Inputs
    case(workflow(task("HTTP", "h", {"url": URI, "method": "GET"})), f"error misspelt-field {INPUT}.url 'uri'"),
    case(
        workflow(task("HTTP", "h", {"http_request": {"uri": URI}})),
        f"error missing-input {INPUT}.http_request.method fails",
    ),
    case(workflow(task("HTTP", "t")), task_def(inputTemplate={"http_request": {"uri": URI, "method": "get"}})),
    case(workflow(http("h", URI, readTimeout=5)), f"warning misspelt-field {INPUT}.readTimeout 'readTimeOut'"),
    case(
        workflow(http("h", "example.com", method="GTE")),
        f"error bad-input {INPUT}.method 'GET'",
        f"error bad-input {INPUT}.uri scheme",
    ),
    case(workflow(http("h", URI, acceptedStatusCodes=[404], nonRetryableStatusCodes=["4xx"], encode=False))),
    case(workflow(http("h", URI, acceptedStatusCodes=["4x"])), f"error bad-input {INPUT}.acceptedStatusCodes 5xx"),
    case(workflow(task("EVENT", "e", sink="sgs:orders")), "error bad-input tasks[0].sink 'sqs'"),
    case(workflow(loop(1, task("EVENT", "e"))), "error invalid tasks[0].loopOver[0].sink is required"),
    case(workflow(task("INLINE", "i", {"expresion": "1"})), f"error misspelt-field {INPUT}.expresion 'expression'"),
    case(workflow(task("TRY_CATCH", "t", tryTasks=[A])), "warning invalid tasks[0].catchTasks NOOP"),
    case(poll(terminationCondition="$.output.response.body.done", pollingInterval=5)),
    case(poll(pollingInterval=0), f"error invalid {INPUT}.pollingInterval from 1"),
    case(poll(polingInterval=5), f"error misspelt-field {INPUT}.polingInterval 'pollingInterval'"),
    case(poll(until="$.output.body.done"), f"warning missing-input {INPUT}.until terminationCondition"),
    # Scripts. The endless ones show that none is run.
    case(workflow(inline("i", "while (true) {}"))),
    case(workflow(task("JSON_JQ_TRANSFORM", "j", {"queryExpression": "def f: f; f"}))),
    case(workflow(inline("i", "return 1")), f"error bad-script {INPUT}.expression Leave out `return`"),
    case(workflow(task("LAMBDA", "l", {"scriptExpression": "return $.n // one", "n": 1}))),
    case(poll(terminationCondition="$.output ==="), f"error bad-script {INPUT}.terminationCondition parse"),
    case(workflow(inline("i", "${workflow.input.n} + `$${1}`")), f"warning data-as-code {INPUT}.expression $.name"),
    case(workflow(inline("i", "'${workflow.input.n}'.length // ${workflow.input.m}"))),
    case(workflow(inline("i", "'${workflow.input.n}' +")), f"warning bad-script {INPUT}.expression as inputs"),
    case(
        workflow(inline("i", "$.n + $['m'] /* $.old */ + '$.text'", n=1)), f"error unknown-input {INPUT}.expression $.m"
    ),
    case(workflow(inline("i", "$.sum = 1; $.sum"))),
    case(workflow(inline("i", "n > 1", n=1)), f"warning unknown-input {INPUT}.expression $.n"),
    case(workflow(inline("i", "workflow.input.n > 1")), f"warning unknown-input {INPUT}.expression Make it an input"),
    case(workflow(inline("i", "var n = 2; n", n=1))),
    case(workflow(inline("i", "({n: 'n'}).n", n=1))),
    case(poll(terminationCondition="$.output.body.id === $.input.id || $.workflow.input.x || $.p.retryCount")),
    case(poll(terminationCondition="$.body.done"), f"error unknown-input {INPUT}.terminationCondition $.output.body"),
    case(poll(terminationCondition="$.ouput.body"), f"error unknown-input {INPUT}.terminationCondition 'output'"),
    case(
        poll(terminationCondition="$.output.done"),
        f"warning unknown-output {INPUT}.terminationCondition $.output.body.done",
    ),
    case(
        poll(terminationCondition="$.output.body.state = 'up'"), f"warning bad-script {INPUT}.terminationCondition ==="
    ),
    case(workflow(loop(1, A) | {"loopCondition": "$.a.more = true"}), "warning bad-script tasks[0].loopCondition ==="),
    case(workflow(loop(1, A) | {"loopCondition": "$.n = 1; $.loop.iteration < $.n"})),
    case(workflow(inline("i", "Object.keys($).length + $.n"))),
    case(
        workflow(loop(1, A) | {"loopCondition": "$.lop.iteration < 2"}),
        "error unknown-input tasks[0].loopCondition 'loop'",
    ),
    case(
        workflow(loop(1, A) | {"loopCondition": "$.a.output.more"}),
        "warning unknown-output tasks[0].loopCondition already",
    ),
    case(
        workflow(loop(1, A) | {"loopCondition": "${a.output.more}"}),
        "error bad-script tasks[0].loopCondition not resolved",
    ),
    # Expressions
    case(reading("a.total", A), "error unknown-member outputParameters.x 'a.output.total'"),
    case(reading("workflow.inputs.n", A), "error unknown-member outputParameters.x 'input'"),
    case(workflow(simple("a", {"x": "${$.workflow.input}"})), f"error invalid {INPUT}.x must start with"),
    case(reading("workflow.secrets.KEY", A)),
    case(reading("h.output.body.id", http("h", URI)), "error unknown-output outputParameters.x 'response.body'"),
    case(
        reading("h.output.statusCode", http("h", URI)),
        "warning unknown-output outputParameters.x 'response.statusCode'",
    ),
    case(reading("h.output.statusCode", http("h", URI, {"optional": True}))),
    case(
        reading("workflow.taskId", inline("workflow", "1")),
        "warning differs-from-conductor tasks[0].taskReferenceName another",
    ),
    case(
        reading("fetch_1.status", task("NOOP", "fetch"), fork_of("${workflow.input.tasks}")),
        "warning unknown-reference outputParameters.x dynamic fork",
    ),
    case(reading("fetch_1.status", task("NOOP", "fetch"), fork_of([task("NOOP", "fetch_1")]))),
    case(reading_poll("body.id"), "error unknown-output outputParameters.x 'response.body'"),
    case(reading_poll("nextPollTime")),
    case(reading_guard("reason"), "error unknown-output outputParameters.x 'error.reason'"),
    case(reading_guard("eror.reason"), "error unknown-output outputParameters.x 'error'"),
    case(reading_guard("error.message"), "warning unknown-output outputParameters.x reason"),
    case(reading_guard("finallyError.output.code")),
    case(reading("charge.output.id", A | {"name": "charge"}), "error unknown-reference outputParameters.x is 'a'"),
    case(
        workflow(task("FORK_JOIN", "f", forkTasks=[[A | {"name": "charge"}]]), task("JOIN", "j", joinOn=["charge"])),
        "error unknown-reference tasks[1].joinOn[0] is 'a'",
    ),
    case(reading("input.n", A), "error unknown-reference outputParameters.x 'workflow.input'"),
    case(reading("i.output.total", inline("i", "1")), "warning unknown-output outputParameters.x 'result.total'"),
    case(workflow(simple("a", {"x": "workflow.input.n"})), f"warning bad-path {INPUT}.x ${{workflow.input.n}}"),
    # Declared fields
    case(reading("workflow.input.homes[0].city", A, inputSchema={"data": CUSTOMER})),
    case(
        reading("workflow.input.homes[*].zip", A, inputSchema={"data": CUSTOMER}),
        "error undeclared-field outputParameters.x 'homes.zip'",
    ),
    case(
        reading("workflow.input.age", A, inputSchema={"data": CUSTOMER}),
        "warning undeclared-field outputParameters.x 'age'",
    ),
    case(reading("workflow.input.age", A, inputSchema={"data": CUSTOMER | {"additionalProperties": True}})),
    case(reading("workflow.input.age", A, inputSchema={"data": {"allOf": [ADDRESS, {"properties": {"age": {}}}]}})),
    case(
        reading("workflow.input.ordrId", A, inputParameters=["orderId"]),
        "warning undeclared-field outputParameters.x 'orderId'",
    ),
    case(reading("workflow.input.item2", A, inputParameters=["item1"])),
    case(
        reading("workflow.variables.stgae", A, variables={"stage": 1}),
        "warning undeclared-field outputParameters.x 'stage'",
    ),
    case(
        reading("s.output.town", sub("s", "kid", {"cty": 1})),
        workflow(A, name="kid", inputSchema={"data": ADDRESS | {"required": ["city"]}}, outputSchema={"data": ADDRESS}),
        f"error undeclared-field {INPUT}.cty 'city'",
        "warning undeclared-field outputParameters.x outputSchema of 'kid'",
    ),
    case(
        workflow(task("SIMPLE", "t")),
        task_def(inputSchema={"data": {"required": ["id"]}}, enforceSchema=True),
        f"error missing-input {INPUT}.id requires",
    ),
    case(workflow(A, inputSchema=ADDRESS), "warning bad-schema inputSchema checks nothing"),
    case(
        workflow(sub("s", "shiping")),
        workflow(A, name="shipping"),
        "warning unknown-name tasks[0].subWorkflowParam.name 'shipping'",
    ),
    case(workflow(task("SIMPLE", "chrage")), task_def(name="charge"), "warning unknown-name tasks[0].name 'charge'"),
    # Timeouts
    case(workflow(simple("a", timeoutSeconds=5))),
    case(
        workflow(simple("a", timeoutSeconds=5, responseTimeoutSeconds=9)),
        "warning contradictory-timeouts tasks[0].taskDefinition.responseTimeoutSeconds is 9",
    ),
    case(
        workflow(wait("w", duration="2m"), timeoutSeconds=60, timeoutPolicy="TIME_OUT_WF"),
        f"warning contradictory-timeouts {INPUT}.duration 120 s",
    ),
    case(
        workflow(simple("a", timeoutSeconds=90), timeoutSeconds=60, timeoutPolicy="TIME_OUT_WF"),
        "warning contradictory-timeouts tasks[0] never reached",
    ),
    case(workflow(task("HUMAN", "review", taskDefinition={"name": "review", "timeoutSeconds": 86_400}))),
    case(workflow(task("WAIT", "paid")), task_def(name="paid", retryCount=0)),
    case(
        workflow(task("HUMAN", "review")),
        task_def(name="review", timeoutSeconds=86_400, responseTimeoutSeconds=600),
        "warning contradictory-timeouts tasks[0] has no effect",
    ),
    case(workflow(task("HUMAN", "review")), task_def(name="review", timeoutSeconds=600, responseTimeoutSeconds=600)),
    case(workflow(task("HUMAN", "review")), task_def(name="review", responseTimeoutSeconds=86_400)),
    case(workflow(wait("nap", duration="2h")), task_def(name="nap")),
    case(workflow(A, timeoutSeconds=60), "warning contradictory-timeouts timeoutSeconds TIME_OUT_WF"),
    case(task_def(totalTimeoutSeconds=30), "warning contradictory-timeouts retryDelaySeconds No retry"),
    case(task_def(maxRetryDelaySeconds=30), "warning contradictory-timeouts maxRetryDelaySeconds every retry"),
    case(
        task_def(totalTimeoutSeconds=90, pollTimeoutSeconds=99),
        "warning contradictory-timeouts pollTimeoutSeconds never",
    ),
    # Handlers and schedules
    case(handler("complete_task", taskId="${id}")),
    case(handler("complete_task", workflowId="${id}"), "error missing-input actions[0].complete_task names no task"),
    case(
        handler("start_workfow", name="flow"),
        "error invalid actions[0].action 'start_workflow'",
        "error misspelt-field actions[0].start_workfow ignored",
    ),
    case(schedule(), workflow(A)),
    case(schedule(zoneID="Asia/Tokyo"), workflow(A), "error misspelt-field zoneID 'zoneId'"),
    case(schedule(cronExpression="0 9 * * *"), workflow(A), "error invalid cronExpression 6 fields"),
    case(
        schedule({"workflowDef": workflow(task("WIAT", "w"))}),
        "error unknown-type startWorkflowRequest.workflowDef.tasks[0].type 'WAIT'",
    ),
]


@pytest.mark.parametrize(("documents", "expected"), CASES)
def test_findings(lint, documents, expected):
    findings = lint(*documents)

    assert [[each.severity, each.code, each.path] for each in findings] == [each.split(" ")[:3] for each in expected]
    for finding, line in zip(findings, expected, strict=True):
        assert line.split(" ", 3)[3] in f"{finding.cause} {finding.fix}"


def test_the_linter_knows_the_members_that_the_decider_has():
    assert inputs._TASK_MEMBERS.keys() == references.TASK_MEMBERS
    assert inputs._WORKFLOW_MEMBERS.keys() == references.WORKFLOW_MEMBERS


def test_the_linter_accepts_each_output_that_an_editor_offers(lint):
    for kind in task_types():
        given = {each: f"${{t.output.{each}}}" for each in spec_named(kind).outputs}
        assert "unknown-output" not in [each.code for each in lint(workflow(task(kind, "t"), outputParameters=given))]


def test_the_reference_lists_every_code_that_is_found():
    listed = set(re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/reference/lint.md").read_text(), re.MULTILINE))
    found = {line.split(" ")[1] for each in CASES for line in each.values[1]}
    assert found <= listed
