"""Secret references, from resolving an input to handing it out.

A reference stays as literal text in what is stored. Which text is a reference is recorded when the author's
template is resolved and never read back from the text, so look-alike data is never filled in.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from podium_engine.expressions.limits import Budget
from podium_engine.expressions.positions import Position, Stencil, strings_containing, value_at
from podium_engine.expressions.printing import printed
from podium_engine.expressions.settings import SECRET_PREFIX, read_setting
from podium_engine.model.payload import Json
from podium_engine.model.secret_use import SecretUse

_OPENING = "${" + SECRET_PREFIX


class SecretText(str):
    """A resolved string that knows its references. `parts` is as in `SecretUse`."""

    parts: tuple[str, ...]

    def __new__(cls, parts: Sequence[str]) -> Self:
        text = super().__new__(cls, literal_text(parts))
        text.parts = tuple(parts)
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[str, ...]]]:
        return type(self), (self.parts,)


def literal_text(parts: Sequence[str]) -> str:
    return "".join(_OPENING + part + "}" if index % 2 else part for index, part in enumerate(parts))


def references_in(uses: Iterable[SecretUse]) -> list[str]:
    return [reference for use in uses for reference in use.parts[1::2]]


def seal(value: Json) -> tuple[Json, list[SecretUse]]:
    """Return `value` with plain strings in place of each `SecretText`, and where those were."""
    uses = [
        SecretUse(position, text.parts)
        for position, text in strings_containing(_OPENING, value)
        if isinstance(text, SecretText)
    ]
    if not uses:
        return value, uses
    stencil = Stencil(value, (use.position for use in uses))
    return stencil.fill([literal_text(use.parts) for use in uses]), uses


def reveal(value: Json, uses: Sequence[SecretUse], secrets: Mapping[str, str]) -> Json:
    """Return a copy of `value` with its secrets filled in, except where the text has changed."""
    budget = Budget()
    filled: dict[Position, Json] = {
        tuple(use.position): _filled(use.parts, secrets, budget)
        for use in uses
        if value_at(value, use.position) == literal_text(use.parts)
    }
    return Stencil(value, filled).fill(list(filled.values()))


def _filled(parts: Sequence[str], secrets: Mapping[str, str], budget: Budget) -> Json:
    if len(parts) == 3 and not parts[0] and not parts[2]:
        return read_setting(parts[1], secrets, budget)
    pieces = list(parts)
    for index in range(1, len(parts), 2):
        secret = read_setting(parts[index], secrets, budget)
        pieces[index] = "" if secret is None else printed(secret, budget, json_lists=True)
    return "".join(pieces)
