"""UUIDv7 ids. One process's ids ascend, so tasks created in the same millisecond stay in order."""

import random

_RANDOM_BITS = 74


class Ids:
    def __init__(self) -> None:
        self._random = random.Random()
        self._last = 0

    def new(self, now: int) -> str:
        if now > self._last >> _RANDOM_BITS:
            self._last = now << _RANDOM_BITS | self._random.getrandbits(_RANDOM_BITS - 1)
        else:
            self._last += 1 + self._random.getrandbits(48)
        time, high, low = self._last >> _RANDOM_BITS, self._last >> 62 & 0xFFF, self._last & (1 << 62) - 1
        digits = (time << 80 | (0x7000 | high) << 64 | 1 << 63 | low).to_bytes(16).hex()
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def made_at(uuid7: str) -> int:
    """Return the time, in epoch milliseconds, that an id starts with."""
    return int(uuid7.replace("-", "")[:12], 16)
