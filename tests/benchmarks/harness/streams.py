"""Keeps paced streams open, and times their tokens as a client sees them."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from threading import Event

from harness.chat_model import PACED
from harness.client import Client
from harness.report import require

STREAMS = 4


@dataclass
class Waits:
    first_tokens: list[float] = field(default_factory=list)
    gaps: list[float] = field(default_factory=list)


def _stream_once(client: Client, waits: Waits) -> None:
    request = json.dumps({"message": PACED, "user_id": "listener"}).encode()
    started, arrivals, last_event = time.monotonic(), [], b""
    for line in client.open("POST", "/v1/runs", request, "application/json"):
        if line.startswith(b"event:"):
            last_event = line.removeprefix(b"event:").strip()
            if last_event == b"text":
                arrivals.append(time.monotonic())
    require(last_event == b"run_finished", f"a stream ended with {last_event!r}")
    waits.first_tokens.append(arrivals[0] - started)
    waits.gaps.extend(later - earlier for earlier, later in pairwise(arrivals))


@contextmanager
def open_streams(port: int) -> Iterator[Waits]:
    """The waits are complete once the block has ended."""
    waits, ending = Waits(), Event()

    def listen() -> None:
        with closing(Client(port)) as client:
            _stream_once(client, waits)
            while not ending.is_set():
                _stream_once(client, waits)

    with ThreadPoolExecutor(STREAMS) as pool:
        listeners = [pool.submit(listen) for _ in range(STREAMS)]
        try:
            yield waits
        finally:
            ending.set()
        for listener in listeners:
            listener.result()
