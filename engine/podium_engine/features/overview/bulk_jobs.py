"""Bulk jobs that are under way or had failures, as items that need attention."""

from collections.abc import Iterator

from podium_engine.features.bulk import queries
from podium_engine.features.bulk.model import Job
from podium_engine.features.explain.wording import as_sentence, in_one_line, sentences
from podium_engine.features.overview.model import Concern
from podium_engine.model.wording import counted
from podium_engine.store.database import Connection

# Of the jobs that are open or ended in the window, the newest.
MAX_JOBS_READ = 1000


async def concerns(connection: Connection, since: int) -> list[Concern]:
    _, jobs = await queries.page_of_jobs(connection, None, since, 0, MAX_JOBS_READ)
    return [concern for job in jobs for concern in _of_job(job)]


def _of_job(job: Job) -> Iterator[Concern]:
    progress = job.progress
    subject = f"A bulk {job.request.action}" + (f" by the key {job.created_by!r}" if job.created_by else "")
    unapplied = progress.counts.get("FAILED", 0) + progress.counts.get("REFUSED", 0)
    failures = f"It failed or was refused for {counted(unapplied, 'run')}." if unapplied else None
    if job.ended_at is None:
        done = f"{progress.selected - progress.pending:,} of {counted(progress.selected, 'run')}"
        state = "is being canceled" if job.status == "CANCELING" else "is under way"
        so_far = " selected so far" if job.status == "SELECTING" else ""
        yield Concern(
            kind="BULK_JOB_RUNNING",
            severity="problem" if unapplied else "info",
            message=sentences(f"{subject} {state}, and has dealt with {done}{so_far}.", failures),
            count=progress.pending,
            bulk_job_id=job.id,
        )
    elif job.status == "FAILED" or unapplied:
        if job.status == "FAILED":
            ending = sentences("stopped with an error.", job.reason and as_sentence(in_one_line(job.reason)))
        else:
            ending = "was canceled." if job.status == "CANCELED" else "has ended."
        message = sentences(f"{subject} {ending}", failures)
        yield Concern(kind="BULK_JOB_FAILED", severity="problem", message=message, count=unapplied, bulk_job_id=job.id)
