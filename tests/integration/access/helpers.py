"""Keys and signed-in clients for a server in this process."""

from podium_engine.features.access import keys
from podium_engine.features.access.model import Role
from podium_engine.model.access.limits import Limits
from tests.support.api import Api


def make_key(server, role, name=None, groups=(), expires_at=None, **limits):
    """Store a key behind the server's back, as the command does. Gives the body for /token."""

    async def create():
        async with server.engine.database.transaction() as connection:
            return await keys.create(
                connection,
                name or f"the {role}",
                Role(role),
                groups,
                Limits(**{each: tuple(limits[each]) for each in limits}),
                expires_at,
            )

    key, secret = server.on_loop(create())
    return {"keyId": key.id, "keySecret": secret}


def token_for(server, key):
    return server.call("POST", "/token", key).json()["token"]


def signed_in(server, key):
    client = Api(server.url)
    client.http.headers["X-Authorization"] = token_for(server, key)
    return client


def whoami(server, token):
    """The status, and the code that tells an SDK what to do."""
    answer = server.http.get("/podium/me", headers={"X-Authorization": token})
    return answer.status_code, answer.json().get("error")
