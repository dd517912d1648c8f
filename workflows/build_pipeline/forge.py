"""A stand-in for a forge such as GitHub, which calls a webhook for each push."""

import hmac
import json
import uuid
from dataclasses import dataclass
from typing import Any

import httpx


@dataclass(frozen=True)
class Forge:
    webhook_url: str
    secret: str

    def deliver(self, push: dict[str, Any]) -> httpx.Response:
        body = json.dumps(push).encode()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": "push",
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": f"sha256={hmac.digest(self.secret.encode(), body, 'sha256').hex()}",
        }
        return httpx.post(self.webhook_url, content=body, headers=headers, trust_env=False)
