"""Alembic migrations for Podium's database."""
