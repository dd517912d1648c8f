"""What a call reports to its peer's circuit. The command line loads every task type, so this imports no store."""

from typing import NamedTuple

from podium_engine.model.commands import JobDone


class PeerFailure(NamedTuple):
    """A failure that shows a peer to be down or overloaded, and not merely to dislike one request."""

    # Shown to every reader, so it must hold no secret and no data of a run.
    reason: str
    # Whether the same attempt may make the call again: the peer did not act on it, or a repeat does no harm.
    may_repeat: bool = False
    retry_after_seconds: float = 0


class PeerCall(NamedTuple):
    """The result of a job that called its peer. With no `failure`, the peer is up, even if the task has failed."""

    done: JobDone
    failure: PeerFailure | None = None
