#!/usr/bin/env python3
"""Has a Pooka 0.1.0 binary write data.tar.gz, which every later release must open.

Usage: write_data.py POOKA [PLUGIN.wasm]

Without PLUGIN.wasm, the plugin beside this file is built. Every key here is made up.
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[2]
ADMIN_KEY = "the-admin-key-of-release-0.1.0"
MODEL_KEY = "sk-sealed-by-release-0.1.0"
# Reached through a proxy, so that the folder holds no port.
MODELS_URL = "http://models.invalid/v1"
CONFIG = f"""knowledge.embedder = "letters"

[models.letters]
base_url = "{MODELS_URL}"
kind = "embedding"
"""
DOCUMENTS = {
    "bees.txt": "Bees keep the bees' beeswax.",
    "owls.txt": "Owls hoot from old oaks on cool moors.",
}
SKILL = "---\nname: falconry\ndescription: Helps with birds of prey.\n---\nWear a glove.\n"


def main() -> None:
    plugin = Path(sys.argv[2]) if len(sys.argv) > 2 else build_plugin()
    with tempfile.TemporaryDirectory() as scratch:
        data, cache = Path(scratch, "data"), Path(scratch, "cache")
        data.mkdir()
        (data / "pooka.toml").write_text(CONFIG)
        with serving(Path(sys.argv[1]).resolve(), data, cache) as url:
            uploads = use(Client(url, ADMIN_KEY), plugin.read_bytes(), data)
        drop_bundled(data, uploads)
        for file in filter(Path.is_file, data.rglob("*")):
            for folder in (scratch, REPOSITORY, Path.home()):
                if f"{folder}/".encode() in file.read_bytes():
                    sys.exit(f"{file.relative_to(data)} holds the path {folder}")
        with tarfile.open(HERE / "data.tar.gz", "w:gz") as archive:
            for entry in sorted(data.iterdir()):
                archive.add(entry, entry.name, filter=without_owner)


def build_plugin() -> Path:
    """Builds it without the paths of this machine, which panic messages would hold."""
    target = REPOSITORY / "target" / "released"
    cargo_home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
    folders = [Path.home(), cargo_home, REPOSITORY]
    flags = "\x1f".join(f"--remap-path-prefix={folder}=." for folder in folders)
    command = ["cargo", "build", "--locked", "--profile", "guest", "--target", "wasm32-wasip2"]
    environment = os.environ | {"CARGO_ENCODED_RUSTFLAGS": flags, "CARGO_TARGET_DIR": str(target)}
    subprocess.run(command, cwd=HERE / "plugin", env=environment, check=True)
    return target / "wasm32-wasip2" / "guest" / "fixture_released_0_1_0.wasm"


class Client:
    def __init__(self, url: str, key: str) -> None:
        self.url, self.key = url, key

    def send(self, route: str, body: bytes | None, kind: str = "application/octet-stream") -> Any:
        method, path = route.split()
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": kind}
        request = urllib.request.Request(self.url + path, body, headers, method=method)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(request, timeout=120) as response:
            return json.loads(response.read() or "null")

    def call(self, route: str, **body: Any) -> Any:
        return self.send(route, json.dumps(body).encode(), "application/json")

    def upload(self, route: str, name: str, text: str) -> Any:
        head = f'Content-Disposition: form-data; name="file"; filename="{name}"'
        form = f"--part\r\n{head}\r\n\r\n{text}\r\n--part--\r\n"
        return self.send(route, form.encode(), "multipart/form-data; boundary=part")


def use(admin: Client, plugin: bytes, data: Path) -> list[str]:
    """Puts something in each store, and gives the digests of the plugin and the skill."""
    admin.call(
        "POST /v1/model-configs?scope=server", name="keyed", base_url=MODELS_URL, api_key=MODEL_KEY
    )
    tally = admin.send("POST /v1/plugins?scope=server", plugin, "application/wasm")
    grants = {"key_value": True, "settings": {"mark": "x"}}
    admin.call("PATCH /v1/plugins/tally?scope=server", grants=grants)

    ada = Client(admin.url, admin.call("POST /v1/keys", kind="user", user="ada")["key"])
    revoked = admin.call("POST /v1/keys", kind="user", user="bo")
    admin.call(f"DELETE /v1/keys/{revoked['id']}")
    (data / "keys.json").write_text(json.dumps({"ada": ada.key, "revoked": revoked["key"]}))

    skill = ada.upload("POST /v1/skills", "SKILL.md", SKILL)
    for conversation, message in (("owl", "My owl is called 小福."), ("tally", "Add a mark.")):
        turn = {"conversation_id": conversation, "message": message, "model": "keyed"}
        ada.call("POST /v1/runs", stream=False, **turn)
        ada.call(f"POST /v1/conversations/{conversation}/end")
    ada.call("POST /v1/memory/facts", content="Keeps an owl")
    ada.send("POST /v1/files?name=bytes.bin", bytes(range(256)))
    ada.send("PUT /v1/workspace/files/notes/owl.txt", b"Feed at dusk.")
    for name, text in DOCUMENTS.items():
        ada.upload("POST /v1/knowledge/zoo/documents?wait=true", name, text)
    # Titles and recall are made in the background.
    time.sleep(3)
    return [tally["digest"], skill["digest"]]


class Models(BaseHTTPRequestHandler):
    """A chat model, and an embedder whose vectors count three letters."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps(embed(request["input"]) if "input" in request else chat(request))
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


