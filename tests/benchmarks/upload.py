"""How far a 2 GiB upload and its download raise the server's peak resident memory."""

import argparse
import hashlib
import random
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from harness import usage
from harness.client import Client
from harness.report import Report, require
from harness.server import NO_EMBEDDER, serving

MIB = 1 << 20
FILE_MIB = 2048
# Over the limit, so that holding one part whole would show.
PART_MIB = 128
LIMIT_MIB = 50
NOISE = random.Random(0).randbytes(MIB - 8)


def blocks(numbers: range) -> Iterator[bytes]:
    """One MiB each, and no two alike."""
    return (number.to_bytes(8) + NOISE for number in numbers)


def sha256(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def upload_in_parts(client: Client, numbers: range, checksum: str) -> str:
    parts = [numbers[first : first + PART_MIB] for first in range(0, len(numbers), PART_MIB)]
    upload = client.post(
        "/v1/uploads", name="parts.bin", size=len(numbers) * MIB, parts=len(parts), sha256=checksum
    )
    require(len(upload["missing"]) == len(parts), "the server had these bytes already")
    path = f"/v1/uploads/{upload['id']}"
    for number in reversed(upload["missing"]):
        client.send(
            "PUT", f"{path}/parts/{number}", blocks(parts[number]), "application/octet-stream"
        )
    return str(client.send("POST", f"{path}/merge")["id"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a share of the 2 GiB")
    numbers, report = range(max(round(FILE_MIB * parser.parse_args().scale), 1)), Report()
    checksum = sha256(blocks(numbers))
    with serving(NO_EMBEDDER) as server:
        client = server.client
        client.upload("/v1/files", "warm-up.bin", [b"warm-up"])
        server.wait_for_jobs()
        # One baseline for all, so that memory kept from one step counts in the next.
        idle = usage.resident_mib(server.pid)

        @contextmanager
        def measured(what: str) -> Iterator[None]:
            usage.reset_peak(server.pid)
            started = time.monotonic()
            yield
            speed = len(numbers) / (time.monotonic() - started)
            rise = usage.peak_mib(server.pid) - idle
            report.verdict(
                f"{len(numbers):,} MiB {what}, at {speed:.0f} MiB/s: "
                f"a peak of {rise:.0f} MiB over the idle {idle:.0f} MiB",
                f"under {LIMIT_MIB} MiB",
                rise < LIMIT_MIB,
            )

        with measured("uploaded as a form"):
            file = client.upload("/v1/files", "whole.bin", blocks(numbers))
        require(file["sha256"] == checksum, "the stored file differs")
        client.send("DELETE", f"/v1/files/{file['id']}")
        with measured(f"uploaded in parts of {PART_MIB} MiB and merged"):
            file_id = upload_in_parts(client, numbers, checksum)
        with measured("downloaded"):
            response = client.open("GET", f"/v1/files/{file_id}/content")
            downloaded = sha256(iter(lambda: response.read(MIB), b""))
        require(downloaded == checksum, "the download differs")
    report.finish()


if __name__ == "__main__":
    main()
