"""Why a run is not moving, as the server explains it."""

from collections.abc import Iterator, Sequence

from podium_api.cli.client import Client
from podium_api.cli.output import Line, Styled
from podium_engine.model.payload import JsonObject

_MARKS = {"problem": Styled("✗ ", "red"), "action": Styled("→ ", "yellow"), "info": Styled("· ", "cyan")}


def explanation_of(client: Client, run_id: str) -> JsonObject:
    explanation: JsonObject = client.get("/podium/workflows/{}/explain", run_id)
    return explanation


def reason_lines(reasons: Sequence[JsonObject]) -> Iterator[Line]:
    for reason in reasons:
        names = [step["taskReferenceName"] for step in [*reason.get("via", ()), reason] if step["taskReferenceName"]]
        place: Line = [Styled(" > ".join(names), "bold"), ": "] if names else []
        first, *rest = reason["message"].split("\n")
        yield [_MARKS.get(reason["severity"], _MARKS["info"]), *place, first]
        yield from (["  ", line] for line in rest)
