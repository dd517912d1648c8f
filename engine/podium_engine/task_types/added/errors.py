"""The exceptions with which an added type's function gives a result other than an output."""

from podium_engine.model.payload import JsonObject

DEFAULT_MAX_WAIT_SECONDS = 24 * 3600
MAX_PROGRESS_LENGTH = 4 * 2**20


class TaskFailed(Exception):
    """Fails the task with this reason and output. The retry policy applies unless `is_terminal` is set."""

    def __init__(self, reason: str, *, is_terminal: bool = False, output: JsonObject | None = None) -> None:
        super().__init__(reason)
        self.is_terminal = is_terminal
        self.output = output


class TryLater(Exception):
    """Has the function called again later, for the same attempt. It is for a peer that is down or asks to wait.

    `retry_after` is a number of seconds or the text of a Retry-After header. Without it the delay doubles from a second
    to a minute. The attempt fails once its delays add up to `max_wait_seconds`. `progress` is stored with the task,
    and the attempt's later calls get it in their context.
    """

    def __init__(
        self,
        reason: str,
        *,
        retry_after: float | str | None = None,
        max_wait_seconds: float = DEFAULT_MAX_WAIT_SECONDS,
        progress: str = "",
    ) -> None:
        if not (isinstance(progress, str) and progress.isascii() and len(progress) <= MAX_PROGRESS_LENGTH):
            raise ValueError(f"progress must be a text of at most {MAX_PROGRESS_LENGTH:,} ASCII characters.")
        super().__init__(reason)
        self.progress = progress
        self.retry_after = retry_after
        self.max_wait_seconds = float(max_wait_seconds)


class OwnOutage(TryLater):
    """One of the server's own stores is down, which says nothing about the function's peer."""
