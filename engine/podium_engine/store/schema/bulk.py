"""The tables of bulk jobs."""

from sqlalchemy import Index, Table

from podium_engine.store.columns import Id, LongText, Name, Number, key, metadata, optional, partial_index, required

bulk_jobs = Table(
    "bulk_jobs",
    metadata,
    key("id", Id),
    *optional(Name, "idempotency_key"),
    *required(LongText, "request"),
    *required(Name, "status"),
    *optional(LongText, "created_by", "canceled_by", "reason"),
    *required(Number, "created_at"),
    # Exactly one of these is set.
    *optional(Number, "due_at", "ended_at"),
    *optional(Id, "leased_by"),
    *required(Number, "leased_until"),
    *required(LongText, "progress"),
    *optional(LongText, "limits"),
    partial_index("bulk_jobs_by_due", "due_at", when_set="due_at"),
    partial_index("bulk_jobs_by_end", "ended_at", when_set="ended_at"),
    partial_index("bulk_jobs_by_key", "idempotency_key", when_set="idempotency_key"),
)

# One row for each run that a job has selected. It belongs to the job, and outlives the run.
bulk_results = Table(
    "bulk_results",
    metadata,
    key("job_id", Id),
    key("position", Number),
    *required(Id, "run_id"),
    *required(Number, "generation"),
    *required(Name, "outcome"),
    *optional(LongText, "detail"),
    Index("bulk_results_by_outcome", "job_id", "outcome", "position"),
    Index("bulk_results_by_run", "run_id", "job_id"),
)
