"""Getting the provider's code from a browser, and exchanging it for a session."""

import contextlib
import importlib
import os
import queue
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import msgspec

from podium_cli.client import Client, Refused
from podium_cli.errors import CommandError
from podium_cli.exit_codes import ExitCode
from podium_cli.output import say
from podium_engine.model.payload import Json

_WAIT_SECONDS = 300


class _Authorization(msgspec.Struct):
    url: str
    state: str
    verifier: str


class Session(msgspec.Struct):
    token: str
    name: str


def sign_in(client: Client, *, has_browser: bool) -> Session:
    # Over SSH, the person's browser cannot reach this machine's loopback.
    is_local = has_browser and ("SSH_CONNECTION" not in os.environ or "BROWSER" in os.environ)
    begun, outcome = _by_redirect(client) if is_local else _by_pasting(client)
    if "code" not in outcome:
        raise CommandError(f"The provider refused the sign-in: {outcome.get('error')}", ExitCode.DENIED)
    body: Json = {"code": outcome["code"], "verifier": begun.verifier}
    return msgspec.convert(client.json_of(client.send("POST", "/podium/oidc/sessions", body=body)), Session)


def _begin(client: Client, body: Json) -> _Authorization:
    try:
        begun = msgspec.convert(
            client.json_of(client.send("POST", "/podium/oidc/authorizations", body=body)), _Authorization
        )
    except Refused as refusal:
        if refusal.status in (401, 404):
            advice = "If it needs a key, set CONDUCTOR_AUTH_KEY and CONDUCTOR_AUTH_SECRET."
            raise CommandError(f"{client.url} has no single sign-on. {advice}") from None
        raise
    except msgspec.ValidationError:
        raise CommandError(f"{client.url} did not begin a sign-in. Is it the API's address?") from None
    if not begun.url.startswith(("https://", "http://")):
        raise CommandError(f"{client.url} gave something other than a web address to sign in at.")
    return begun


def _by_pasting(client: Client) -> tuple[_Authorization, dict[str, str]]:
    begun = _begin(client, {"deliverTo": "text"})
    say("Open this link in a browser on any machine, and sign in:", err=True)
    say(begun.url, err=True)
    say("Then paste here the line that the page shows:", err=True)
    outcome = dict(parse_qsl(_read_line().strip()))
    if outcome.get("state") != begun.state:
        raise CommandError("That is not the line for this sign-in. It begins with `state=`.", ExitCode.DENIED)
    return begun, outcome


def _read_line() -> str:
    # Without this module, a terminal may cut a line off after 1,024 characters, and a code can be longer.
    with contextlib.suppress(ImportError):
        importlib.import_module("readline")
    try:
        return input()
    except EOFError:
        return ""


def _by_redirect(client: Client) -> tuple[_Authorization, dict[str, str]]:
    outcomes = queue.SimpleQueue[dict[str, str]]()

    class Redirected(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            outcome = dict(parse_qsl(self.path.partition("?")[2]))
            is_ours = outcome.get("state") == begun.state
            text = b"You can close this page, and go back to the terminal.\n" if is_ours else b"Not this sign-in.\n"
            self.send_response(200 if is_ours else 404)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)
            if is_ours:
                outcomes.put(outcome)

        def log_message(self, *_: object) -> None:
            """The path has the code."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Redirected) as listener:
        begun = _begin(client, {"deliverTo": "loopback", "port": listener.server_port})
        say("Sign in at this link. If this machine has no browser, run `podium login --no-browser`.", err=True)
        say(begun.url, err=True)
        threading.Thread(target=listener.serve_forever, args=[0.05], daemon=True).start()
        # Some browsers' commands do not return until they are closed.
        threading.Thread(target=_open, args=[begun.url], daemon=True).start()
        try:
            return begun, outcomes.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            raise CommandError(f"Nobody signed in within {_WAIT_SECONDS // 60} minutes.", ExitCode.DENIED) from None
        finally:
            listener.shutdown()


def _open(url: str) -> None:
    with contextlib.suppress(webbrowser.Error):
        webbrowser.open(url)
