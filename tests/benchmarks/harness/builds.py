"""Distinct plugins and new builds, made by changing the bytes of a server's bundled ones."""

import secrets
from typing import Any

from harness.client import Client
from harness.report import require
from harness.server import Server


def bundled(server: Server, name: str) -> bytes:
    digest = server.client.get(f"/v1/plugins/{name}")["digest"]
    [blob] = (server.folder / "data/state/blobs").rglob(digest)
    return blob.read_bytes()


def rebuilt(binary: bytes) -> bytes:
    """The same code with a new digest, by way of a custom section."""
    section = b"\x05build" + secrets.token_bytes(16)
    return binary + bytes([0, len(section)]) + section


def install(client: Client, binary: bytes, query: str = "") -> Any:
    return client.send("POST", f"/v1/plugins{query}", binary, "application/wasm")


class Calculators:
    """Copies of `calculator` under other names. Each says its build when given no expression."""

    def __init__(self, server: Server) -> None:
        self.original = bundled(server, "calculator")

    @staticmethod
    def name(number: int) -> str:
        return f"c{number:06}tor"

    def copy(self, number: int, build: int = 0) -> bytes:
        binary = _replaced(self.original, "calculator", self.name(number))
        # The compiler may have put the name into the code that compares it, too.
        binary = binary.replace(_constant("calculator"), _constant(self.name(number)))
        return rebuilt(_replaced(binary, "is empty; give", f"build {build:08}"))

    def check_serving(self, client: Client, number: int, build: int = 0) -> None:
        said = client.post(f"/v1/tools/{self.name(number)}/call", expression="")["content"]
        require(f"build {build:08}" in said, f"build {build} does not serve: {said}")


def _replaced(binary: bytes, old: str, new: str) -> bytes:
    require(old.encode() in binary and len(old) == len(new), f"cannot put {new!r} for {old!r}")
    return binary.replace(old.encode(), new.encode())


def _constant(name: str) -> bytes:
    """Its first eight bytes as the operand of `i64.const`, which takes ten bytes in LEB128."""
    value = int.from_bytes(name.encode()[:8], "little")
    return bytes(value >> shift & 0x7F | 0x80 for shift in range(0, 63, 7)) + b"\0"
