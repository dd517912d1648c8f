"""Finding the runs of a bulk job, a slice at a time. A job acts on none until it has selected them all."""

from collections.abc import Sequence

from podium_engine.expressions.secrets.references import filled
from podium_engine.features.bulk import queries
from podium_engine.features.bulk.model import BulkRequest, Job, Result
from podium_engine.features.bulk.queries import Match
from podium_engine.features.search.model import Term
from podium_engine.features.search.parser import parse_query
from podium_engine.features.search.queries import WORKFLOW_FIELDS
from podium_engine.features.secrets.service import Vault
from podium_engine.model.secret_text import SecretText
from podium_engine.store.database import Database

SELECTED_PER_SLICE = 1000


def terms_of(request: BulkRequest) -> list[Term]:
    return parse_query(request.query, WORKFLOW_FIELDS)


async def terms_of_job(job: Job, vault: Vault) -> list[Term]:
    """Raise `MissingSecret` if the query holds a secret's value that is no longer known."""
    query = job.request.query
    if isinstance(query, SecretText):
        await vault.catch_up()
        query = filled(query, vault.secrets)
    return parse_query(query, WORKFLOW_FIELDS)


async def next_matches(database: Database, job: Job, terms: list[Term]) -> list[Match]:
    async with database.searching() as connection:
        return await queries.matches(connection, terms, job.progress.cursor, job.created_at, SELECTED_PER_SLICE)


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
