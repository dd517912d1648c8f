"""The column types of the schema, and short ways to declare columns."""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, MetaData, Text, text
from sqlalchemy.dialects.postgresql import UUID
from sqlalchemy.types import TypeEngine

metadata = MetaData()

Id = Text().with_variant(UUID(as_uuid=False), "postgresql")
# Compared byte by byte, so that a range of the index is a prefix whatever the database's locale.
Name = Text().with_variant(Text(collation="C"), "postgresql")
# No name may contain it, so it can stand between names.
SEPARATOR = "\x02"
Serial = BigInteger().with_variant(Integer(), "sqlite")
Number = BigInteger()
Words = Text()
Flag = Boolean()


def key(name: str, kind: TypeEngine[Any]) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=kind is Serial)


def required(kind: TypeEngine[Any], *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: TypeEngine[Any], *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def partial_index(name: str, *columns: str, when_set: str) -> Index:
    condition = text(f"{when_set} IS NOT NULL")
    return Index(name, *columns, postgresql_where=condition, sqlite_where=condition)
