"""Calling AWS through boto3, which is configured by the standard AWS_* variables."""

import asyncio
import functools
import os
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

from podium_engine.model.http.aws_addresses import address_problem, region_of
from podium_engine.net.brokers import LONG_POLL_SECONDS, BrokerError, Failure
from podium_engine.net.daemon_threads import DaemonThreads

NO_SUCH_QUEUE = ("NonExistentQueue", "QueueDoesNotExist")

_READ_TIMEOUT_SECONDS = LONG_POLL_SECONDS + 10
# Bounds memory: a client takes megabytes, and a sink's region may come from a run's input.
_MAX_REGIONS = 40
# Creating a client is slow, and a failed call is retried twice a second, so limit how often credentials are reloaded.
_RENEWAL_PAUSE_SECONDS = 5

# Podium's own error code.
_MALFORMED_ARN = "MalformedArn"
_DENIED = ("AccessDenied", "AccessDeniedException", "AuthorizationError")
_REFUSALS = (
    *_DENIED,
    *NO_SUCH_QUEUE,
    *("NotFound", "InvalidAddress", "InvalidParameter", "InvalidParameterValue", "UnsupportedOperation"),
)
_BAD_CREDENTIALS = (
    *("NoCredentialsError", "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId"),
    *("UnrecognizedClientException", "SignatureDoesNotMatch", "InvalidSignatureException"),
)

_making_client = threading.Lock()
_threads = DaemonThreads()


class AwsError(BrokerError):
    """`code` is AWS's own, such as AccessDenied, or boto3's name for the error if AWS did not respond."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)
        self.failure = failure_of(code, message)

    @property
    def is_denial(self) -> bool:
        return self.code in _DENIED


def short_code(code: str) -> str:
    """SQS gives some codes with a prefix, as in AWS.SimpleQueueService.NonExistentQueue."""
    return code.rpartition(".")[2]


def failure_of(code: str, reason: str, final_codes: Collection[str] = ()) -> Failure:
    """Classify an AWS error code. An unknown code counts as an outage."""
    code = short_code(code)
    return Failure(reason, is_final=code in final_codes or code == _MALFORMED_ARN, is_refusal=code in _REFUSALS)


class AwsService:
    """One service in one region, by default the server's own."""

    def __init__(self, name: str, region: str | None = None) -> None:
        self._name = name
        self._region = region
        self._client: Any = None
        self._made_at = 0.0
        # A client never reads the credentials file again, even if it found none, so it has to be replaced.
        self._has_bad_credentials = False

    async def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """boto3 blocks. Each call runs in a daemon thread, so that a long poll never delays the server's exit."""
        outcome: Future[dict[str, Any]] = Future()
        outcome.set_running_or_notify_cancel()
        _threads.submit(functools.partial(self._perform, operation, parameters, outcome))
        return await asyncio.wrap_future(outcome)

    def _perform(self, operation: str, parameters: dict[str, Any], outcome: Future[dict[str, Any]]) -> None:
        try:
            outcome.set_result(getattr(self._current_client(), operation)(**parameters))
        except Exception as error:
            code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code") or type(error).__name__
            if code in _BAD_CREDENTIALS:
                self._has_bad_credentials = True
            outcome.set_exception(AwsError(str(error), code))

    def _current_client(self) -> Any:
        with _making_client:
            is_stale = self._has_bad_credentials and time.monotonic() - self._made_at >= _RENEWAL_PAUSE_SECONDS
            if self._client is None or is_stale:
                self._client = self._make_client()
                self._made_at, self._has_bad_credentials = time.monotonic(), False
            return self._client

    def _make_client(self) -> Any:
        import boto3
        from botocore.config import Config

        # Conductor's users set AWS_REGION, which boto3 does not read.
        session: Any = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        # The outbox and the consumers retry, so boto3 must not.
        retries: Any = {"mode": "standard", "total_max_attempts": 1}
        config = Config(connect_timeout=5, read_timeout=_READ_TIMEOUT_SECONDS, retries=retries, max_pool_connections=64)
        return session.client(self._name, region_name=self._region or session.region_name or "us-east-1", config=config)


class Regions:
    """One service in every region. boto3 calls its client's endpoint whatever an ARN or a queue's URL says."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._in_region = functools.lru_cache(_MAX_REGIONS)(functools.partial(AwsService, name))

    def of(self, address: str) -> AwsService:
        if problem := address_problem(self._name, address):
            raise AwsError(f"{address} {problem}.", _MALFORMED_ARN)
        return self._in_region(region_of(self._name, address))
