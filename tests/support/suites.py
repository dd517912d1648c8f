"""Which tests `make test` leaves to `make test-extended`, and the order in which tests start."""

import re

# These run many processes or whole commands, wait on the real clock, or generate their input.
EXTENDED = (
    "conformance",
    "upgrade",
    "system",
    "integration/corpus",
    "integration/properties",
    "integration/store/failures",
    "integration/api/http/test_fuzzing.py",
    "integration/brokers/test_crashes.py",
    "integration/citus",
    "integration/cli",
    "integration/store/postgres",
    "integration/store/test_backups.py",
    "integration/store/test_db_commands.py",
    "docs/test_approvals_how_to.py",
    "docs/test_batch_how_to.py",
    "docs/test_deploy_how_to.py",
    "docs/test_incident_how_to.py",
    "docs/test_pytest_how_to.py",
    "docs/test_reply_how_to.py",
    "docs/test_tutorial.py",
)
# A test that runs on each database in turn is extended on Postgres, except in these folders.
ON_BOTH_DATABASES = ("integration/store", "integration/races")

# Unit tests come first, to fail early. The slowest files follow: left for last, one would keep a single worker busy.
ORDER = (
    "unit",
    "conformance",
    "upgrade",
    "system/install",
    "system/processes",
    "integration/properties",
    "system/chaos",
    "integration/api/http/test_fuzzing.py",
    "system",
    "integration/store",
    "integration/messaging",
    "integration/races",
    "docs",
)


def is_under(item, *paths):
    """Whether a test is in any of these files or folders, which are relative to tests/."""
    return item.nodeid.startswith(tuple(f"tests/{path}{'::' if path.endswith('.py') else '/'}" for path in paths))


def is_extended(item):
    return is_under(item, *EXTENDED) or (_repeats_on_postgres(item) and not is_under(item, *ON_BOTH_DATABASES))


def _repeats_on_postgres(item):
    """Whether this is the Postgres case of a test that takes a fixture with a case for each database."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    # A test that sets the parameter itself may have no SQLite case.
    own = {name for mark in item.iter_markers("parametrize") for name in re.findall(r"\w+", str(mark.args[0]))}
    return any(name not in own and value == "postgres" for name, value in parameters.items())


def sort(items):
    """Sort the tests by `ORDER`, and keep those of each file together."""
    ranks = {}
    for item in items:
        if item.path not in ranks:
            group = next((rank for rank, path in enumerate(ORDER) if is_under(item, path)), len(ORDER))
            ranks[item.path] = group, len(ranks)
    items.sort(key=lambda item: ranks[item.path])
