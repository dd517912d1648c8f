"""Keeping out the SQL that Citus refuses, or runs on two nodes. These need no cluster."""

import gc
import importlib
import re

from podium_engine.store.columns import Serial, metadata
from podium_engine.store.drivers import migrate
from podium_engine.store.drivers.postgres.citus.schemas import statements_of
from podium_engine.store.drivers.postgres.citus.statements import fetch_sql, write_sql
from podium_engine.store.statements import Delete, Insert, Lookup
from tests.support.processes import ROOT

_COLUMN_THAT_COUNTS = r"ADD COLUMN .*(SERIAL|IDENTITY)"
_SUPPORTED = re.compile(
    r"(CREATE TABLE \w+ \(|CREATE (UNIQUE )?INDEX (?!CONCURRENTLY)|ALTER TABLE|DROP INDEX|INSERT|UPDATE|DELETE|WITH) ?"
)


def declared(*kinds):
    importlib.import_module("podium_engine.bootstrap")
    # The tests freeze the objects that exist when they begin, which hides them.
    gc.unfreeze()
    found = [each for each in gc.get_objects() if type(each) in kinds]
    gc.freeze()
    assert len(found) > 20
    return found


def test_no_look_up_reads_a_system_table():
    """Citus would have to copy its rows from the coordinator. Use `Connection.run`, with no table of Podium's."""
    for lookup in declared(Lookup):
        assert not re.search(r"(FROM|JOIN|,) pg_\w+\b(?!\()|regclass", sql := fetch_sql((lookup,))), sql


def test_no_write_leaves_an_id_to_the_database_or_has_a_cte():
    for write in declared(Insert, Delete):
        assert (sql := write_sql(write)).startswith(("INSERT", "DELETE")), sql
        if isinstance(write, Insert):
            assert all(f'"{each.name}"' in sql for each in write.table.columns if each.type is Serial), sql


def test_other_statements_neither_read_the_clock_nor_insert_in_two_phases():
    """An UPDATE may not read the clock. An INSERT ... SELECT that needs ids goes through the coordinator."""
    with_ids = "|".join(name for name, table in metadata.tables.items() if any(c.type is Serial for c in table.c))
    pattern = re.compile(rf"DatabaseTime\(\)|insert\(({with_ids})\)\.from_select")
    sources = (ROOT / "engine/podium_engine").rglob("*.py")
    assert [path.name for path in sources for _ in pattern.finditer(path.read_text())] == ["database.py"]


def test_no_migration_of_namespaces_copies_rows_with_a_stable_function():
    """Citus 14.0 sends such an INSERT ... SELECT to the worker with a syntax error."""
    for statement in statements_of(migrate.statements("postgresql", migrate.HAS_NAMESPACES)):
        assert not re.search(r"(?is)INSERT .*SELECT .*(now\(|timestamp|\|\|)", statement), statement


def test_each_migration_is_made_of_single_statements_that_citus_passes_on():
    for statement in statements_of(migrate.statements("postgresql", None)):
        sql = re.sub(r"(?m)^--.*", "", statement).strip()
        assert _SUPPORTED.match(sql), sql
        assert not re.search(rf";|\$\$|REFERENCES \w+\.|{_COLUMN_THAT_COUNTS}", sql), sql
