"""A connection's tables and columns. Reading them leaves the user's queries and transactions be."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from ..text import count, one_line
from .caution import is_a

_MAX_TABLES = 100
_SQLITE = """select m.name, p.name, p.type
from (select name, type from sqlite_master union all select name, type from sqlite_temp_master) m,
pragma_table_info(m.name) p
where m.type in ('table', 'view') and m.name not like 'sqlite!_%' escape '!'
order by m.name, p.cid"""
_DUCKDB = """select concat_ws('.', nullif(schema_name, 'main'), table_name), column_name, data_type
from duckdb_columns() where not internal order by 1, column_index"""


def describe_database(value: Any) -> str | None:
    """List the tables of a SQLite, DuckDB or SQLAlchemy connection. None for any other value."""
    if is_a(value, "sqlite3", "Connection"):
        return _in_words("A SQLite connection", _sqlite_columns(value))
    if is_a(value, "duckdb", "DuckDBPyConnection"):
        # On a cursor of its own, or a result that the user has not fetched would be lost.
        with closing(value.cursor()) as cursor:
            tables = _in_words("A DuckDB connection", cursor.execute(_DUCKDB).fetchall())
        return f"{tables}\nTemporary tables and registered frames are not listed."
    if is_a(value, "sqlalchemy", "Engine", "Connection"):
        return _in_words(
            f"A SQLAlchemy connection to {value.dialect.name}", _alchemy_columns(value)
        )
    return None


def _sqlite_columns(connection: Any) -> list[Any]:
    """Return a (table, column, type) row for each column of a sqlite3 connection's database."""
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None  # Plain tuples, whatever the user has set on the connection.
        return list(cursor.execute(_SQLITE))


def _alchemy_columns(connectable: Any) -> list[Any]:
    """Return a (table, column, type) row for each column of a SQLAlchemy engine or connection.

    If looking begins a transaction, that is rolled back. One that the user has open is left alone.
    """
    is_engine = is_a(connectable, "sqlalchemy", "Engine")
    pool = connectable.engine.pool
    if is_engine and connectable.dialect.driver == "pysqlite":  # Its connections are sqlite3's.
        # A StaticPool's users share one connection, and handing that back would roll it back.
        if is_a(pool, "sqlalchemy.pool", "StaticPool"):
            return _sqlite_columns(pool.connection.dbapi_connection)
        with closing(connectable.raw_connection()) as raw:
            return _sqlite_columns(raw.dbapi_connection)
    begins_a_transaction = not is_engine and not connectable.in_transaction()
    try:
        inspector = sys.modules["sqlalchemy"].inspect(connectable)
        names = sorted([*inspector.get_table_names(), *inspector.get_view_names()])[:_MAX_TABLES]
        return [
            (table, column["name"], column["type"])
            for table in names
            for column in inspector.get_columns(table)
        ]
    finally:
        if begins_a_transaction:
            connectable.rollback()


def _in_words(title: str, columns: Iterable[Any]) -> str:
    """Turn (table, column, type) rows into a heading and one line for each table."""
    tables = defaultdict(list)
    for table, column, of_type in columns:
        tables[table].append(f"{column} {of_type}".strip())
    lines = [
        one_line(f"{name}({', '.join(its_columns)})", 2000) for name, its_columns in tables.items()
    ]
    return "\n".join([f"{title}, with {count(len(tables), 'table')}", *lines[:_MAX_TABLES]])
