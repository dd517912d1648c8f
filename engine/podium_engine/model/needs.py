"""How the decider asks for stored data without doing I/O.

It works on the part of a run that has been loaded. When it needs more it raises `Missing`, and the loop in
`decider.loading` has that loaded and decides again from the start.
"""

from collections.abc import Iterable
from typing import Any, Final, Literal, NamedTuple, TypeAlias

import msgspec

from podium_engine.model.payload import Payload
from podium_engine.model.records import Execution, Task

NeedKind: TypeAlias = Literal[
    "task",  # (task id)
    "newest",  # (ref): the newest attempt with a reference, outside FOR_EACH items
    "newest_anywhere",  # (ref): the same, but it may be in an item
    "newest_in_item",  # (item path, ref)
    "since",  # (ref, seq): the attempts with a reference after a given one, outside FOR_EACH items
    "in_item",  # (item path): an item's attempts, without those of the items inside it
    "all_between",  # (ref, ref): the attempts outside items whose reference sorts between two others
    "unsuccessful_between",  # (ref, ref)
    "open",
    "some_open",  # (count): any open attempts, up to a number
    "unsuccessful",
    "all",
    "input",
    "list_chunk",  # (list id, index): the chunk that holds an item
    "items",  # (item id, item id): the items from the first id up to the second, which is excluded
    "unfinished_items",  # (item id, item id): the first few of those that have not completed
    "item_bytes",  # (item id, item id): the size of the outcomes of those items, by status
    "mailbox",
    "buffered",  # (kind)
    "part",  # (id)
    "receipt",  # (key)
    "snapshot",  # (hash): its text
    "polled_domains",  # (task type)
    "workflow_def",  # (name, version or None)
    "task_def",  # (name)
    "schema",  # (name, version or None)
    "keyed_run",  # (workflow name, idempotency key)
    "ancestors",
    "open_runs",  # (root id, tree id)
    "past_children",  # (row id): the next few rows of the history, each as its id and the sub-workflows that it names
    "open_work",  # the kinds of open task in the run and in the sub-workflows that it waits for, at any depth
    "unread_holds",  # the `ChildWasHeld` messages in the mailboxes of those runs
    "cached_output",  # (key): the entry, unless it has expired
    "root_stop",  # (root id): the reason, if every run with this root is being terminated
]


class Need(msgspec.Struct, frozen=True):
    kind: NeedKind
    key: tuple[Any, ...] = ()


MAILBOX: Final = Need("mailbox")
ANCESTORS: Final = Need("ancestors")
# The most rows that meet an "unfinished_items" need.
UNFINISHED_ITEMS_AT_ONCE: Final = 100
# The most rows that meet a "past_children" need.
HISTORY_ROWS_AT_ONCE: Final = 20
# The kinds that are met in the catalog of definitions, and not in a run's `Loaded`.
CATALOG_NEEDS: Final = ("workflow_def", "task_def", "schema")


class Ancestor(NamedTuple):
    """A sub-workflow on the way up from a run. The run itself is the first."""

    distance: int
    parent_id: str
    # Whether its parent has cancelled it, or has ended and is about to, and it has not read that yet.
    has_pending_cancellation: bool


class OpenRuns(msgspec.Struct):
    """The number of open runs in a tree. The decisions of a transaction share one, so each sees the others' runs."""

    limit: int
    stored: int
    added: set[str] = set()

    def add(self, run_id: str) -> bool:
        """Count a new run if the limit allows it. A decision that is made again adds the same ids, which count once."""
        if self.stored + len(self.added) < self.limit:
            self.added.add(run_id)
        return run_id in self.added


class Missing(Exception):
    def __init__(self, needs: Iterable[Need]) -> None:
        self.needs = list(needs)


# In the result of a "keyed_run" need: another decision has locked the key, so this one may not start a run with it.
KEY_IS_HELD: Final = "held"


class Contended(Exception):
    """Like `Missing`, this discards the whole decision. It is made again in a later batch."""


class Loaded(msgspec.Struct):
    """The part of a run that has been read in this transaction, as it was read."""

    execution: Execution
    is_new: bool = False
    tasks: dict[str, Task] = {}
    # The needs that have been met, each with its rows. Tasks go in `tasks` instead.
    met: dict[Need, list[Any]] = {}
    # The payloads whose values the run's decision has read, by identity.
    decoded: dict[int, Payload] = {}

    def forget_values(self) -> None:
        for payload in self.decoded.values():
            payload.forget_value()
        self.decoded = {}
