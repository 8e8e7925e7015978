"""An empty database, as the variables that select it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from harness.report import require

NAMES = {"sqlite": "SQLite", "postgres": "PostgreSQL"}


@contextmanager
def empty_database(kind: str) -> Iterator[dict[str, str]]:
    if kind == "sqlite":
        yield {}
        return
    server = os.environ.get("POOKA_TEST_POSTGRES", "")
    require(server, "POOKA_TEST_POSTGRES is not set; run this under tests/with-services")
    name = f"benchmark_{secrets.token_hex(8)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield {
                "DATABASE_URL": f"{server.rpartition('/')[0]}/{name}",
                "POOKA_SECRET_KEY": secrets.token_hex(32),
            }
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
