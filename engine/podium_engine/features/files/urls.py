"""Signed URLs. One allows one method on one file or part until it expires, and needs no token.

The host is not signed, so a URL works through any proxy and on every server of the database.
"""

import hmac
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import quote, urlencode

from podium_engine.features.files.model import WHOLE, File
from podium_engine.model.errors import Forbidden
from podium_engine.model.payload import encode

Operation: TypeAlias = Literal["upload", "download"]

# Stands where a file's URL has its workflow's id.
_PAYLOADS = "payloads"


class Grant(NamedTuple):
    file_id: str
    expires_at: int
    upload_id: str | None = None
    part_number: int = WHOLE

    def require_unexpired(self, now: int) -> None:
        if now > self.expires_at:
            raise Forbidden("This URL has expired. Ask for a new one.")


class SignedUrl(NamedTuple):
    url: str
    expires_at: int


class Urls:
    def __init__(self, key: Callable[[], bytes], lifetime_seconds: int) -> None:
        self._key = key
        self._lifetime_ms = lifetime_seconds * 1000

    def sign(self, server_url: str, operation: Operation, file: File, now: int, part_number: int = WHOLE) -> SignedUrl:
        owner = file.workflow_id if file.kind == "file" else _PAYLOADS
        expires_at = now + self._lifetime_ms
        query = {"exp": str(expires_at)}
        if part_number != WHOLE:
            query |= {"uploadId": file.upload_id or "", "partNumber": str(part_number)}
        query["sig"] = self._signature(operation, owner, file.id, query)
        path = f"/api/files/content/{quote(owner, safe='')}/{file.id}"
        return SignedUrl(f"{server_url}{path}?{urlencode(query)}", expires_at)

    def verify(self, operation: Operation, owner: str, file_id: str, query: Mapping[str, str]) -> Grant:
        """This needs no database, so a caller without a signature costs no query."""
        expected = self._signature(operation, owner, file_id, query)
        if not hmac.compare_digest(query.get("sig", "").encode(), expected.encode()):
            raise Forbidden(f"The signature is missing or wrong. Use the {operation} URL exactly as it was given.")
        return Grant(file_id, int(query["exp"]), query.get("uploadId"), int(query.get("partNumber", WHOLE)))

    def _signature(self, operation: Operation, owner: str, file_id: str, query: Mapping[str, str]) -> str:
        signed = [operation, owner, file_id, *map(query.get, ("exp", "uploadId", "partNumber"))]
        return hmac.new(self._key(), encode(signed), "sha256").hexdigest()
