"""One team's runs, definitions and settings, and a request about them for each operation of the OpenAPI document.

Each thing is made when it is first needed. What is stored has `MARKER` in it, and no request has.
"""

import json
import re
from functools import cached_property
from typing import NamedTuple

from tests.support.api import result
from tests.support.definitions import for_each, fork, simple, task, wait, workflow

MARKER = "only-for-its-owner"
_TAG = {"key": "team", "value": MARKER}
_HOUR_MS = 3_600_000


class Call(NamedTuple):
    method: str
    path: str
    params: dict
    body: object

    def send(self, client, prefix):
        """`prefix` is that of a namespace. Only the routes under /api have one."""
        url = client.url + (prefix if self.path.startswith("/api/") else "") + self.path
        content = self.body if isinstance(self.body, str | None) else json.dumps(self.body)
        return client.http.request(self.method, url, params=self.params, content=content)


class Belongings:
    def __init__(self, owner, prefix, now):
        self._owner = owner
        self._now = now
        self.prefix = prefix

    def call_for(self, method, template, operation):
        route = f"{method} {template}"
        path = re.sub(r"\{(\w+).*?\}", lambda found: str(self._variable(found[1], route)), template)
        names = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
        params = {name: value() for name, value in self._parameters().items() if name in names}
        content = operation.get("requestBody", {}).get("content")
        return Call(method, path, params, content and self._body(route, json.dumps(content)))

    @property
    def ids(self):
        made = (each for each in vars(self).values() if isinstance(each, str | dict))
        return set(re.findall(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", json.dumps(list(made))))

    def _variable(self, name, route):
        is_file = "/files/" in route
        match name:
            case "workflow_id" if re.search(r"/(retry|restart|rerun|remove)$", route):
                return self.failed_run
            case "workflow_id":
                return self.paused_run if route.endswith("/resume") else self.run
            case "task_id":
                kinds = {"human-tasks": "ask", "/items": "each", "/end": "hold", "/queue/update": "hold"}
                ref = next((ref for part, ref in kinds.items() if part in route), "work")
                return self._owner.task(self.run, ref)["taskId"]
            case "file_id" if is_file:
                is_upload = "upload" in route or "multipart" in route
                return self.parts["file"] if "multipart" in route else self.upload if is_upload else self.file
            case "name" | "key":
                return self._named(route)
        values = {
            "upload_id": lambda: self.parts["upload"],
            "key_id": lambda: self.key,
            "job_id": lambda: self.bulk_job,
            "letter_id": lambda: self.dead_letter,
            "task_type": lambda: self.task_type,
            "correlation_id": lambda: self.run and f"{self.prefix}-order",
            "ref": lambda: "last" if "skiptask" in route else "hold",
            "status": lambda: "COMPLETED",
            "version": lambda: 1,
            "part_number": lambda: 1,
        }
        return values.get(name, lambda: "unknown")()

    def _named(self, route):
        for pattern, attribute in {
            "/namespaces": "prefix",
            "/poll/|/task/|/taskdefs|/task-definitions": "task_type",
            "/schedules.*/resume": "paused_schedule",
            "/schedules": "schedule",
            "GET /api/event/{name}$": "event",
            "/event|/handlers": "handler",
            "/secrets": "secret",
            "/environment": "variable",
            "/webhooks": "webhook",
            "/schema": "schema",
        }.items():
            if re.search(pattern, route):
                return getattr(self, attribute)
        return self.workflow

    def _parameters(self):
        return {
            "taskType": lambda: self.task_type,
            "operation": lambda: "WRITE",
            "payloadType": lambda: "TASK_OUTPUT",
            "cronExpression": lambda: "0 0 * * * *",
            "timeout": lambda: 0,
            "timeoutMillis": lambda: 0,
            "waitForSeconds": lambda: 1,
            "includeClosed": lambda: True,
            "overwrite": lambda: True,
        }

    def _body(self, route, described):
        if "text/plain" in described:
            return "other"
        shape = next(iter(re.findall(r"schemas/(\w+)", described)), None)
        is_list = '"array"' in described
        if not shape:
            return self._listed(route) if is_list else {}
        given = lambda: {"kind": "workflow", "name": self.workflow, "definition": self._definition("other")}  # noqa: E731
        files = lambda: {"files": [f"git:/{self.prefix}.json"], "definitions": [given()], "force": True}  # noqa: E731
        body = {
            "FileUploadRequest": lambda: {"workflowId": self.run},
            "MultipartCompleteRequest": lambda: {"partETags": [self.parts["etag"]]},
            "KeyRequest": lambda: {"name": "other", "role": "admin"},
            "GroupsRequest": lambda: {"groups": ["other"]},
            "NewNamespace": lambda: {"name": "Not a name"},
            "CorrelationIdsSearchRequest": lambda: {
                "correlationIds": self._listed("correlated"),
                "workflowNames": [self.workflow],
            },
            "BulkPreviewRequest": lambda: {"action": "pause", "all": True},
            "BulkJobRequest": lambda: {"action": "resume", "all": True},
            "EndTaskRequest": lambda: {"status": "COMPLETED"},
            "WorkflowTestRequest": lambda: {"name": self.workflow},
            "StartWorkflowRequest": lambda: {"name": self.workflow},
            "WorkflowStateUpdate": lambda: {"variables": {"other": 1}},
            "UpgradeWorkflowRequest": lambda: {"version": self.second_version},
            "TaskResult": lambda: result(self._owner.task(self.run, "work")),
            "Tag": lambda: {"key": "team", "value": "other"},
            "WorkflowDef": lambda: self._definition("other") | {"name": self.workflow},
            "TaskDef": lambda: {"name": self.task_type, "retryCount": 0},
            "GivenDefinition": lambda: given() | {"definition": self._definition("other") | {"version": 3}},
            "CompareFilesRequest": lambda: {"files": files()["files"], "definitions": [given()], "prune": True},
            "ApplyFilesRequest": files,
            "EventHandler": lambda: self._handler(self.handler if "PUT" in route else f"{self.prefix}_new", "other"),
            "HandlerTestRequest": lambda: {"name": self.handler, "body": {}},
            "WebhookRequest": lambda: {"url": "http://127.0.0.1:9/other"},
            "WorkflowSchedule": lambda: self._schedule(self.schedule, "other"),
            "BackfillRequest": lambda: {"from": self._now - _HOUR_MS, "to": self._now - 1},
            "SchemaDef": lambda: {"name": self.schema, "type": "JSON", "data": {}, "version": 2},
            "AnswerRequest": lambda: {"output": {}},
            "BudgetRequest": lambda: {"tokenBudget": 5},
        }.get(shape, dict)()
        return [body] if is_list else body

    def _listed(self, route):
        if "correlated" in route:
            return [self.run and f"{self.prefix}-order"]
        if "/queue/" in route:
            return [self.task_type]
        if "/scheduler/" in route:
            return [self.paused_schedule if "resume" in route else self.schedule]
        is_ended = re.search(r"/(retry|restart|remove)$", route)
        return [self.failed_run if is_ended else self.paused_run if "resume" in route else self.run]

    def _definition(self, text):
        name = f"{self.prefix}_work"
        work = task("SIMPLE", "work", {"text": text}, name=name)
        branches = [work], [wait("hold", text=text)], [task("HUMAN", "ask", {"text": text})]
        each = for_each([text], simple("item", name=name))
        return workflow(fork(*branches, [each]), wait("last"), name=f"{self.prefix}_flow", description=text)

    def _handler(self, name, text):
        action = {"action": "start_workflow", "start_workflow": {"name": self.workflow, "input": {"text": text}}}
        return {"name": name, "event": f"conductor:{self.prefix}_event", "actions": [action], "active": True}

    def _schedule(self, name, text):
        start = {"name": self.workflow, "input": {"text": text}}
        return {"name": name, "cronExpression": "0 0 * * * *", "startWorkflowRequest": start}

    def _tagged(self, path, name):
        self._owner.call("POST", f"{path}/{name}/tags", _TAG)
        return name

    @cached_property
    def task_type(self):
        name = f"{self.prefix}_work"
        self._owner.call("POST", "/metadata/taskdefs", [{"name": name, "description": MARKER, "retryCount": 0}])
        return self._tagged("/metadata/task", name)

    @cached_property
    def workflow(self):
        assert self.task_type
        self._owner.register(self._definition(MARKER) | {"indexedFields": ["input.text"]})
        return self._tagged("/metadata/workflow", f"{self.prefix}_flow")

    @cached_property
    def second_version(self):
        assert self.run
        self._owner.register(self._definition(MARKER) | {"version": 2})
        return 2

    def _start(self):
        return self._owner.start(self.workflow, {"text": MARKER}, correlationId=f"{self.prefix}-order", version=1)

    @cached_property
    def run(self):
        run_id = self._start()
        self._owner.call("POST", f"/tasks/{self._owner.task(run_id, 'work')['taskId']}/log", MARKER)
        return run_id

    @cached_property
    def paused_run(self):
        self._owner.call("PUT", f"/workflow/{(run_id := self._start())}/pause")
        return run_id

    @cached_property
    def failed_run(self):
        self._owner.call("DELETE", f"/workflow/{(run_id := self._start())}", reason=MARKER)
        return run_id

    @cached_property
    def dead_letter(self):
        held = self._owner.task(self.failed_run, "hold")
        self._owner.complete(held, {"text": MARKER})
        return self._owner.get("/podium/dead-letters", workflowId=self.failed_run)["results"][0]["id"]

    @cached_property
    def bulk_job(self):
        """It stays open, since its second run's turn never comes."""
        query = f"workflowId IN ({self._start()},{self._start()})"
        asked = {"action": "pause", "query": query, "freeText": MARKER, "ratePerSecond": 0.001}
        return self._owner.call("POST", "/podium/bulk-jobs", asked).json()["id"]

    def _new_file(self):
        made = self._owner.call("POST", "/files", {"workflowId": self.run, "fileName": MARKER}).json()
        return made["fileHandleId"].rpartition("/")[2], made["uploadUrl"]

    def _uploaded(self):
        file_id, url = self._new_file()
        self._owner.http.put(url, content=MARKER).raise_for_status()
        return file_id

    @cached_property
    def upload(self):
        return self._uploaded()

    @cached_property
    def file(self):
        self._owner.call("POST", f"/files/{self.run}/{(file_id := self._uploaded())}/upload-complete")
        return file_id

    @cached_property
    def parts(self):
        path = f"/files/{self.run}/{(file_id := self._new_file()[0])}/multipart"
        upload_id = self._owner.call("POST", path).json()["uploadId"]
        sent = self._owner.http.put(self._owner.get(f"{path}/{upload_id}/part/1")["uploadUrl"], content=MARKER)
        return {"file": file_id, "upload": upload_id, "etag": sent.headers["etag"]}

    @cached_property
    def schedule(self):
        self._owner.call("POST", "/scheduler/schedules", self._schedule(name := f"{self.prefix}_hourly", MARKER))
        self._owner.call("POST", f"/podium/schedules/{name}/run")
        return self._tagged("/scheduler/schedules", name)

    @cached_property
    def paused_schedule(self):
        schedule = self._schedule(f"{self.prefix}_paused", MARKER) | {"paused": True}
        return self._owner.call("POST", "/scheduler/schedules", schedule).json()["name"]

    @cached_property
    def handler(self):
        self._owner.call("POST", "/event", self._handler(name := f"{self.prefix}_handler", MARKER))
        return self._tagged("/event", name)

    @cached_property
    def event(self):
        return self.handler and f"conductor:{self.prefix}_event"

    @cached_property
    def secret(self):
        self._owner.http.put(f"/secrets/{self.prefix}_secret", content=f"a secret {MARKER}").raise_for_status()
        return self._tagged("/secrets", f"{self.prefix}_secret")

    @cached_property
    def variable(self):
        self._owner.http.put(f"/environment/{self.prefix}_variable", content=MARKER).raise_for_status()
        return self._tagged("/environment", f"{self.prefix}_variable")

    @cached_property
    def webhook(self):
        self._owner.call("PUT", f"/podium/webhooks/{self.prefix}_hook", {"url": f"http://127.0.0.1:9/{MARKER}"})
        return f"{self.prefix}_hook"

    @cached_property
    def schema(self):
        schema = {"name": f"{self.prefix}_schema", "type": "JSON", "version": 1, "data": {"title": MARKER}}
        self._owner.call("POST", "/schema", schema)
        return schema["name"]

    @cached_property
    def key(self):
        return self._owner.call("POST", "/podium/keys", {"name": MARKER, "role": "worker"}).json()["keyId"]
