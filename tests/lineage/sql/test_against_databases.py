"""Where databases differ in what `*` gives, each is asked: every cell holds the name of its own column."""

import sqlite3

import pytest
import sqlalchemy as sa

from tests.support.sql import read

TABLES = {"a": ["x", "k", "j"], "b": ["y", "j", "k"], "c": ["z"], "d": ["w", "k"]}
QUERIES = [
    "SELECT * FROM a LEFT JOIN b USING (j, k)",
    "SELECT * FROM a RIGHT JOIN b USING (k, j)",
    "SELECT * FROM a NATURAL LEFT JOIN b",
    "SELECT * FROM a NATURAL RIGHT JOIN b",
    "SELECT * FROM c, a LEFT JOIN b USING (j)",
    "SELECT * FROM c CROSS JOIN a LEFT JOIN b USING (j)",
    "SELECT * FROM d, a NATURAL LEFT JOIN b",
    "SELECT * FROM a LEFT JOIN b USING (j, k) RIGHT JOIN d USING (k)",
    "SELECT x AS k, k AS again FROM a",
]


def compare(execute, dialect):
    for name, columns in TABLES.items():
        execute(f"CREATE TABLE {name} ({', '.join(f'{column} varchar(9)' for column in columns)})")
        execute(f"INSERT INTO {name} VALUES ({', '.join(repr(f'{name}.{column}') for column in columns)})")
    for sql in QUERIES:
        # No row matches, so the outer join's other side is NULL.
        row = execute(sql).fetchone()
        ours = [sources for _, sources in read(sql, dialect, TABLES).direct]
        assert [cell and [cell] for cell in row] == [
            cell and sources for cell, sources in zip(row, ours, strict=True)
        ], sql


def test_sqlite():
    connection = sqlite3.connect(":memory:")
    compare(connection.execute, "sqlite")
    connection.close()


@pytest.mark.live
@pytest.mark.parametrize(("name", "dialect"), [("postgres", "postgres"), ("mariadb", "mysql")])
def test_a_server(request, name, dialect):
    server = request.getfixturevalue(f"{name}_server")
    with sa.create_engine(server.create_database(), poolclass=sa.NullPool).connect() as db:
        compare(db.exec_driver_sql, dialect)
