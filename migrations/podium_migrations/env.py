"""Alembic's entry point. It only writes SQL, so a migration cannot read from the database."""

from alembic import context

context.configure(
    dialect_name=context.config.attributes["dialect"],
    dialect_opts={"paramstyle": "named"},
    version_table=context.config.attributes["version_table"],
    literal_binds=True,
    transactional_ddl=False,
)
context.run_migrations()
