"""What paid calls use, and the cached outputs that save them."""

from typing import NamedTuple

# A larger count is not believed. Sums of these fit in 64 bits.
MAX_CALL_TOKENS = 10**9
MAX_TOKEN_BUDGET = 10**15
# The `own_state` of an attempt that was answered from the cache.
FROM_CACHE = '"cached"'


class Tokens(NamedTuple):
    """What one call used, as its provider reported it."""

    prompt: int
    completion: int = 0


class CachedOutput(NamedTuple):
    key: str
    expires_at: int
    # The run whose task gave the output, and a JSON list of the keys that it masked.
    execution_id: str
    masked_fields: str
    output: str
