"""Circuits, as Podium's own routes give them. Times are epoch milliseconds."""

from podium_engine.model.wire.view import View


class CircuitView(View, kw_only=True):
    # "outbox" for a destination, "http" for HTTP and HTTP_POLL tasks, or the name of an added task type.
    kind: str
    # A sink, or a host and port.
    peer: str
    open_time: int
    last_error: str
    failed_probes: int
    probing: bool
    # Absent while a probe is under way. In the past if nothing waits that could be a probe.
    next_probe_time: int | None = None
    # Its calls or messages, counted up to 10,000.
    waiting: int


class OpenCircuits(View):
    total: int
    # Those that have been open for longest.
    results: list[CircuitView]
