"""Compares what a server answered with a scenario's expectation."""

import difflib
import json
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from tests.conformance.definitions import Json

TASK_STATUSES = {
    "SCHEDULED",
    "IN_PROGRESS",
    "COMPLETED",
    "COMPLETED_WITH_ERRORS",
    "SKIPPED",
    "FAILED",
    "FAILED_WITH_TERMINAL_ERROR",
    "TIMED_OUT",
    "CANCELED",
}
RECORD_FIELDS = {"input": "inputData", "output": "outputData", "reason": "reasonForIncompletion"}
PATTERN = re.compile(r"<(any|absent|like |not |=|!)(.*)>", re.DOTALL)
ABSENT = "<absent>"


class Matcher:
    """Each method returns the differences found, one a line. `bound` gains the values that `<=name>` met."""

    def __init__(self, fetch: Callable[[str], Json], bound: Json) -> None:
        self.fetch = fetch
        self.bound = dict(bound)

    def workflow(self, expected: Json, actual: Json, path: str = "") -> list[str]:
        found: list[str] = []
        for key, want in expected.items():
            if key == "tasks":
                found += self._all_records(want, actual["tasks"], path)
            elif key == "has":
                found += self._some_records(want, actual["tasks"], path)
            elif key == "failureWorkflow":
                started = actual["output"].get("conductor.failure_workflow")
                found += self._related(want, started, f"{path}failureWorkflow.")
            elif key == "failedReferenceTaskNames":
                found += self.value(sorted(want), sorted(actual[key]), path + key)
            else:
                field = "reasonForIncompletion" if key == "reason" else key
                found += self.value(want, actual.get(field), path + key)
        return found

    def record(self, expected: Json, actual: Json, path: str) -> list[str]:
        found: list[str] = []
        for key, want in expected.items():
            if key == "child":
                started = actual.get("subWorkflowId") or actual["outputData"].get("workflowId")
                found += self._related(want, started, f"{path}child.")
            else:
                found += self.value(want, actual.get(RECORD_FIELDS.get(key, key)), path + key)
        return found

    def value(self, want: Any, got: Any, path: str) -> list[str]:
        if isinstance(want, dict) and isinstance(got, dict):
            keys = [key for key in want if key != "..."] if "..." in want else {**want, **got}
            return [
                line
                for key in keys
                for line in self.value(want.get(key, ABSENT), got.get(key, ABSENT), f"{path}.{key}")
            ]
        if isinstance(want, list) and isinstance(got, list) and len(want) == len(got):
            return [line for i, item in enumerate(want) for line in self.value(item, got[i], f"{path}[{i}]")]
        if self._accepts(want, got):
            return []
        return [f"{path}: expected {json.dumps(want)}, got {json.dumps(got)[:600]}"]

    def _accepts(self, want: Any, got: Any) -> bool:
        pattern = PATTERN.fullmatch(want) if isinstance(want, str) else None
        if not pattern:
            return type(want) is type(got) and want == got
        kind, argument = pattern.groups()
        present = got not in (None, ABSENT)
        match kind:
            case "any":
                return present
            case "absent":
                return got == ABSENT
            case "like ":
                return present and isinstance(got, str) and fnmatchcase(got, argument)
            case "not ":
                return got != argument
            case "=":
                return present and self.bound.setdefault(argument, got) == got
            case _:
                return present and self.bound[argument] != got

    def _related(self, expected: Json, workflow_id: str | None, path: str) -> list[str]:
        if not workflow_id:
            return [f"{path.rstrip('.')}: was not started"]
        return self.workflow(expected, self.fetch(workflow_id), path)

    def _all_records(self, expected: list[Any], records: list[Json], path: str) -> list[str]:
        """A nested list is a run of records that may come in any order."""
        seen = [describe(record) for record in records]
        wanted: list[tuple[str, Json]] = []
        for entry in expected:
            group = [_parse(item) for item in (entry if isinstance(entry, list) else [entry])]
            window = seen[len(wanted) : len(wanted) + len(group)]
            wanted += sorted(group, key=lambda item: window.index(item[0]) if item[0] in window else len(window))
        lines = [line for line, _ in wanted]
        if lines != seen:
            diff = [f"  {line}" for line in difflib.ndiff(lines, seen) if not line.startswith("?")]
            return [f"{path}tasks (- expected, + got):", *diff]
        return [
            difference
            for (line, fields), record in zip(wanted, records, strict=True)
            for difference in self.record(fields, record, f"{path}[{line}].")
        ]

    def _some_records(self, expected: list[Any], records: list[Json], path: str) -> list[str]:
        seen = {describe(record): record for record in records}
        found: list[str] = []
        for line, fields in map(_parse, expected):
            if line in seen:
                found += self.record(fields, seen[line], f"{path}[{line}].")
            else:
                found += [f"{path}tasks: no record {line!r} among", *(f"    {other}" for other in seen)]
        return found


def describe(record: Json) -> str:
    fields = ("referenceTaskName", "taskType", "status", "retryCount", "iteration")
    return _line(*(record.get(field) for field in fields))


def _line(*fields: Any) -> str:
    return "{} {} {} retry={} pass={}".format(*fields)


def _parse(entry: str | Json) -> tuple[str, Json]:
    """Fills in the defaults of `ref [type] [status] [retry=n] [pass=n]`."""
    ((text, fields),) = [(entry, {})] if isinstance(entry, str) else entry.items()
    ref, *words = text.split()
    passes = re.findall(r"__(\d+)", ref)
    kind, status = "~" + re.sub(r"(__\d+)+$", "", ref), "COMPLETED"
    counts = {"retry": "0", "pass": passes[-1] if passes else "0"}
    for word in words:
        name, _, count = word.partition("=")
        if name in counts:
            counts[name] = count
        elif word in TASK_STATUSES:
            status = word
        else:
            kind = word
    return _line(ref, kind, status, counts["retry"], counts["pass"]), fields
