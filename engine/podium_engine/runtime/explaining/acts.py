"""Who paused or terminated a run, by the audit log."""

from itertools import takewhile

from podium_engine.runtime.explaining.scene import Scene
from podium_engine.store import standstill
from podium_engine.store.standstill import Act

_REOPENINGS = ("/retry", "/restart", "/rerun")


async def pausing(scene: Scene) -> Act | None:
    return await _first_since(scene, ("/pause",), ("/resume", *_REOPENINGS))


async def terminating(scene: Scene) -> Act | None:
    return await _first_since(scene, ("DELETE /api/workflow/{id}", "/terminate"), _REOPENINGS)


def by_whom(act: Act) -> str:
    return f"by the key {act.key_name!r}" if act.key_name else "through the API"


async def _first_since(scene: Scene, endings: tuple[str, ...], undoings: tuple[str, ...]) -> Act | None:
    """A call that repeats one before it succeeds too, but it was the first that did it."""
    standing = takewhile(
        lambda act: not act.action.endswith(undoings), await standstill.acts_on(scene.connection, scene.run.id)
    )
    return next((act for act in reversed(list(standing)) if act.action.endswith(endings)), None)
