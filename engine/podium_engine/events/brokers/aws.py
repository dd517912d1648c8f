"""Calling AWS through boto3, which is set up by the standard AWS_* variables."""

import asyncio
import os
import threading
from concurrent.futures import Future
from typing import Any

from podium_engine.model.errors import Unavailable

LONG_POLL_SECONDS = 20

_making_client = threading.Lock()


class AwsError(Unavailable):
    """`code` is AWS's own, such as AccessDenied, or boto3's name for the error if AWS gave no answer."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class AwsService:
    def __init__(self, name: str) -> None:
        self._name = name
        self._client: Any = None

    async def call(self, operation: str, **parameters: Any) -> dict[str, Any]:
        """boto3 blocks. Each call gets a daemon thread, so that a long poll never delays the server's exit."""
        outcome: Future[dict[str, Any]] = Future()
        outcome.set_running_or_notify_cancel()
        threading.Thread(target=self._perform, args=(operation, parameters, outcome), daemon=True).start()
        return await asyncio.wrap_future(outcome)

    def _perform(self, operation: str, parameters: dict[str, Any], outcome: Future[dict[str, Any]]) -> None:
        try:
            with _making_client:
                self._client = self._client or self._make_client()
            outcome.set_result(getattr(self._client, operation)(**parameters))
        except Exception as error:
            code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code", "")
            outcome.set_exception(AwsError(str(error), code or type(error).__name__))

    def _make_client(self) -> Any:
        import boto3
        from botocore.config import Config

        # Conductor's users set AWS_REGION, which boto3 does not read.
        session: Any = boto3.Session(region_name=os.environ.get("AWS_REGION"))
        # Podium does its own retrying, durably.
        retries: Any = {"mode": "standard", "total_max_attempts": 1}
        config = Config(
            connect_timeout=5, read_timeout=LONG_POLL_SECONDS + 10, retries=retries, max_pool_connections=64
        )
        return session.client(self._name, region_name=session.region_name or "us-east-1", config=config)
