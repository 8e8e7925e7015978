"""Counts the SQL statements and Redis commands that one run costs a cluster's node.

It needs the stores of tests/with-services. What the node sends while idle is taken off.
"""

import os
import secrets
import socket
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit

import psycopg

from harness.chat_model import chat_model
from harness.database import empty_database
from harness.report import Report, require
from harness.server import NO_EMBEDDER, serving

RUNS = 100
IDLE_SECONDS = 5
# The model calls for these are jobs of their own.
SETTINGS = NO_EMBEDDER + "[memory]\ntitles = false\nsummaries = false\n"
# PostgreSQL's messages that run a statement: a simple query, and the end of an extended one.
RUNS_A_STATEMENT = b"QE"


class CountingProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.port, self.statements = port, 0
        Thread(target=self.serve_forever, daemon=True).start()


class Relay(BaseRequestHandler):
    server: CountingProxy

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.port)) as database:
            for end in (database, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Thread(target=self.answer, args=[database], daemon=True).start()
            # The first message has no type.
            client, type_bytes = self.request.makefile("rb"), 0
            with suppress(OSError):
                while head := client.read(type_bytes + 4):
                    [length] = struct.unpack("!I", head[-4:])
                    self.server.statements += bool(type_bytes) and head[0] in RUNS_A_STATEMENT
                    database.sendall(head + client.read(length - 4))
                    type_bytes = 1

    def answer(self, database: socket.socket) -> None:
        with suppress(OSError):
            while received := database.recv(1 << 16):
                self.request.sendall(received)


def redis_commands(url: str) -> int:
    """With those that scripts call."""
    with socket.create_connection(("127.0.0.1", urlsplit(url).port or 0)) as redis:
        redis.sendall(b"INFO stats\r\n")
        counts = (line for line in redis.makefile() if line.startswith("total_commands_processed"))
        return int(next(counts).split(":")[1])


def main() -> None:
    report, stores = Report(), [os.environ.get(f"POOKA_TEST_{it}") for it in ("REDIS", "MINIO")]
    require(all(stores), "POOKA_TEST_REDIS is not set; run this under tests/with-services")
    redis, minio = map(str, stores)
    with empty_database("postgres") as variables, chat_model() as model:
        direct = variables["DATABASE_URL"]
        port = urlsplit(direct).port or 0
        proxy = CountingProxy(port)
        variables |= {
            "DATABASE_URL": direct.replace(f":{port}/", f":{proxy.server_address[1]}/")
            + "?sslmode=disable",
            "REDIS_URL": redis,
            "BLOB_URL": f"{minio}/pooka/{secrets.token_hex(8)}",
        }
        with serving(SETTINGS + model, variables) as server, psycopg.connect(direct) as watcher:
            watcher.autocommit = True

            def counts() -> list[float]:
                [[writes]] = watcher.execute("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
                return [time.monotonic(), proxy.statements, int(writes), redis_commands(redis)]

            def during(work: Callable[[], object]) -> list[float]:
                before = counts()
                work()
                return [end - start for start, end in zip(before, counts(), strict=True)]

            def turn(number: int) -> object:
                return server.client.post(
                    "/v1/runs", message="Hello.", conversation_id=f"c{number // 5}", stream=False
                )

            turn(RUNS)
            waited, *idle = during(lambda: time.sleep(IDLE_SECONDS))
            worked, *busy = during(lambda: [turn(number) for number in range(RUNS)])
    names = ["SQL statements", "write transactions", "Redis commands"]
    for name, at_rest, total in zip(names, idle, busy, strict=True):
        each = (total - at_rest / waited * worked) / RUNS
        report.note(f"{name}: {each:.1f} a run, and {at_rest / waited:.1f} a second while idle")


if __name__ == "__main__":
    main()
