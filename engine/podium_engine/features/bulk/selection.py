"""Finding the runs of a bulk job, a slice at a time. A job acts on none until it has selected them all."""

from collections.abc import Sequence

from msgspec.structs import replace

from podium_engine.expressions.secrets.references import filled
from podium_engine.features.bulk import queries
from podium_engine.features.bulk.model import BulkRequest, Job, Result
from podium_engine.features.bulk.queries import Criteria, Match
from podium_engine.features.search.parser import parse_free_text, parse_query
from podium_engine.features.search.queries import WORKFLOW_FIELDS
from podium_engine.features.secrets.service import Vault
from podium_engine.model.access.limits import NO_LIMITS, Limits
from podium_engine.model.secret_text import SecretText
from podium_engine.store.database import Database

SELECTED_PER_SLICE = 1000


def criteria_of(request: BulkRequest, limits: Limits = NO_LIMITS) -> Criteria:
    return Criteria(parse_query(request.query, WORKFLOW_FIELDS), parse_free_text(request.free_text), limits)


async def criteria_of_job(job: Job, vault: Vault) -> Criteria:
    """Raise `MissingSecret` if the query or the free text holds a secret's value that is no longer known."""
    request = job.request
    for name in ("query", "free_text"):
        if isinstance(text := getattr(request, name), SecretText):
            await vault.catch_up()
            request = replace(request, **{name: filled(text, vault.secrets)})
    return criteria_of(request, job.limits)


async def next_matches(database: Database, job: Job, criteria: Criteria) -> list[Match]:
    async with database.searching() as connection:
        return await queries.matches(connection, criteria, job.progress.cursor, job.created_at, SELECTED_PER_SLICE)


def add_matches(job: Job, found: Sequence[Match]) -> list[Result]:
    """Note a slice of matches in the job, and return the rows to store with it."""
    progress = job.progress
    rows = [
        Result(job.id, position, match.cursor.run_id, match.generation)
        for position, match in enumerate(found, progress.selected)
    ]
    progress.selected += len(found)
    progress.cursor = found[-1].cursor if found else progress.cursor
    if len(found) < SELECTED_PER_SLICE and job.status == "SELECTING":
        job.status = "RUNNING"
    return rows
