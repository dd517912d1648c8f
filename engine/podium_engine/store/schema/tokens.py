"""The tokens that runs have used, and their budgets."""

from sqlalchemy import Index, Table

from podium_engine.store.columns import Id, LongText, Name, Number, key, metadata, optional, required

# One row for each call that was answered. It outlasts its task, which a recovery or a loop may discard.
token_calls = Table(
    "token_calls",
    metadata,
    key("id", Id),
    *required(Id, "execution_id", "task_id"),
    *required(Number, "prompt_tokens", "completion_tokens"),
    Index("token_calls_by_task", "execution_id", "task_id"),
)

# The last usable answer to a request at one place in a tree. `task_id` is null if it came after its task had ended.
kept_answers = Table(
    "kept_answers",
    metadata,
    key("key", Name),
    *required(Id, "execution_id"),
    *optional(Id, "task_id"),
    *required(LongText, "output"),
    Index("kept_answers_by_execution", "execution_id"),
)

# The sums for a run and the runs under it.
token_totals = Table(
    "token_totals",
    metadata,
    key("execution_id", Id),
    *required(Number, "prompt_tokens", "completion_tokens", "calls"),
)

token_budgets = Table("token_budgets", metadata, key("execution_id", Id), *required(Number, "tokens"))

# The most that a call in flight may use, under each budget that applies to it. Its server renews the row.
token_reservations = Table(
    "token_reservations",
    metadata,
    key("execution_id", Id),
    key("call_id", Id),
    *required(Number, "tokens", "expires_at"),
    Index("token_reservations_by_call", "call_id"),
)
