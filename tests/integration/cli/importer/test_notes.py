"""The report of what an import's user must do, and of what will behave differently."""

from podium_cli.importer import compatibility, prerequisites
from podium_cli.importer.target import Setup
from tests.integration.cli.importer.items import handler, schedule
from tests.support.definitions import event, http, inline, loop, simple, sub, task, workflow

SECRET = {"token": "Bearer ${workflow.secrets.TOKEN.value}"}


def noted(importer, listing, topic):
    notes = importer.report("--from", listing.url, "--dry-run")["notes"]
    return {(note["code"], note.get("path")): note["message"] for note in notes if note["topic"] == topic}


def test_what_the_target_lacks_is_listed_until_it_has_it(listing, start, importer):
    values = SECRET | {
        "region": "${workflow.env.REGION}",
        "home": "${STAGE}",
        "id": "${CPEWF_TASK_ID}",
        "text": "$${NOT}",
    }
    listing.lists["/metadata/workflow"] = [
        workflow(
            simple("a", values),
            event("b", "sqs:orders"),
            sub("c", workflow(event("d", "kafka:orders"), name="inner")),
            task("JDBC", "e"),
            event("f", "conductor"),
            workflowStatusListenerEnabled=True,
        )
    ]
    listing.lists["/event"] = [handler("a", "nats_stream:orders"), handler("b", "webhook:forge")]
    listing.lists["/queue/"] = {"COMPLETED": "https://sqs.example/1/conductor_sqs_notify_test_COMPLETED"}
    lasting = {
        ("broker", "tasks[2].subWorkflowParam.workflowDefinition.tasks[0].sink"),
        ("unsupported-type", "tasks[3].type"),
        ("broker", "event"),
    }
    found = noted(importer, listing, "todo")
    assert found.keys() - lasting == {
        ("secret", "tasks[0].inputParameters.token"),
        ("environment", "tasks[0].inputParameters.region"),
        ("process-environment", "tasks[0].inputParameters.home"),
        ("broker", "tasks[1].sink"),
        ("listener", "workflowStatusListenerEnabled"),
        ("webhook", "event"),
        ("reply-queues", None),
    }
    assert "  Set the secret TOKEN.\n      workflow flow v1, tasks[0]" in importer.run("--from", listing.url).stdout

    ready = start(exposed_variables=["STAGE"], workflow_status_sink="conductor:x", secret_keys=["A" * 43 + "="])
    ready.http.put("/secrets/TOKEN", content="{}").raise_for_status()
    ready.http.put("/environment/REGION", content="eu").raise_for_status()
    ready.call("PUT", "/podium/webhooks/forge", {"secret": "a secret of some length", "scheme": "github"})
    importer.url = ready.url
    assert noted(importer, listing, "todo").keys() == lasting | {("broker", "tasks[1].sink"), ("reply-queues", None)}


def test_reply_queues_that_both_servers_read_are_pointed_out():
    setup = Setup({}, {"shared_COMPLETED", "shared_FAILED"}, False, [], set(), set(), set())
    [note] = prerequisites.queue_notes({"shared_COMPLETED", "shared_FAILED"}, setup)
    assert "each takes the other's replies" in note.message
    assert not list(prerequisites.queue_notes({"old_COMPLETED"}, setup))


def test_each_difference_is_noted_where_it_shows_and_a_plain_definition_has_none(listing, importer):
    listing.lists["/metadata/workflow"] = [workflow(simple("a"), loop(2, inline("b", "1")), task("HUMAN", "c"))]
    assert importer.report("--from", listing.url, "--dry-run")["notes"] == []

    tasks = {
        "computed-children": sub("a", "${workflow.input.child}"),
        "timed-out-child": sub("b", "other", taskDefinition={"timeoutSeconds": 5}),
        "shared-child": task("SUB_WORKFLOW", "keyed", subWorkflowParam={"name": "other", "idempotencyKey": "k"}),
        "dynamic-task-definition": task("DYNAMIC", "c", {"to": "x"}, dynamicTaskNameParam="to"),
        "nested-loops": loop(2, loop(2, simple("d"), ref="inner"), ref="outer"),
        "double-underscore": loop(2, simple("e__f")),
        "durable-timers": task("HUMAN", "limited"),
        "optional-permissive": task("NOOP", "g", optional=True, permissive=True),
        "echoed-secrets": simple("h", SECRET),
        "http-calls": http("j", "https://shop.example"),
        "java-in-script": inline("k", "$.list.stream()", list=[]),
        "python-script": inline("l", "return 1", evaluatorType="python"),
    }
    fields = {
        "input-template": ("inputTemplate", {"a": 1}),
        "failure-workflow-expression": ("failureWorkflow", "${workflow.input.undo}"),
        "run-limit": ("rateLimitConfig", {"rateLimitKey": "a", "concurrentExecLimit": 1}),
        "masked-fields": ("maskedFields", ["card"]),
        "schemas": ("inputSchema", {"name": "order", "data": {"type": "object"}}),
        "stored-only": ("cacheConfig", {"key": "a"}),
    }
    listing.lists["/metadata/workflow"] = [workflow(*tasks.values(), **dict(fields.values()))]
    listing.lists["/metadata/taskdefs"] = [{"name": "limited", "pollTimeoutSeconds": 5, "rateLimitPerFrequency": 1}]
    ends = {"action": "terminate_workflow", "terminate_workflow": {"workflowId": "${id}"}}
    listing.lists["/event"] = [handler("a", actions=[*handler("a")["actions"], ends])]
    entries = [{"cronExpression": "@daily"}] * 2
    listing.lists["/scheduler/schedules"] = [
        schedule("a", cronSchedules=entries, runCatchupScheduleInstances=True, scheduleStartTime=1)
    ]
    expected = {
        **{code: f"tasks[{index}]" for index, code in enumerate(tasks)},
        **{code: path for code, (path, _) in fields.items()},
        "poll-timeout-from-due": "pollTimeoutSeconds",
        "rate-limits": "rateLimitPerFrequency",
        "actions-in-order": "actions",
        "working-action": "actions[1]",
        "catch-up-window": "runCatchupScheduleInstances",
        "identical-entries": "cronSchedules",
    }
    assert noted(importer, listing, "difference").keys() == expected.items()
    assert expected.keys() == compatibility._MESSAGES.keys() | {"stored-only"}


def test_lints_findings_are_passed_on(listing, importer):
    listing.lists["/metadata/workflow"] = [workflow(simple("a", {"x": "${b.output.x}"}), simple("b"))]
    assert [path for _, path in noted(importer, listing, "error")] == ["tasks[0].inputParameters.x"]


def test_lints_warnings_of_differences_are_noted_as_differences(listing, importer):
    listing.lists["/metadata/workflow"] = [workflow(inline("workflow", "5"))]
    assert list(noted(importer, listing, "difference")) == [("differs-from-conductor", "tasks[0].taskReferenceName")]


def test_a_workflow_that_neither_server_has_is_pointed_out(listing, importer, target):
    target.register(workflow(simple("a"), name="here"))
    children = [sub(name, name) for name in ("here", "there", "nowhere")]
    listing.lists["/metadata/workflow"] = [workflow(*children), workflow(simple("a"), name="there")]
    assert list(noted(importer, listing, "warning")) == [("unknown-name", "tasks[2].subWorkflowParam.name")]
