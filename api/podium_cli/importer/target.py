"""Checking the target server, and reading its configuration."""

from typing import NamedTuple

from podium_cli.client import Client, Refused
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_engine.brokers.registry import BROKERS


class Setup(NamedTuple):
    # For the scheme of each broker that is turned off, the setting that would turn it on.
    disabled_brokers: dict[str, str]
    reply_queues: set[str]
    has_status_sink: bool
    exposed_variables: list[str]
    secrets: set[str]
    environment: set[str]
    webhooks: set[str]


def require_podium(target: Client) -> None:
    """Raise unless the target is a Podium. This also prevents writing to a Conductor named as the target by mistake."""
    try:
        response = target.get("/podium/me")
    except Refused as refusal:
        if refusal.exit_code in (ExitCode.DENIED, ExitCode.UNAVAILABLE):
            raise
        response = None
    if not isinstance(response, dict) or "authEnabled" not in response:
        message = f"{target.url} is not a Podium. Name the one to copy into with --url or CONDUCTOR_SERVER_URL."
        raise CommandError(message, ExitCode.USAGE)


def setup_of(target: Client) -> Setup:
    setup = target.get("/podium/setup")
    return Setup(
        disabled_brokers={
            broker.name: broker.how_to_enable
            for broker in BROKERS
            if broker.enabled_by and broker.name not in setup["brokers"]
        },
        reply_queues=set(setup["replyQueues"]),
        has_status_sink=setup["hasStatusSink"],
        exposed_variables=setup["exposedVariables"],
        secrets=set(target.get("/secrets")),
        environment={each["name"] for each in target.get("/environment")},
        webhooks=set(setup["webhooks"]),
    )


def why_refused(refusal: Refused) -> list[str]:
    """Return why an item was refused.

    Re-raise an access error or an outage, which would affect every other item too.
    """
    if refusal.exit_code in (ExitCode.DENIED, ExitCode.UNAVAILABLE):
        raise refusal
    return list(refusal.details) or [str(refusal)]
