import shutil
import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from bench import chromium
from tests.integration.access.helpers import make_key, signed_in
from tests.support.embedded import Clock, Embedded
from tests.system.console.browser import BUILT, TOKEN_SECONDS, Console

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: while Playwright is open, this thread cannot run another event loop."""
    if not (BUILT / "index.html").exists():
        pytest.skip("The console is not built. Install Node.js, and run `make console`.")
    # The headless shell has no window to draw, and takes much less processor time.
    if not (program := shutil.which("chromium-headless-shell") or chromium.installed_program()):
        pytest.skip("Chromium is not on the path. On Debian: apt-get install chromium-headless-shell.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=chromium.FLAGS)


def _serve(tmp_path_factory, sqlite_template, **settings):
    clock, path = Clock(), shutil.copy(sqlite_template, tmp_path_factory.mktemp("console"))
    started = Embedded(f"sqlite:///{path}", clock, {}, settings)
    started.clock = clock
    yield started
    started.stop()


@pytest.fixture(scope="module")
def server(tmp_path_factory, sqlite_template):
    """One server on SQLite for a whole file, whose tests must not mind each other. Its clock is `server.clock`."""
    yield from _serve(tmp_path_factory, sqlite_template)


@pytest.fixture(scope="module")
def locked(tmp_path_factory, sqlite_template):
    """As `server`, with authentication on. Use `console.sign_in` in the browser, and `admin` for the API."""
    yield from _serve(tmp_path_factory, sqlite_template, auth_enabled=True, token_seconds=TOKEN_SECONDS)


@pytest.fixture
def admin(locked):
    """A client of `locked`, with an admin's key. Its token also ends at `console.expire_sign_in`."""
    client = signed_in(locked, make_key(locked, "admin", f"admin-{uuid.uuid4().hex[:8]}"))
    yield client
    client.close()


def _browse(browser):
    opened = Console(browser)
    yield opened
    opened.close()
    assert opened.errors == []


@pytest.fixture
def console(browser):
    """A new browser profile. Any error in the browser's console fails the test."""
    yield from _browse(browser)


@pytest.fixture
def other_console(browser):
    """A second person's browser."""
    yield from _browse(browser)


@pytest.fixture
def page(console):
    return console.page
