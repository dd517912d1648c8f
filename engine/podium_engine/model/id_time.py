"""The time in an id."""


def made_at(uuid7: str) -> int:
    return int(uuid7.replace("-", "")[:12], 16)
