"""A server with authentication on, its people, and short ways to ask them for approvals."""

import itertools

from tests.integration.access.helpers import make_key, signed_in
from tests.support.definitions import task, wait, workflow

FORM = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}},
    "required": ["approved"],
    "additionalProperties": False,
}
FINANCE = {"groups": ["finance"]}
YES = {"approved": True}

_numbers = itertools.count()


def approval(ref="approve", input=None, **settings):
    return task("HUMAN", ref, input, humanTaskParam=settings)


def switch_on(value):
    cases = {"false": [wait("refused")]}
    return task("SWITCH", "choose", {"on": value}, evaluatorType="value-param", expression="on", decisionCases=cases)


def calling(name, ref="child", **fields):
    definition = {"name": ref, "retryCount": fields.pop("retries", 0), "retryDelaySeconds": 0}
    return task("SUB_WORKFLOW", ref, subWorkflowParam={"name": name}, taskDefinition=definition, **fields)


def answer(client, task_id, output=YES, key=None, **fields):
    headers = {"Idempotency-Key": key} if key else None
    return client.http.post(f"/podium/human-tasks/{task_id}/answer", json={"output": output, **fields}, headers=headers)


def refusal(response):
    return response.status_code, response.json()["message"]


class Office:
    def __init__(self, server, clock):
        self.server, self.clock = server, clock
        self.admin = signed_in(server, make_key(server, "admin", "root"))
        self.ada = self.person("ada", "operator", "finance")
        self.olga = self.person("olga", "operator", "finance")
        self.bob = self.person("bob", "viewer", "finance")
        self.dana = self.person("dana", "viewer", "directors")

    def person(self, name, role, *groups):
        key = self.admin.call("POST", "/podium/keys", {"name": name, "role": role, "groups": groups}).json()
        return signed_in(self.server, {"keyId": key["keyId"], "keySecret": key["keySecret"]})

    def register(self, *tasks, **fields):
        name = fields.pop("name", f"flow_{next(_numbers)}")
        self.admin.register(workflow(*tasks, name=name, **fields))
        return name

    def start(self, *tasks, input=None, **fields):
        """Have Ada start a new workflow of these tasks."""
        return self.ada.start(self.register(*tasks, **fields), input)

    def task_id(self, run_id, ref="approve"):
        return self.admin.task(run_id, ref)["taskId"]

    def ask(self, *tasks, **fields):
        """Start a run, and return its id and that of its task `approve`."""
        run_id = self.start(*tasks, **fields)
        return run_id, self.task_id(run_id)

    def read(self, task_id, client=None):
        return (client or self.bob).get(f"/podium/human-tasks/{task_id}")
