"""A connection to NATS, and the library's errors as `BrokerError`."""

import asyncio
import contextlib
import hashlib
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import unquote

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import APIError, NoStreamResponseError, ServiceUnavailableError

from podium_engine.brokers.nats.addresses import Address, parse_address
from podium_engine.brokers.turns import ORDERING_KEY_HEADER
from podium_engine.brokers.urls import bad_setting, split_url
from podium_engine.net.brokers import BrokerError, Delivery, Message

TIMEOUT_SECONDS = 5
# Headers count against a message's size limit.
HEADER_BYTES = 256
_MESSAGE_ID_HEADER = "Nats-Msg-Id"
_VARIABLE = "PODIUM_NATS_URL"
_TLS_OPTIONS = ("ca_file", "cert_file", "key_file")
_PING_SECONDS = 10
_TOO_LARGE = 10054
_SERVER_ERRORS = 500


def address_of(destination: str, problem_of: Callable[[str], str | None]) -> Address:
    if problem := problem_of(destination):
        raise BrokerError(f"The subject {problem}.", "BadAddress", is_final=True)
    return parse_address(destination)


def headers_of(message: Message) -> dict[str, str]:
    return {_MESSAGE_ID_HEADER: message.id, ORDERING_KEY_HEADER: message.ordering_key}


def delivery_of(message: Msg, other_id: str, handle: object) -> Delivery:
    """A message that Podium sent keeps its id, since it may be sent twice. Any other gets `other_id`."""
    headers = message.headers or {}
    own_id = headers.get(_MESSAGE_ID_HEADER) if ORDERING_KEY_HEADER in headers else None
    key = headers.get(ORDERING_KEY_HEADER, message.subject)
    delivery = Delivery.of_bytes(own_id or other_id, message.data, key, handle)
    # A service may pass the headers on with a body of its own.
    return delivery._replace(id_scope=hashlib.sha256(message.data).hexdigest()[:32]) if own_id else delivery


class Connection:
    """Connects on first use, and again once the connection has been lost.

    The library's own reconnection is off, since it buffers what is published meanwhile and hides the outage.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        # NATS reports some errors, such as a denied subject, apart from the call that caused them.
        self._reported: deque[tuple[float, Exception]] = deque(maxlen=1000)

    async def open(self) -> Client:
        async with self._connecting, self.calling():
            if not (self._client and self._client.is_connected):
                await self.close()
                options = await asyncio.to_thread(_options, self._url)
                self._client = Client()
                await self._client.connect(
                    **options,
                    name="podium",
                    error_cb=self._on_error,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    ping_interval=_PING_SECONDS,
                )
            return self._client

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with contextlib.suppress(BrokerError):
                async with self.calling(), asyncio.timeout(TIMEOUT_SECONDS):
                    await client.close()

    async def flush(self, client: Client, subject: str, since: float) -> None:
        """Wait until the server has read what was written. Raise if it has denied the subject since that loop time."""
        # The library writes a ping ahead of its buffer, so only the second one is sure to follow the messages.
        for _ in range(2):
            await client.flush(TIMEOUT_SECONDS)
        if not client.is_connected:
            raise errors.ConnectionClosedError
        if denial := self._denial(since, f'"{subject.lower()}"'):
            raise denial

    @contextlib.asynccontextmanager
    async def calling(self, subject: str | None = None) -> AsyncIterator[None]:
        since = asyncio.get_running_loop().time()
        try:
            yield
        except BrokerError:
            raise
        except TimeoutError:
            # A denied request is never answered.
            denial = self._denial(since, f'"{subject.lower()}"') if subject else None
            raise (
                denial
                or self._denial(since, '"$js.', is_refusal=False)
                or BrokerError(f"NATS did not answer in {TIMEOUT_SECONDS} seconds.", "Timeout")
            ) from None
        except errors.NoServersError as error:
            raise _broker_error(self._reported[-1][1] if self._reported else error) from None
        except Exception as error:
            raise _broker_error(error) from None

    def _denial(self, since: float, naming: str, *, is_refusal: bool = True) -> BrokerError | None:
        for at, error in self._reported:
            if at >= since and "permissions violation" in (text := str(error).lower()) and naming in text:
                return BrokerError(f"NATS denied access: {error}", "PermissionDenied", is_refusal=is_refusal)
        return None

    async def _on_error(self, error: Exception) -> None:
        self._reported.append((asyncio.get_running_loop().time(), error))


def _broker_error(error: Exception) -> BrokerError:
    if isinstance(error, NoStreamResponseError):
        return BrokerError("No stream took the message.", "NoStream")
    if isinstance(error, ServiceUnavailableError) and not error.description:
        return BrokerError("JetStream does not answer. It is starting, or is not enabled on the server.", "NoJetStream")
    if isinstance(error, APIError):
        return BrokerError(
            f"JetStream said: {error.description}",
            f"JetStream{error.err_code or ''}",
            is_final=error.err_code == _TOO_LARGE,
            is_refusal=(error.code or _SERVER_ERRORS) < _SERVER_ERRORS,
        )
    if "authorization violation" in str(error).lower():
        return BrokerError(f"NATS refused the credentials in {_VARIABLE}.", "AuthenticationFailed")
    return BrokerError(f"The connection to NATS failed: {str(error) or type(error).__name__}", "ConnectionFailed")


def _options(urls: str) -> dict[str, Any]:
    """Return the client's options for URLs that are separated by commas. Credentials and options apply to all."""
    servers, is_tls = [], False
    options: dict[str, str] = {}
    credentials: dict[str, str] = {}
    for url in urls.split(","):
        parts, own = split_url(_VARIABLE, url, ("nats", "tls"), (*_TLS_OPTIONS, "creds_file", "nkey_file"))
        servers.append(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
        # The library does not percent-decode these.
        if parts.password is not None:
            credentials = {"user": unquote(parts.username or ""), "password": unquote(parts.password)}
        elif parts.username:
            credentials = {"token": unquote(parts.username)}
        options |= own
        is_tls = is_tls or parts.scheme == "tls"
    context = None
    try:
        if is_tls or options.keys() & _TLS_OPTIONS:
            context = ssl.create_default_context(cafile=options.get("ca_file"))
            if "cert_file" in options:
                context.load_cert_chain(options["cert_file"], options.get("key_file"))
    except OSError as error:
        raise bad_setting(_VARIABLE, f"names a certificate or a key that cannot be read: {error}") from None
    return {
        **credentials,
        "servers": servers,
        "tls": context,
        "user_credentials": options.get("creds_file"),
        "nkeys_seed": options.get("nkey_file"),
    }