def embed(texts: list[str]) -> dict[str, Any]:
    vectors = [[text.count(letter) + 0.1 for letter in "aeo"] for text in texts]
    return {"data": [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]}


def chat(request: dict[str, Any]) -> dict[str, Any]:
    system, last = str(request["messages"][0]["content"]), request["messages"][-1]
    message: dict[str, Any] = {"content": "Noted."}
    if system.startswith("Keep a memory"):
        message = {"content": "[]"}
    elif system.startswith("Write a title"):
        message = {"content": "Earlier talk"}
    elif last["role"] == "user" and "Add a mark." in str(last["content"]):
        call = {"id": "call_1", "function": {"name": "add_mark", "arguments": "{}"}}
        message = {"tool_calls": [call]}
    usage = {"prompt_tokens": 10, "completion_tokens": 5}
    return {"choices": [{"message": message}], "usage": usage}


@contextmanager
def serving(binary: Path, data: Path, cache: Path) -> Iterator[str]:
    """Gives the server's URL, and afterwards stops it cleanly."""
    models = ThreadingHTTPServer(("127.0.0.1", 0), Models)
    threading.Thread(target=models.serve_forever, daemon=True).start()
    environment = {
        "HTTP_PROXY": f"http://127.0.0.1:{models.server_port}",
        "POOKA_ADMIN_KEY": ADMIN_KEY,
        "POOKA_CACHE": str(cache),
        "POOKA_DATA": str(data),
    }
    command = [str(binary), "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or []:
                sys.stderr.write(line)
                if listening := re.search(r"listening on (\S+)", line):
                    yield listening[1]
                    return
            sys.exit("the server did not start")
        finally:
            server.terminate()
            sys.stderr.write(server.communicate()[1])


def drop_bundled(data: Path, kept: list[str]) -> None:
    """The bundled plugins are megabytes of the binary, and each release installs its own."""
    with closing(sqlite3.connect(data / "state" / "pooka.db", isolation_level=None)) as database:
        database.execute("DELETE FROM build_blobs WHERE build NOT IN (?, ?)", kept)
        for table in ("installs", "pack_versions", "builds"):
            database.execute(f"DELETE FROM {table} WHERE digest NOT IN (?, ?)", kept)
        database.execute("DELETE FROM packs WHERE name NOT IN (SELECT name FROM pack_versions)")
        database.execute("VACUUM")
        blobs = {blob for (blob,) in database.execute("SELECT blob FROM build_blobs")}
    for blob in list(data.glob("state/blobs/sha256/*/*")):
        if blob.name not in blobs:
            blob.unlink()
            if not any(blob.parent.iterdir()):
                blob.parent.rmdir()


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


if __name__ == "__main__":
    main()
