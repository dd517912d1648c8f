"""The brokers that sinks and event handlers name."""

from collections.abc import Iterator

from podium_engine.definitions.findings import Finding, error, warning
from podium_engine.definitions.schemes import Schemes
from podium_engine.lint.common import check_choice


def check_sink(path: str, sink: str, schemes: Schemes) -> Iterator[Finding]:
    name, _, destination = sink.partition(":")
    if advice := schemes.advice_to_replace(name):
        yield error("bad-destination", path, f"Podium cannot send to {name}.", advice)
        return
    yield from check_choice(path, name, schemes.sink_names)
    scheme = schemes.get(name)
    if scheme and destination and "${" not in destination and (problem := scheme.sink_problem(destination)):
        cause = f"It names a {scheme.destination_kind} by something that {problem}."
        yield error("bad-destination", path, cause, f"Write it as {scheme.address_form}.")
    yield from check_broker(path, sink, schemes)


def check_broker(path: str, address: str, schemes: Schemes) -> Iterator[Finding]:
    if not (scheme := schemes.get(address.partition(":")[0])):
        return
    # Only a warning, since the deciders may have other settings than the server that lints.
    if reason := schemes.off.get(scheme.name):
        cause, _, fix = reason.partition(". ")
        yield warning("broker-off", path, f"{cause}.", fix)
    if not scheme.redelivers:
        cause = f"The {scheme.name} broker cannot redeliver, so a message is lost if its reader is down or crashes."
        yield warning("no-redelivery", path, cause, "Use a broker that stores its messages.")
