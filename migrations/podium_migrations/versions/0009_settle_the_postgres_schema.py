"""Mark the tables as being in the Postgres schema where they belong.

The move itself depends on the URL and on what the database holds, so `store/postgres_schema.py` writes it. It runs
before the first migration of the same transaction.
"""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
