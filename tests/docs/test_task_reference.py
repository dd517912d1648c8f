"""Every example in the task reference runs, and ends as the page says."""

import json
import re
from typing import NamedTuple

import pytest

from podium_engine.definitions.registry import task_types
from tests.support.processes import ROOT
from tests.support.waiting import eventually

PAGE = "\n".join(page.read_text() for page in sorted((ROOT / "docs/reference/tasks").glob("*.md")))
READERS_SERVER = "http://127.0.0.1:8080"
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXAMPLE = re.compile(r"```json\n([^`]+)```\n\n(?:```http\n([^`]+)```\n\n)?```json\n([^`]+)```")


class Example(NamedTuple):
    section: str
    request: str
    calls: list[str]
    ending: dict

    @property
    def definition(self):
        return json.loads(self.request)["workflowDef"]


EXAMPLES = [
    Example(section.partition("\n")[0], request, calls.splitlines(), json.loads(ending))
    for section in PAGE.split("\n## ")
    for request, calls, ending in _EXAMPLE.findall(section)
]


def test_no_block_of_the_page_is_left_out_of_the_examples():
    assert PAGE.count("```json") == 2 * len(EXAMPLES)
    assert PAGE.count("```http") == sum(bool(example.calls) for example in EXAMPLES)


def test_every_task_type_has_a_section_with_an_example_that_uses_it():
    shown = {
        example.section
        for example in EXAMPLES
        if any(task.get("type") == example.section for task in example.definition["tasks"])
    }

    # An added type calls a service, which an example that runs here could not reach.
    added = {name for name, each in task_types().items() if each.is_added}
    assert shown - added == task_types().keys() - added
    assert [name for name in added if f"\n## {name}\n" not in PAGE] == []


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.definition["name"])
def test_example_ends_as_stated(podium, clock, example):
    assert "://" not in example.request.replace(READERS_SERVER, "")
    request = json.loads(example.request.replace(READERS_SERVER, podium.url))
    # An inline start is checked less strictly than a registration, and readers will copy these into either.
    podium.call("POST", "/metadata/workflow/validate", request["workflowDef"])

    workflow_id = podium.call("POST", "/workflow", request).text
    for call in example.calls:
        method, path, body = call.replace("<id>", workflow_id).split(" ", 2)
        assert podium.call(method, path.removeprefix("/api"), json.loads(body)).text, f"Nothing waited for {call}"
    clock.advance(1)
    eventually(lambda: podium.status(workflow_id) != "RUNNING", what=lambda: podium.records(workflow_id))

    run = json.loads(_ID.sub("<id>", json.dumps(podium.run(workflow_id))))
    assert {"status", "output"} <= example.ending.keys()
    assert {key: run.get(key) for key in example.ending} == example.ending
