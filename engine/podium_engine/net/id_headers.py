"""The headers by which Podium recognises a message that it has sent twice.

Stream processors copy a message's headers to the messages that they derive from it. A digest tells those from a repeat.
"""

import hashlib
from collections.abc import Mapping

ID_HEADER = "podium-message-id"
DIGEST_HEADER = "podium-message-digest"


def id_headers(message_id: str, key: bytes, body: bytes) -> dict[str, str]:
    return {ID_HEADER: message_id, DIGEST_HEADER: _digest(key, body)}


def id_in(headers: Mapping[str, str], key: bytes, body: bytes) -> str | None:
    """Another producer may give an id with no digest."""
    if DIGEST_HEADER in headers and headers[DIGEST_HEADER] != _digest(key, body):
        return None
    return headers.get(ID_HEADER) or None


def _digest(key: bytes, body: bytes) -> str:
    return hashlib.sha256(b"%b\n%b" % (key, body)).hexdigest()[:16]
