"""Lists that the server gives a page at a time."""

from podium_api.cli.client import Client, Params
from podium_api.cli.output import say
from podium_engine.model.payload import JsonObject

PAGE_SIZE = 1000


def newest(client: Client, path: str, params: Params, limit: int, id_field: str) -> tuple[int, list[JsonObject]]:
    """How many there are in all, and the first `limit` of them."""
    # What arrives meanwhile pushes one page's end on to the next.
    found: dict[str, JsonObject] = {}
    start = 0
    while True:
        size = min(limit - len(found), PAGE_SIZE)
        page = client.get(path, params={**params, "start": start, "size": size})
        found |= {each[id_field]: each for each in page["results"]}
        start += size
        if len(found) >= limit or start >= page["totalHits"]:
            return page["totalHits"], list(found.values())


def tell_of_the_rest(total: int, shown: int) -> None:
    if total > shown:
        say(f"These are the newest {shown:,} of {total:,}. --limit lists more.", err=True)
