"""Runs a stand-in for a model provider in a process of its own, clear of the benchmark's GIL."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # So that a short answer leaves in one packet with its headers.
    wbufsize = 1 << 16

    def read_request(self) -> Any:
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def begin_answer(self, media_type: str, length: int) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()


def serve(handler: type[Handler]) -> None:
    """Until standard input closes, which it does however the benchmark ends."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


@contextmanager
def launched(module: str, *arguments: str | Path) -> Iterator[str]:
    """Gives the stand-in's base URL."""
    with subprocess.Popen(
        [sys.executable, "-m", module, *arguments],
        cwd=Path(__file__).parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
