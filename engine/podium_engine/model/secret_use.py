"""Where a stored input holds secret references that the definition's author wrote."""

import msgspec


class SecretUse(msgspec.Struct, frozen=True):
    """One string of an input. It names secrets and never holds their values.

    `position` is the keys and indexes that lead to the string. `parts` alternates text and references,
    starting and ending with text: `Bearer ${workflow.secrets.TOKEN}` is `("Bearer ", "TOKEN", "")`.
    """

    position: tuple[str | int, ...]
    parts: tuple[str, ...]
