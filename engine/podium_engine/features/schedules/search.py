"""Reading the parameters of a search for schedules or for their executions."""

from collections.abc import Sequence

from podium_engine.features.schedules.queries import EXECUTION_FIELDS, SCHEDULE_FIELDS
from podium_engine.features.search.model import Clause, Search, Term
from podium_engine.features.search.parser import checked, parse_free_text, parse_query, parse_sort
from podium_engine.runtime.commands import request_limits


def schedule_terms(name_part: str | None, workflow_name: str | None, paused: bool | None) -> list[Term]:
    terms: list[Term] = [] if paused is None else [Clause("paused", "in", (paused,))]
    if name_part:
        terms.append(Clause("name", "like", (f"*{checked('scheduleName', name_part)}*",)))
    if workflow_name:
        terms.append(Clause("workflowName", "in", (checked("workflowName", workflow_name),)))
    return terms


def for_schedules(terms: list[Term], free_text: str, sort: str, start: int, size: int) -> Search:
    return Search(_within_limits(terms), parse_free_text(free_text), parse_sort(sort, SCHEDULE_FIELDS), start, size)


def for_executions(query: str, free_text: str, sort: str, start: int, size: int) -> Search:
    # As in Conductor, text that is no clause is the name of a schedule.
    terms = parse_query(query, EXECUTION_FIELDS, bare_text_field="scheduleName")
    order = parse_sort(f"{sort},scheduledTime", EXECUTION_FIELDS, descends=True)
    return Search(_within_limits(terms), parse_free_text(free_text), order, start, size)


def _within_limits(terms: Sequence[Term]) -> Sequence[Term]:
    patterns = request_limits.get().workflows
    return terms if patterns is None else [*terms, Clause("workflowName", "matches", patterns)]
