"""The tokens that `podium login` saves: a file for each server, which only the user can read."""

import hashlib
import os
import re
import tempfile
from pathlib import Path

from podium_cli.errors import CommandError

_NAMESPACE = re.compile(r"/ns/[^/]+$")
_TOKEN = re.compile(r"\w+", re.ASCII)


def path_for(server_url: str) -> Path:
    """A session holds in every namespace, so a namespace's URL has the file of its server."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "podium", "sessions")
    return folder / hashlib.sha256(_NAMESPACE.sub("", server_url).encode()).hexdigest()[:32]


def load(server_url: str) -> str | None:
    """A file that cannot be read counts as none, so that it does not stop commands that need no token."""
    try:
        token = path_for(server_url).read_text().strip()
    except (OSError, ValueError):
        return None
    return token if _TOKEN.fullmatch(token) else None


def save(server_url: str, token: str) -> None:
    path = path_for(server_url)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The file has the mode 0600 from the start.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            file.write(f"{token}\n")
        os.replace(file.name, path)
    except OSError as error:
        raise CommandError(f"Cannot save the session in {path.parent}: {error.strerror}.") from None


def forget(server_url: str) -> None:
    path = path_for(server_url)
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise CommandError(f"Cannot delete {path}: {error.strerror}.") from None
