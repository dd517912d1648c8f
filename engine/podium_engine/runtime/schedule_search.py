"""Reading the parameters of a search for schedules or for their executions."""

import re
from collections.abc import Mapping

from podium_engine.model.errors import Invalid
from podium_engine.model.schedules import Clause
from podium_engine.model.wire import name_problem

_MAX_CLAUSES = 50
_MAX_VALUES = 500

# Conductor's two consoles have different names for some fields.
_EXECUTION_FIELDS = {
    "scheduleName": "schedule_name",
    "workflowName": "workflow_name",
    "workflowType": "workflow_name",
    "state": "state",
    "status": "state",
    "executionId": "id",
    "workflowId": "workflow_id",
    "scheduledTime": "scheduled_at",
    "startTime": "scheduled_at",
    "executionTime": "executed_at",
}
_TIMES = ("scheduled_at", "executed_at")
_SCHEDULE_FIELDS = {
    "name": "name",
    "workflowName": "workflow_name",
    "startWorkflowRequest": "workflow_name",
    "paused": "paused",
    "createTime": "created_at",
    "updatedTime": "updated_at",
    "nextRunTime": "next_at",
}

_SPACE = re.compile(r"\s*")
_AND = re.compile(r"AND(?!\S)")
_FIELD_AND_TEST = re.compile(r"(\w+)(?:\s*([=<>])|\s+[Ii][Nn]\s*\()")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_UP_TO_AND = re.compile(r".*?(?=\sAND(?!\S)|\Z)", re.DOTALL)
_LIST_ITEM = re.compile(r"[^,)]*")
_SEPARATOR = re.compile(r"[,)]")
_LIKE_A_CLAUSE = re.compile(r"[=<>(]|\sIN\s")
_TIME = re.compile(r"-?[0-9]{1,18}")


def checked(parameter: str, text: str | None) -> str | None:
    if text and (problem := name_problem(text)):
        raise Invalid.at(parameter, problem)
    return text


def schedule_clauses(name_part: str | None, workflow_name: str | None, paused: bool | None) -> list[Clause]:
    clauses = [] if paused is None else [Clause("paused", "in", (paused,))]
    if name_part := checked("scheduleName", name_part):
        clauses.append(Clause("name", "like", (f"*{name_part}*",)))
    if workflow_name := checked("workflowName", workflow_name):
        clauses.append(Clause("workflow_name", "in", (workflow_name,)))
    return clauses


def schedule_order(sort: str) -> dict[str, bool]:
    return _order(sort, _SCHEDULE_FIELDS, descends=False)


def execution_order(sort: str) -> dict[str, bool]:
    return _order(f"{sort},scheduledTime", _EXECUTION_FIELDS, descends=True)


def _order(sort: str, fields: Mapping[str, str], *, descends: bool) -> dict[str, bool]:
    """An unknown field is passed over, as in Conductor, whose console offers to sort by any column."""
    order: dict[str, bool] = {}
    for item in re.split(r"[,|]", sort):
        field, _, direction = item.partition(":")
        if column := fields.get(field.strip()):
            order.setdefault(column, {"ASC": False, "DESC": True}.get(direction.strip().upper(), descends))
    return order


def execution_clauses(query: str) -> list[Clause]:
    return _Query(query).clauses()


class _Query:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def clauses(self) -> list[Clause]:
        clauses: list[Clause] = []
        while self._skip_space() < len(self._text):
            # Clients that join empty filters leave a stray AND.
            if self._take(_AND):
                continue
            if len(clauses) == _MAX_CLAUSES:
                raise self._mistake(self._at, f"there can be at most {_MAX_CLAUSES} clauses")
            clauses.append(self._clause())
            if self._skip_space() < len(self._text) and not self._take(_AND):
                raise self._mistake(self._at, "expected AND")
        return clauses

    def _clause(self) -> Clause:
        start = self._at
        if not (head := self._take(_FIELD_AND_TEST)):
            # As in Conductor, text that is no clause is the name of a schedule.
            name = self._value(_UP_TO_AND)
            if self._text[start] not in "'\"" and _LIKE_A_CLAUSE.search(name):
                raise self._mistake(start, "expected field=value, field>time, field<time or field IN (a,b)")
            return Clause("schedule_name", "in", (name,))
        field, test = head[1], head[2]
        if not (column := _EXECUTION_FIELDS.get(field)):
            raise self._mistake(start, f"the field must be one of {', '.join(_EXECUTION_FIELDS)}")
        is_time = column in _TIMES
        if test in (">", "<"):
            if not is_time:
                raise self._mistake(start, f"{field} is not a time, so it takes = or IN")
            return Clause(column, ">" if test == ">" else "<", (self._time(_UP_TO_AND),))
        if not test:
            return Clause(column, "in", self._list(is_time))
        if is_time:
            return Clause(column, "in", (self._time(_UP_TO_AND),))
        value = self._value(_UP_TO_AND)
        if "*" in value:
            return Clause(column, "like", (value,))
        # Conductor matches this one field by any part of it.
        return Clause(column, "like", (f"*{value}*",)) if field == "workflowName" else Clause(column, "in", (value,))

    def _list(self, of_times: bool) -> tuple[str | int, ...]:
        values: list[str | int] = []
        while len(values) < _MAX_VALUES:
            values.append(self._time(_LIST_ITEM) if of_times else self._value(_LIST_ITEM))
            if not (separator := self._take(_SEPARATOR)):
                raise self._mistake(self._at, "expected ',' or ')'")
            if separator[0] == ")":
                return tuple(values)
        raise self._mistake(self._at, f"a list can have at most {_MAX_VALUES} values")

    def _time(self, bare: re.Pattern[str]) -> int:
        start = self._skip_space()
        if not _TIME.fullmatch(value := self._value(bare)):
            raise self._mistake(start, "expected a time in epoch milliseconds")
        return int(value)

    def _value(self, bare: re.Pattern[str]) -> str:
        start = self._skip_space()
        if quoted := self._take(_QUOTED):
            value = quoted[0][1:-1]
        elif self._text.startswith(("'", '"'), start):
            raise self._mistake(start, "the quote is never closed")
        elif not _AND.match(self._text, start) and (found := self._take(bare)) and found[0]:
            value = found[0].strip()
        else:
            raise self._mistake(start, "expected a value")
        if problem := name_problem(value):
            raise self._mistake(start, f"the value {problem}")
        return value

    def _skip_space(self) -> int:
        found = _SPACE.match(self._text, self._at)
        assert found
        self._at = found.end()
        return self._at

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._skip_space()):
            self._at = found.end()
        return found

    def _mistake(self, at: int, cause: str) -> Invalid:
        place = f"character {at + 1} ({self._text[at : at + 30]!r})" if at < len(self._text) else "the end"
        return Invalid.at("query", f"at {place}: {cause}")
