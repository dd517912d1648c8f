"""The `Idempotency-Key` header, which makes a request about a run safe to resend."""

from typing import Annotated

from fastapi import Header

from podium_engine.model.wire import MAX_NAME_LENGTH

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=MAX_NAME_LENGTH,
        description="A run acts on each key once, until it is restarted. A repeat changes nothing.",
    ),
]

LastingKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=MAX_NAME_LENGTH,
        description="A repeat with the same key changes nothing, even if the run has been restarted since.",
    ),
]
