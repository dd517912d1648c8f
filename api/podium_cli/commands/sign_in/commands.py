"""`podium login`, `logout` and `whoami`."""

import contextlib
import os
from typing import TYPE_CHECKING, Annotated, Any

import typer

from podium_cli.errors import CommandError
from podium_cli.options import AsJson, Url
from podium_cli.output import print_facts, print_json, say

if TYPE_CHECKING:
    from podium_cli.client import Client

app = typer.Typer()


@app.command()
def login(
    url: Url = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print a link to open on any machine, and ask for the line it gives.")
    ] = False,
) -> None:
    """Sign in with single sign-on.

    Later commands use the session, unless the environment has a key or a token.

    Example: podium login --url https://podium.example.com
    """
    from podium_cli import saved_sessions
    from podium_cli.client import Client, connected
    from podium_cli.commands.sign_in.flow import sign_in

    with connected(url) as configured, Client(configured.address) as client:
        session = sign_in(client, has_browser=not no_browser)
        earlier = saved_sessions.load(client.url)
        saved_sessions.save(client.url, session.token)
        if earlier:
            with contextlib.suppress(CommandError):
                _end_session(client, earlier)
        say(f"Signed in to {client.url} as {session.name}.")
        if os.environ.get("CONDUCTOR_AUTH_KEY") or os.environ.get("CONDUCTOR_AUTH_TOKEN"):
            say("Unset CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_TOKEN, or commands will use those instead.", err=True)


@app.command()
def logout(url: Url = None) -> None:
    """End the session of `podium login`.

    Example: podium logout --url https://podium.example.com
    """
    from podium_cli import saved_sessions
    from podium_cli.client import Client, connected

    with connected(url) as configured, Client(configured.address) as client:
        if not (token := saved_sessions.load(client.url)):
            say(f"You are not signed in to {client.url}.")
            return
        saved_sessions.forget(client.url)
        try:
            _end_session(client, token)
        except CommandError as error:
            message = "The token has been deleted here, but the server did not end its session, which will expire."
            raise CommandError(message, error.exit_code, str(error)) from None
        say(f"Signed out of {client.url}.")


def _end_session(client: "Client", token: str) -> None:
    client.send("POST", "/podium/oidc/sign-out", body={"token": token})


@app.command()
def whoami(url: Url = None, as_json: AsJson = False) -> None:
    """Show who the server takes you for.

    Example: podium whoami --json
    """
    from podium_cli.client import connected

    with connected(url) as client:
        caller: Any = client.get("/podium/me")
        if as_json:
            print_json(caller)
        elif who := caller.get("identity") or caller.get("key"):
            how = f"the key {who['keyId']}" if "keyId" in who else f"single sign-on, as {who['subject']}"
            print_facts(
                {
                    "Name": who["name"],
                    "Server": client.url,
                    "Signed in with": how,
                    "Groups": ", ".join(who.get("groups", ())),
                    "Roles": ", ".join(map(_described, who.get("grants", [who]))),
                }
            )
        else:
            say(f"{client.url} has authentication off, so everyone is an admin.")


def _described(grant: dict[str, Any]) -> str:
    titles = {"namespaces": "namespaces", "workflows": "workflows", "taskTypes": "task types"}
    limits = [f"{title} {', '.join(grant[field])}" for field, title in titles.items() if grant.get(field)]
    return f"{grant['role']} ({'; '.join(limits)})" if limits else str(grant["role"])
