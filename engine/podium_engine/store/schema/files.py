"""The tables of files, and the record of which blob store the database uses."""

from sqlalchemy import Index, Table

from podium_engine.store.columns import Id, LongText, Name, Number, key, metadata, optional, partial_index, required

# One row. `marker` is the key of a blob that the right store has, or is empty until a store has been marked.
blob_store = Table(
    "blob_store",
    metadata,
    key("id", Number),
    *required(Name, "database_id", "signing_key", "marker"),
    *required(LongText, "url"),
)

files = Table(
    "files",
    metadata,
    key("id", Id),
    *required(Name, "kind", "workflow_id", "status"),
    *required(Number, "created_at", "updated_at", "size"),
    *optional(Number, "review_at"),
    *optional(Id, "run_id"),
    *optional(LongText, "task_id", "name", "content_type", "content_hash", "upload_id"),
    partial_index("files_by_run", "run_id", "created_at", "id", when_set="run_id"),
    partial_index("files_by_review", "review_at", when_set="review_at"),
)

# One row for each blob. It is inserted before the blob is written, and deleted after the blob is.
file_parts = Table(
    "file_parts",
    metadata,
    key("id", Id),
    *required(Id, "file_id"),
    *required(Number, "number", "size"),
    *required(Name, "digest"),
    *optional(Number, "discard_at"),
    Index("file_parts_by_file", "file_id", "number"),
    partial_index("file_parts_by_discard", "discard_at", when_set="discard_at"),
)

# The runs that keep the files of the run `owner_id`: itself, its ancestors and, once it is removed, its children.
file_readers = Table(
    "file_readers", metadata, key("owner_id", Id), key("run_id", Id), Index("file_readers_by_run", "run_id")
)
