"""What pyproject.toml promises to someone who installs without the lock file."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [line for extra, lines in PROJECT["optional-dependencies"].items() if extra != "dev" for line in lines]
DECLARED = {canonicalize_name(each.name): each.specifier for each in map(Requirement, PROJECT["dependencies"] + EXTRAS)}
LOCKED = dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / "requirements.lock").read_text(), re.MULTILINE))


def imported_modules():
    for path in [path for folder in ("engine", "api", "migrations") for path in (ROOT / folder).rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_library_that_is_imported_is_declared():
    # Each boto3 names the one series of botocore that it works with.
    known = {*sys.stdlib_module_names, "podium_api", "podium_cli", "podium_engine", "podium_migrations", "botocore"}
    # Only pytest itself imports the pytest plugin.
    known |= {"podium_pytest", "pytest"}
    owners = packages_distributions()
    packages = {module.partition(".")[0] for module in imported_modules()} - known
    declared = {each for each in packages if DECLARED.keys() & map(canonicalize_name, [each, *owners[each]])}
    assert packages == declared


@pytest.mark.parametrize("name", DECLARED)
def test_a_dependency_has_a_lower_bound_and_admits_its_locked_version(name):
    assert ">=" in {bound.operator for bound in DECLARED[name]}
    assert LOCKED[name] in DECLARED[name]


@pytest.mark.parametrize("name", ["asyncpg", "fastapi", "typer", "uvicorn"])
def test_a_library_whose_undocumented_parts_are_used_is_capped_at_the_tested_minor_version(name):
    tested = Version(LOCKED[name])
    assert f"{tested.major}.{tested.minor + 1}" not in DECLARED[name]
