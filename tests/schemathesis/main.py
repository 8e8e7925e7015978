"""Starts the stand-in and a server, and runs schemathesis on it. `run` calls this in a sandbox."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import resources
import stand_in

HERE = Path(__file__).parent
SETTINGS = f"""
knowledge.embedder = "meaning"
transport.retries = 0
policy.allow_http = []
models.chat = {{ base_url = "{stand_in.URL}", default = true }}
models.meaning = {{ base_url = "{stand_in.URL}", kind = "embedding" }}
"""


def main(binary: str, *options: str) -> int:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("generated requests must have no network to reach; use tests/schemathesis/run")
    stand_in.start()
    data = Path(tempfile.mkdtemp())
    (data / "pooka.toml").write_text(SETTINGS)
    log = Path(tempfile.mkdtemp()) / "log"
    server = subprocess.Popen(
        [binary, "serve", "--data", data, "--listen", resources.ADDRESS],
        env=os.environ | {"POOKA_ADMIN_KEY": resources.KEY, "HF_ENDPOINT": stand_in.URL},
        stderr=log.open("w"),
    )
    try:
        while "listening on" not in log.read_text():
            if server.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        resources.document()
        status = generate(options)
        # Had the key or the model been lost on the way, later requests would have tested nothing.
        resources.run()
    finally:
        server.kill()
        faults = [it for it in log.read_text().splitlines() if " ERROR " in it or "panicked" in it]
        print(*faults, sep="\n", file=sys.stderr)
    return status or len(faults[:1])


def generate(options: tuple[str, ...]) -> int:
    program = Path(sys.executable).with_name("schemathesis")
    command = [str(program), "--config-file", str(HERE / "schemathesis.toml"), "run"]
    command += [f"{resources.URL}/openapi.json", "-H", f"Authorization: Bearer {resources.KEY}"]
    return subprocess.call([*command, *options], env=os.environ | {"PYTHONPATH": str(HERE)})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
