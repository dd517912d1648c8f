"""Escaping the values and secrets in an input that is a URL, as in an HTTP task's uri."""

from dataclasses import dataclass

from podium_engine.decider.escaping import Escaper, Written, pieces_at
from podium_engine.decider.inputs import BadInput
from podium_engine.decider.state import RunState
from podium_engine.expressions.escaping.uri_text import fill_uri
from podium_engine.model.payload import JsonObject
from podium_engine.model.secret_text import text_of


@dataclass(frozen=True)
class UrlInput(Escaper):
    """A part for built-in types only: every decider must escape alike, and some may lack a plugin.

    The author's own text is taken as already percent-encoded.
    """

    name: str

    def escape(self, run: RunState, written: Written, values: JsonObject) -> JsonObject:
        if not (pieces := pieces_at(run, written, (self.name,))):
            return values
        filled = fill_uri(*pieces, is_encoded=True, are_values_encoded=False)
        if filled.has_empty_segment:
            raise BadInput(f"A value that is a segment of {self.name}'s path is empty, so it would name another path.")
        return values | {self.name: text_of(filled.parts)}

    def join(self, pieces: list[str]) -> str:
        """Join texts and the secrets between them, for `reveal`."""
        secrets = [(secret,) for secret in pieces[1::2]]
        return fill_uri(pieces[::2], secrets, is_encoded=True, are_values_encoded=False).parts[0]
