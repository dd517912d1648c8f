"""A destination in Conductor's forms, `subject` and `subject:queue`, and the names that are made from it."""

import hashlib
import re
from typing import NamedTuple

from podium_engine.net.brokers import BrokerContext

# Conductor's default `listenerQueuePrefix`, which it puts before every JetStream subject.
CONDUCTOR_PREFIX = "conductor_jsm_notify_"
_DEFAULT_GROUP = "podium"
_MAX_BYTES = 200


class Address(NamedTuple):
    subject: str
    # Subscribers in one queue group share a subject's messages.
    group: str

    @property
    def consumer_name(self) -> str:
        """The durable consumer. A stream can have several subjects, so the name depends on the subject too."""
        digest = hashlib.sha256(f"{self.subject}:{self.group}".encode()).hexdigest()[:8]
        return f"{re.sub('[^A-Za-z0-9_-]', '_', self.group)}_{digest}"


def parse_address(destination: str) -> Address:
    subject, _, group = destination.partition(":")
    return Address(subject, group or _DEFAULT_GROUP)


def in_own_group(destination: str, context: BrokerContext) -> str:
    subject, group = parse_address(destination)
    return f"{subject}:{context.own_group(group)}" if context.namespace else destination


def stream_name(subject: str) -> str:
    """Return the name that Conductor gives a subject's stream. It cannot name one with a slash."""
    return re.sub(r"[./\\]", "_", subject).replace("*", "ANY").replace(">", "ALL").upper()


def address_problem(destination: str) -> str | None:
    if " " in destination or not destination.isprintable():
        return "has a space or a control character"
    if len(destination.encode()) > _MAX_BYTES:
        return f"is longer than {_MAX_BYTES} bytes"
    tokens = parse_address(destination).subject.split(".")
    if not all(tokens):
        return "is empty, or has a dot with nothing before or after it"
    if ">" in tokens[:-1]:
        return "has the wildcard > before its end"
    # Publishing to $JS.API, for example, would manage streams with Podium's rights.
    if tokens[0].startswith("$") or tokens[0] == "_INBOX":
        return "starts with $ or _INBOX, which NATS reserves"
    return None


def sink_problem(destination: str) -> str | None:
    has_wildcard = {"*", ">"} & set(parse_address(destination).subject.split("."))
    return address_problem(destination) or ("has a wildcard, which only a source can have" if has_wildcard else None)
