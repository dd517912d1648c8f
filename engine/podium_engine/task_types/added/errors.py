"""The exceptions with which an added type's function gives a result other than an output."""

from podium_engine.model.payload import JsonObject

DEFAULT_MAX_WAIT_SECONDS = 24 * 3600


class TaskFailed(Exception):
    """Fails the task with this reason and output. The retry policy applies unless `is_terminal` is set."""

    def __init__(self, reason: str, *, is_terminal: bool = False, output: JsonObject | None = None) -> None:
        super().__init__(reason)
        self.is_terminal = is_terminal
        self.output = output


class TryLater(Exception):
    """Has the function called again later, for the same attempt. It is for a peer that is down or asks to wait.

    `retry_after` is a number of seconds or the text of a Retry-After header. Without it the delay doubles from a second
    to a minute. The attempt fails once its delays add up to `max_wait_seconds`.
    """

    def __init__(
        self, reason: str, *, retry_after: float | str | None = None, max_wait_seconds: float = DEFAULT_MAX_WAIT_SECONDS
    ) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.max_wait_seconds = float(max_wait_seconds)


class OwnOutage(TryLater):
    """One of the server's own stores is down, which says nothing about the function's peer."""
