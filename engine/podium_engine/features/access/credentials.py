"""Key secrets and tokens. Neither is stored.

A secret hashes to a *proof*, and the proof to the stored hash. A token is `<key id>.<expiry>.<proof>.<signature>`,
signed with a value that is stored with the key. So a copy of the database is not enough to forge a token, since it
lacks the proof, and a token's holder cannot extend it without the signing key. Secrets are 256 random bits, so they
need no slow hash.
"""

import hashlib
import hmac
import re
import secrets
import uuid
from typing import NamedTuple

from podium_engine.features.access.model import AccessKey, Role

_TOKEN = re.compile(r"([0-9a-f-]{36})\.([0-9]{1,16})\.([0-9a-f]{64})\.([0-9a-f]{64})")


class Token(NamedTuple):
    key_id: str
    expires_at: str
    proof: str
    signature: str

    def was_issued_for(self, key: AccessKey) -> bool:
        is_signed = hmac.compare_digest(self.signature, _sign(key, self.expires_at, self.proof))
        return is_signed and _proves(key, self.proof)


def new_key(key_id: str, name: str, role: Role, now: int) -> tuple[AccessKey, str]:
    """Return the key to store, and its secret."""
    secret = f"podium_{secrets.token_hex(32)}"
    return AccessKey(key_id, name, role.value, _hash(_hash(secret)), secrets.token_hex(32), now), secret


def repeatable_id(idempotency_key: str) -> str:
    return str(uuid.UUID(_hash(f"key:{idempotency_key}")[:32], version=4))


def repeatable_secret(key: AccessKey, creator: Token, idempotency_key: str) -> str:
    """Return a secret that a repeated request can be given again, although it is not stored.

    It takes both the key's random signing value, which only the database has, and the creator's proof, which it lacks.
    """
    message = f"secret:{creator.proof}:{idempotency_key}".encode()
    return f"podium_{hmac.new(bytes.fromhex(key.signing_key), message, 'sha256').hexdigest()}"


def with_secret(key: AccessKey, secret: str) -> AccessKey:
    return key._replace(secret_hash=_hash(_hash(secret)))


def is_secret_of(key: AccessKey, secret: str) -> bool:
    return _proves(key, _hash(secret))


def issue_token(key: AccessKey, secret: str, expires_at: int) -> str:
    proof = _hash(secret)
    return ".".join(Token(key.id, str(expires_at), proof, _sign(key, str(expires_at), proof)))


def parse_token(text: str) -> Token | None:
    found = _TOKEN.fullmatch(text)
    return Token(*found.groups()) if found else None


def _proves(key: AccessKey, proof: str) -> bool:
    return hmac.compare_digest(_hash(proof), key.secret_hash)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _sign(key: AccessKey, expires_at: str, proof: str) -> str:
    return hashlib.blake2s(f"{expires_at}.{proof}".encode(), key=bytes.fromhex(key.signing_key)).hexdigest()
