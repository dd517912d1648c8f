"""What a copy does with each table. One that is not named here holds the namespace's data, and is copied whole."""

import functools
import importlib
import pkgutil

from sqlalchemy import Table

from podium_engine.store import schema
from podium_engine.store.columns import metadata

# These belong to the database or to its servers, and stay behind. The keys are copied separately, if at all.
LEFT_BEHIND = frozenset(
    {"access_keys", "blob_store", "catalog", "frozen", "namespace_uses", "namespaces", "sign_in_sessions"}
)
# A server writes these by itself, so their rows are not a sign of data. The copy's rows take their place.
REPLACED = frozenset({"backlog_samples", "poll_data", "quota_use", "run_tallies", "scheduler"})
# The copy's rows are added to the target's own.
MERGED = frozenset({"audit_log"})


@functools.cache
def all_tables() -> tuple[Table, ...]:
    for module in pkgutil.iter_modules(schema.__path__):
        importlib.import_module(f"{schema.__name__}.{module.name}")
    # Runs and tasks come first, as in the order in which every transaction takes its locks.
    return tuple(
        sorted(metadata.tables.values(), key=lambda table: (table.name not in ("executions", "tasks"), table.name))
    )


def copied_tables() -> list[Table]:
    return [table for table in all_tables() if table.name not in LEFT_BEHIND]


def frozen_tables(*, is_default: bool) -> list[str]:
    # The default namespace's catalog also changes with the registry, which the other namespaces still need.
    return [*(table.name for table in data_tables()), "scheduler", *([] if is_default else ["catalog"])]


def holds_data(table: str) -> bool:
    return table not in LEFT_BEHIND and table not in REPLACED and table not in MERGED


def data_tables() -> list[Table]:
    return [table for table in all_tables() if holds_data(table.name)]
