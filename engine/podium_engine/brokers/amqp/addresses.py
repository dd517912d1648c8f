"""A destination with Conductor's options, such as `orders?exchangeType=direct&routingKey=paid`."""

import re
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["queue", "exchange"]

# The characters that the client library allows in a name.
_NAME = r"[A-Za-z0-9_.:@#,/+ -]"
_NAME_RULE = "letters, digits, spaces and _ . : @ # , / + -"
_MAX_NAME_LENGTH: dict[Kind, int] = {"queue": 255, "exchange": 127}
_MAX_ROUTING_KEY_BYTES = 255
_FLAG = "(?i:true|false)", "true or false"
# For each option, the pattern of its value, and that pattern in words.
_QUEUE_OPTIONS = {
    "durable": _FLAG,
    "autoDelete": _FLAG,
    "exclusive": ("(?i:false)", "false, since an exclusive queue loses its messages whenever Podium disconnects"),
    "deliveryMode": ("[12]", "1 (transient) or 2 (persistent)"),
    "maxPriority": ("1?[0-9]?[0-9]|2[0-4][0-9]|25[0-5]", "from 0 to 255"),
}
_OPTIONS: dict[Kind, dict[str, tuple[str, str]]] = {
    "queue": _QUEUE_OPTIONS,
    "exchange": {
        "exchangeType": ("topic|direct|fanout|headers|x-[a-z-]{1,60}", "topic, direct, fanout, headers or x-<plugin>"),
        "routingKey": (".*", "one line"),
        "bindQueueName": (f"{_NAME}{{1,255}}", f"at most 255 {_NAME_RULE}"),
        **_QUEUE_OPTIONS,
    },
}


class Address(NamedTuple):
    # Empty for a queue, which is reached through the default exchange.
    exchange: str
    exchange_type: str
    routing_key: str
    queue: str
    # If not, the queue has Conductor's default name, and only a source creates it.
    names_queue: bool
    is_durable: bool
    is_auto_deleted: bool
    delivery_mode: int
    max_priority: int


def parse_address(kind: Kind, destination: str) -> Address:
    """Raise `ValueError` with a predicate, such as "has no name", if the destination is malformed."""
    name, _, query = destination.partition("?")
    if not re.fullmatch(f"{_NAME}{{1,{_MAX_NAME_LENGTH[kind]}}}", name):
        raise ValueError(f"needs a name of 1 to {_MAX_NAME_LENGTH[kind]} {_NAME_RULE}")
    options = _options(kind, query)
    if len(options.get("routingKey", "").encode()) > _MAX_ROUTING_KEY_BYTES:
        raise ValueError(f"has a routingKey of more than {_MAX_ROUTING_KEY_BYTES} bytes")
    is_queue = kind == "queue"
    return Address(
        exchange="" if is_queue else name,
        exchange_type=options.get("exchangeType", "topic"),
        routing_key=name if is_queue else options.get("routingKey", ""),
        queue=name if is_queue else options.get("bindQueueName", f"bound_to_{name}"),
        names_queue=is_queue or "bindQueueName" in options,
        is_durable=options.get("durable", "true").lower() == "true",
        is_auto_deleted=options.get("autoDelete", "false").lower() == "true",
        delivery_mode=int(options.get("deliveryMode", 2)),
        max_priority=int(options.get("maxPriority", 0)),
    )


def address_problem(kind: Kind, destination: str) -> str | None:
    try:
        parse_address(kind, destination)
    except ValueError as error:
        return str(error)
    return None


def _options(kind: Kind, query: str) -> dict[str, str]:
    """As in Conductor, names are in any case, values are not percent-decoded, and an empty value is the default."""
    known = _OPTIONS[kind]
    spellings = {name.lower(): name for name in known}
    options: dict[str, str] = {}
    for pair in filter(str.strip, query.split("&")):
        written, has_value, value = (part.strip() for part in pair.partition("="))
        if not (name := spellings.get(written.lower())):
            raise ValueError(f"has the option {written[:50]!r}, but amqp_{kind} takes only {', '.join(known)}")
        # A value from a run's input could otherwise override an option that the definition sets.
        if name in options:
            raise ValueError(f"has the option {name} twice")
        pattern, rule = known[name]
        if not has_value or (value and not re.fullmatch(pattern, value)):
            raise ValueError(f"has {name}={value[:50]}, but that must be {rule}")
        options[name] = value
    return {name: value for name, value in options.items() if value}
