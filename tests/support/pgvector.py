"""A throwaway Postgres that has the pgvector extension."""

from pathlib import Path

import pytest

from bench.postgres import Postgres, installed_programs
from tests.support.processes import ROOT

_CACHED = ROOT / ".cache/pgvector"
_NOT_INSTALLED = (
    "No Postgres with pgvector is installed. "
    "Get one with `micromamba create --prefix .cache/pgvector --channel conda-forge postgresql pgvector`."
)


def _has_extension(programs):
    """Look where conda, Red Hat, Homebrew and Debian keep extensions."""
    prefix = programs.parent
    folders = (prefix / "share", Path("/opt/homebrew/share") / prefix.name, Path("/usr/share/postgresql") / prefix.name)
    patterns = ("extension/vector.control", "postgresql*/extension/vector.control")
    return any(any(folder.glob(pattern)) for folder in folders for pattern in patterns)


def pgvector_cluster():
    places = (_CACHED.resolve() / "bin", installed_programs())
    programs = next((each for each in places if each and _has_extension(each)), None) or pytest.skip(_NOT_INSTALLED)
    return Postgres(programs, fsync="off", shared_buffers="16MB")
