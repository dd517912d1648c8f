"""The interface between messaging and a broker: `Sink` to send, `Source` to receive, and the `Broker` declaration.

Delivery is at least once in both directions. Retries, deduplication and dead letters are Podium's job, so a broker
makes one attempt and reports the outcome.
"""

import dataclasses
import importlib.util
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

from podium_engine.definitions.schemes import Scheme
from podium_engine.model.errors import CannotStart, Unavailable
from podium_engine.model.messages import ReplyStatus
from podium_engine.model.payload import Json, JsonObject
from podium_engine.net.address_guard import AddressGuard
from podium_engine.net.blobs import BlobStore, NotConfigured

# The longest that `Source.receive` may wait for a message.
LONG_POLL_SECONDS = 20

# JSON allows these unescaped, but SQS rejects them, and a lone surrogate cannot be encoded as UTF-8.
_UNSAFE_CHARACTERS = re.compile("[\ud800-\udfff\ufffe\uffff]")
_BETWEEN_URLS = re.compile(r",\s*(?=[a-z][a-z0-9+_-]*://)", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(r"(?:password|secret|token)=([^&]+)", re.IGNORECASE)


def message_body(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _UNSAFE_CHARACTERS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def without_password(url: str) -> str:
    """Return a URL, or several joined by commas, with no user, password, token or query."""
    return ",".join(_split_secrets(each)[0] for each in _BETWEEN_URLS.split(url))


def hide_password(text: str, url: str) -> str:
    """Return text that may quote `url` or its password, such as a library's error, with the password hidden."""
    text = text.replace(url, without_password(url))
    secrets = {secret for each in _BETWEEN_URLS.split(url) for secret in _split_secrets(each)[1] if secret}
    for secret in sorted(secrets | set(map(unquote, secrets)), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _split_secrets(url: str) -> tuple[str, list[str]]:
    # Not `urlsplit`: it takes a password with an unescaped "/", "?" or "#" for part of the address.
    scheme, separator, rest = url.partition("://") if "://" in url else ("", "", url)
    credentials, _, rest = rest.rpartition("@")
    if _SECRET_PARAMETER.search(credentials.partition("?")[2]):
        # The "@" is inside a parameter, so what follows it is not the address.
        return f"{scheme}{separator}***", _SECRET_PARAMETER.findall(url)
    address, _, query = rest.partition("?")
    # With no colon, the credentials are a token.
    return scheme + separator + address, [credentials.split(":", 1)[-1], *_SECRET_PARAMETER.findall(query)]


class Message(NamedTuple):
    """An outgoing message."""

    # The same on every attempt, so that the destination can detect a duplicate.
    id: str
    # The messages of one run share a key.
    ordering_key: str
    # Such as "Workflow Event" or "Task Status Change".
    kind: str
    body: str
    # If `body` is a pointer from `Sink.offload`, the size of the real one.
    stored_size: int = 0

    @property
    def size(self) -> int:
        return len(self.body) if self.body.isascii() else len(self.body.encode())


class Delivery(NamedTuple):
    """An incoming message."""

    # The same on every redelivery, and unique within the destination. Podium detects duplicates by it.
    # For a message that Podium sent it is `Message.id`, since the outbox may send a message twice.
    id: str
    body: str
    # Deliveries with the same key are applied and acknowledged in the order received. None means any order.
    ordering_key: str | None = None
    # Whatever the source needs to acknowledge this delivery, such as a receipt handle or an offset.
    handle: Any = None
    # The time from when the message was sent until it was first received, by the broker's clock. 0 if unknown.
    age_ms: int = 0
    # Why the message cannot be read, as a sentence. It then goes to the dead letters.
    problem: str | None = None
    # What handlers read beside the body, such as a Kafka record's key. See `Origin.attributes`.
    attributes: JsonObject | None = None
    # Where `id` alone may not be unique within the destination, what tells two such messages apart.
    id_scope: str = ""
    # Set if the source cannot tell whether this is new, or was applied under another id. An operator then decides.
    may_be_repeat: bool = False

    @classmethod
    def of_bytes(
        cls, id: str, body: bytes, ordering_key: str | None = None, handle: Any = None, age_ms: int = 0
    ) -> "Delivery":
        try:
            return cls(id, body.decode(), ordering_key, handle, age_ms)
        except UnicodeDecodeError as error:
            problem = f"The body is not UTF-8 text: see byte {error.start}."
            return cls(id, body.decode(errors="backslashreplace"), ordering_key, handle, age_ms, problem)


class Failure(NamedTuple):
    """Why a message was not sent. By default it is an outage, and is retried for PODIUM_KEEP_UNSENT_SECONDS."""

    reason: str
    # Whether a retry would fail in the same way.
    is_final: bool = False
    # Whether the destination is missing or denies access. That is retried for a few minutes, to outlast a deployment.
    is_refusal: bool = False
    retry_after_seconds: float = 0
    # Whether the destination is up, and has only declined this message. It is retried as in an outage.
    is_declined: bool = False

    @property
    def is_outage(self) -> bool:
        """Whether it counts towards opening the destination's circuit."""
        return not (self.is_final or self.is_refusal or self.is_declined)


class BrokerError(Unavailable):
    """A call to a broker failed. Sinks and sources convert their library's errors to this one.

    `code` is a short name for the cause, such as AccessDenied. It becomes a metric label, so it must hold no data.
    """

    def __init__(self, reason: str, code: str, *, is_final: bool = False, is_refusal: bool = False) -> None:
        super().__init__(reason)
        self.code = code
        self.failure = Failure(reason, is_final, is_refusal)


def too_large(message: Message, limit: int | None, fix: str = "") -> BrokerError:
    takes = f"at most {limit}" if limit else "less"
    reason = f"The message is {message.size} bytes, and the destination takes {takes}. {fix}"
    return BrokerError(reason.rstrip(), "TooLarge", is_final=True)


class StoredBody(NamedTuple):
    """What an incoming pointer leads to."""

    size: int
    chunks: AsyncIterator[bytes]


class Sink(Protocol):
    """Several calls may be in flight at once, for one destination or for several."""

    async def send(self, destination: str, messages: Sequence[Message]) -> list[Failure | None]:
        """Return each message's outcome, in order: None once the broker has confirmed it.

        Raising `BrokerError` fails the whole batch.
        """

    async def max_bytes(self, destination: str) -> int | None:
        """Return the destination's own size limit, or None to use the one that the broker declares."""
        return None

    async def offload(self, message: Message, limit: int) -> Message:
        """Store the body of a message that is over the limit elsewhere, and return a message that points to it."""
        raise too_large(message, limit)


class Source(Protocol):
    """Each batch that `receive` returns is passed whole to `ack` or to `nack`, unless the server stops first.

    `ack` is called only after the batch's effects are committed, and after the `ack` of every earlier batch that shares
    an ordering key with it. A source whose keys are partitions can therefore acknowledge by committing an offset.
    """

    # For how long a delivery is withheld from other consumers after `receive` or `extend`.
    lease_seconds: int

    async def receive(self, destination: str) -> list[Delivery]:
        """Wait up to LONG_POLL_SECONDS for messages. It is called again at once, so it must not return empty at once.

        Two calls may be in flight for one destination. They must return a key's deliveries in order.
        """

    async def ack(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        """Tell the broker not to deliver these again."""

    async def nack(self, destination: str, deliveries: Sequence[Delivery], delay_seconds: int) -> None:
        """Have these delivered again after the delay, before any later message with the same ordering key."""

    async def extend(self, destination: str, deliveries: Sequence[Delivery]) -> None:
        """Renew the lease of deliveries that are still being applied."""

    async def release(self, destination: str) -> None:
        """Stop listening, and give back whatever was fetched ahead. No other call for the destination is in flight.

        It is called when the last handler of a destination goes. A later `receive` listens again.
        """
        return

    async def depth(self, destination: str) -> int | None:
        """Return about how many messages wait to be received, or None if the broker cannot tell."""
        return None


class ReplyQueue(NamedTuple):
    """A destination whose messages end tasks with `status`, without an event handler."""

    status: ReplyStatus
    destination: str
    # Returns where producers send, for `GET /api/queue`.
    url: Callable[[], Awaitable[str]]


@dataclass(frozen=True)
class BrokerClient:
    """A broker that is turned on."""

    sink: Sink
    source: Source | None = None
    reply_queues: Sequence[ReplyQueue] = ()
    # Background work for deciders, by its name in the log. Each call returns the seconds to wait before the next.
    loops: Mapping[str, Callable[[], Awaitable[float]]] = field(default_factory=dict)
    # For a broker that `is_pushed`: why a destination's messages would not reach this server and the fix, or None.
    why_not_pushed: Callable[[str], Awaitable[str | None]] | None = None
    # Opens the S3 address in a pointer. It raises `Unavailable` in an outage, and otherwise `Invalid`.
    open_body: Callable[[str], AbstractAsyncContextManager[StoredBody]] | None = None
    # Whether a destination is another namespace's reply queue, which no grant opens.
    is_reserved: Callable[[str], bool] = lambda destination: False
    # Called when the server stops, after the last call to the sink and the source.
    close: Callable[[], Awaitable[None]] | None = None


class DeliveryIds(Protocol):
    """Durable storage for the ids that a source gives to messages that have none. Each is stored with a digest."""

    async def find(self, queue: str, digests: Collection[str]) -> list[tuple[str, str]]:
        """Return each stored digest and id, sorted."""

    async def change(self, queue: str, added: Mapping[str, str], removed: Collection[str]) -> None:
        """`added` has the digest of each id."""

    async def remove_older(self, queue: str, seconds: int) -> None: ...


class WebhookTarget(NamedTuple):
    url: str
    secret: str
    # The database's time in milliseconds, for the signature.
    now: int


@dataclass(frozen=True)
class BrokerContext:
    """The parts of the server that a broker may use."""

    # Must be applied to any address that comes from an API caller rather than from the server's settings.
    guard: AddressGuard
    # Returns the stored webhook with this name, if it has a URL.
    find_webhook: Callable[[str], Awaitable[WebhookTarget | None]]
    # None where there is no database. A redelivery of a message with no id is then taken for a new message.
    delivery_ids: DeliveryIds | None = None
    is_auth_enabled: bool = False
    blobs: BlobStore = field(default_factory=NotConfigured)
    # The name of the namespace, or "" for the default one.
    namespace: str = ""
    # Why the namespace may not read an address that a message points to, or None if it may.
    why_not_read: Callable[[str], str | None] = lambda address: None

    def own_group(self, group: str, separator: str = "@") -> str:
        """Name a consumer group or a subscription. Namespaces that shared one would split its messages."""
        return f"{group}{separator}{self.namespace}" if self.namespace else group


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True, kw_only=True)
class Broker(Scheme):
    """What a module in `podium_engine.brokers` declares as `BROKER`."""

    # The most messages in one call to `Sink.send`.
    batch_size: int
    # The limit for one message, and for the sum of a batch.
    max_bytes: int
    # Called with an instance of `settings` when a server is built. It must not block or connect: connect on first use.
    # Import the broker's library here or later, since every command that lints imports the module.
    open: Callable[[Any, BrokerContext], BrokerClient]
    # A dataclass with a default for each field. The field `redis_url` is the variable PODIUM_REDIS_URL. A field's
    # `metadata` holds constraints as pydantic names them (`ge`, `le`, `pattern`), and a `list[str]` is comma-separated.
    # A field with `metadata={"validation_alias": "DAPR_HTTP_PORT"}` is read from that variable.
    settings: type[Any] = NoSettings
    # The settings of which any turns the broker on when it is true or not empty. With none, the broker is always on.
    enabled_by: str | tuple[str, ...] = ()
    # The extra of Podium's package that installs the broker's library, and a module by which to tell that it has.
    extra: str | None = None
    library: str | None = None
    # Whether incoming messages arrive on an HTTP route, which passes them to `Queues.push`. Otherwise a broker that
    # `receives` must have a `Source`.
    is_pushed: bool = False
    # False if its destinations are stored in the namespace that uses them.
    needs_grant: bool = True
    # For a destination with options, the addresses without options that a namespace must be granted to use it.
    granted_as: Callable[[str], Sequence[str]] = lambda destination: ()
    # For a destination that names its own consumer group: that destination, with the group of the context's namespace.
    in_own_group: Callable[[str, BrokerContext], str] = lambda destination, context: destination

    @property
    def has_source(self) -> bool:
        return self.receives and not self.is_pushed

    @property
    def variables(self) -> dict[str, str]:
        """The environment variable of each setting."""
        return {
            each.name: each.metadata.get("validation_alias", f"PODIUM_{each.name.upper()}")
            for each in dataclasses.fields(self.settings)
        }

    @property
    def enabling_settings(self) -> tuple[str, ...]:
        return (self.enabled_by,) if isinstance(self.enabled_by, str) else self.enabled_by

    @property
    def how_to_enable(self) -> str:
        """What to set, such as PODIUM_SQS_ENABLED=true or PODIUM_REDIS_URL."""
        defaults = self.settings()
        return " or ".join(
            self.variables[name] + ("=true" if getattr(defaults, name) is False else "")
            for name in self.enabling_settings
        )

    @property
    def is_installed(self) -> bool:
        try:
            return not self.library or importlib.util.find_spec(self.library) is not None
        except ModuleNotFoundError:
            # The module's parent package is missing.
            return False

    def why_off(self, values: Mapping[str, Any]) -> str | None:
        """Return why the broker cannot be used with these settings, and the fix. Return None if it can."""
        is_set = not self.enabling_settings or any(values.get(name) for name in self.enabling_settings)
        if self.is_installed:
            return None if is_set else f"The {self.name} broker is off. Set {self.how_to_enable} on every decider."
        fix = f"Run `pip install '.[{self.extra}]'` in Podium's source folder to add the extra podium[{self.extra}]"
        fix += "" if is_set else f", and set {self.how_to_enable}"
        return f"The {self.name} broker's library is not installed. {fix}, on every decider."

    def client(self, values: Mapping[str, Any], context: BrokerContext) -> BrokerClient | None:
        """Open the broker with its own settings from `values`. Return None if it is off."""
        if not (reason := self.why_off(values)):
            return self.open(
                self.settings(**{name: values[name] for name in self.variables if name in values}), context
            )
        # Another product's variable may have been set for another purpose, so it does not stop the server.
        for name in self.enabling_settings:
            if values.get(name) and self.variables[name].startswith("PODIUM_"):
                raise CannotStart(f"{self.variables[name]} is set. {reason}")
        return None
