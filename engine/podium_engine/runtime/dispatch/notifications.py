"""Notifying servers, including this one, of new work. A notification may be lost; the next tick finds the work.

NOTIFY serializes commits, so it is skipped while no other server's heartbeat is seen.
"""

import secrets
from collections.abc import Callable, Collection

import msgspec

from podium_engine.model.changes import Changes
from podium_engine.model.payload import encode
from podium_engine.model.records import ADMISSION_PREFIX
from podium_engine.runtime.dispatch.watches import MARK_LENGTH, Watches, mark_of
from podium_engine.store.database import Database

# Postgres refuses a notification of 8000 bytes or more.
_MAX_BYTES = 7900
_MAX_MARKS = 512
_HEARTBEATS_UNTIL_ALONE = 3
# New outgoing messages are announced as if this were a kind of job.
OUTBOX = "outbox"


class _Notification(msgspec.Struct, omit_defaults=True):
    sender: str
    queues: list[str] = []
    job_kinds: list[str] = []
    # The marks of the runs that changed, concatenated.
    runs: str = ""


class Notifications:
    def __init__(
        self,
        on_work: Callable[[Collection[str], Collection[str]], None],
        watches: Watches,
        *,
        is_shared: bool,
        default: "Notifications | None" = None,
    ) -> None:
        """`on_work` is called with the queues and the kinds of job that have new work.

        Only the default namespace sends heartbeats. Any other passes that one's notifications as `default`.
        """
        self._default = default
        self._on_work = on_work
        self._watches = watches
        self._is_shared = is_shared
        self._name = secrets.token_hex(6)
        self._heartbeat = encode(_Notification(self._name)).decode()
        # How many of its own heartbeats this server has received since it last heard from another.
        self._unanswered_heartbeats = 0

    @property
    def is_alone(self) -> bool:
        return not self._is_shared or (self._default or self)._unanswered_heartbeats >= _HEARTBEATS_UNTIL_ALONE

    async def listen(self, database: Database) -> None:
        try:
            await database.listen(self._receive, self._heartbeat)
        finally:
            self._unanswered_heartbeats = 0

    def describe(self, changes: Changes) -> str | None:
        if self.is_alone:
            return None
        marks = "".join([mark_of(each.id) for each in changes.executions[:_MAX_MARKS]])
        notification = _Notification(self._name, list(set(changes.ready_queues)), _job_kinds(changes), marks)
        while len(text := encode(notification)) > _MAX_BYTES:
            del notification.queues[len(notification.queues) // 2 :]
        return text.decode() if notification.queues or notification.job_kinds or marks else None

    def act_on_own(self, changes: Changes) -> None:
        # The commit loop marks the workers' queues as ready itself.
        admissions = [queue for queue in changes.ready_queues if queue.startswith(ADMISSION_PREFIX)]
        if admissions or changes.jobs or changes.outgoing:
            self._on_work(admissions, _job_kinds(changes))
        if self._watches:
            self._watches.mark_ready(mark_of(each.id) for each in changes.executions)

    def _receive(self, text: str) -> None:
        notification = msgspec.json.decode(text, type=_Notification)
        self._unanswered_heartbeats += text == self._heartbeat
        if notification.sender != self._name:
            self._unanswered_heartbeats = 0
            self._on_work(notification.queues, notification.job_kinds)
            if self._watches:
                self._watches.mark_ready(
                    notification.runs[at : at + MARK_LENGTH] for at in range(0, len(notification.runs), MARK_LENGTH)
                )


def _job_kinds(changes: Changes) -> list[str]:
    """A job that has an attempt was made with a lease, and needs no search."""
    return list({job.kind for job in changes.jobs if not job.attempts}) + ([OUTBOX] if changes.outgoing else [])
