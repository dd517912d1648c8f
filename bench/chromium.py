"""Finding and starting Chromium, for the benchmark and the tests."""

import shutil

# The headless shell has no window to draw, and takes much less processor time.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser")

NOT_INSTALLED = "Chromium is not on the path. On Debian: apt-get install chromium-headless-shell."
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def installed_program() -> str | None:
    return next(filter(None, map(shutil.which, _NAMES)), None)
