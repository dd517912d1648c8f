"""`podium login`, `whoami` and `logout`, against a local OpenID provider."""

import shutil
import stat

import pytest

from podium_cli import saved_sessions
from podium_cli.commands.sign_in import flow
from podium_cli.exit_codes import ExitCode
from tests.integration.access.helpers import whoami
from tests.support.embedded import Clock, Embedded


@pytest.fixture(scope="module")
def server(oidc_provider, sqlite_template, tmp_path_factory):
    clock, path = Clock(), shutil.copy(sqlite_template, tmp_path_factory.mktemp("login"))
    started = Embedded(f"sqlite:///{path}", clock, {}, oidc_provider.settings())
    started.clock = clock
    yield started
    started.stop()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("SSH_CONNECTION", raising=False)


@pytest.fixture
def browse_as(server, oidc_provider, monkeypatch):
    monkeypatch.setattr(flow, "_WAIT_SECONDS", 30)

    def use(subject):
        def browse(url):
            server.http.get(oidc_provider.authorize(url, subject), follow_redirects=True)

        monkeypatch.setattr(flow.webbrowser, "open", browse)

    return use


def test_a_session_is_saved_privately_outlasts_the_providers_token_and_ends_at_logout(
    cli, server, oidc_provider, browse_as
):
    oidc_provider.set_person("ada", "support", "payments")
    browse_as("ada")
    assert "podium login" in cli("list", code=ExitCode.DENIED).stderr

    assert "as ada@example.com" in cli("login").stdout

    assert stat.S_IMODE(saved_sessions.path_for(server.url).stat().st_mode) == 0o600
    token = saved_sessions.load(f"{server.url}/ns/payments")
    assert saved_sessions.load("http://127.0.0.1:1") is None
    server.clock.advance(2 * 3600)
    assert "operator (namespaces payments)" in cli("whoami").stdout

    cli("logout")
    assert whoami(server, token) == (401, "INVALID_TOKEN")
    assert "not signed in" in cli("logout").stdout


def test_without_a_browser_the_person_pastes_a_line(cli, server, oidc_provider, monkeypatch):
    oidc_provider.set_person("bob", "support")
    said = []

    def paste():
        return server.http.get(oidc_provider.authorize(said[1], "bob")).text.splitlines()[2]

    assert "not the line" in cli("login", "--no-browser", input="state=x&code=y\n", code=ExitCode.DENIED).stderr
    monkeypatch.setattr(flow, "say", lambda text, err: said.append(text))
    monkeypatch.setattr(flow, "_read_line", paste)
    cli("login", "--no-browser")
    assert "bob@example.com" in cli("whoami", "--json").stdout

    server.clock.advance(12 * 3600)
    assert "The session has expired" in cli("whoami", code=ExitCode.DENIED).stderr


def test_a_refused_sign_in_says_why(cli, oidc_provider, browse_as):
    browse_as(None)
    assert "The provider refused" in cli("login", code=ExitCode.DENIED).stderr
    oidc_provider.set_person("guest", "visitors")
    browse_as("guest")
    assert "has no role in Podium" in cli("login", code=ExitCode.DENIED).stderr


def test_a_service_gives_its_jwt_in_the_environment(cli, oidc_provider, monkeypatch):
    monkeypatch.setenv("CONDUCTOR_AUTH_TOKEN", oidc_provider.jwt())
    assert "oidc:billing" in cli("whoami").stdout
