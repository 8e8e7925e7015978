"""The programs that Pooka is compared to, each on loopback and told of one model server only."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from harness.load import GATEWAY, Target
from harness.paced_model import MODEL
from harness.places import CACHE
from harness.report import require

PEERS = Path(__file__).parents[1] / "peers"
KEY = "sk-a-key-for-benchmarks-only"

# One worker, which wakes less often than several would: the lowest floor.
NGINX = """
daemon off;
worker_processes 1;
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    keepalive_requests 1000000;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    upstream model {{ server {model}; keepalive 256; keepalive_requests 1000000; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://model;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
        }}
    }}
}}
"""


def installed(name: str) -> Path:
    """The `bin` folder of an environment that holds peers/NAME.txt."""
    wanted, environment = PEERS / f"{name}.txt", CACHE / name
    present = environment / "requirements.txt"
    if not present.exists() or present.read_text() != wanted.read_text():
        print(f"Installing {name} in {environment}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", "-r", wanted], check=True)
        shutil.copy(wanted, present)
    return environment / "bin"


@contextmanager
def nginx(model_url: str) -> Iterator[Target]:
    program = shutil.which("nginx", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if not program:
        sys.exit("nginx is not on PATH or in /usr/sbin; install it, or leave it out with --peers")
    with TemporaryDirectory(prefix="pooka-benchmark-") as folder:
        port, config = _free_port(), Path(folder, "nginx.conf")
        config.write_text(NGINX.format(model=urlsplit(model_url).netloc, port=port))
        command = [program, "-p", folder, "-c", str(config), "-e", "stderr"]
        with _listening(command, {}, folder, port) as pid:
            yield Target("nginx", pid, port, GATEWAY, [KEY])


@contextmanager
def litellm(model_url: str) -> Iterator[Target]:
    """One worker with a master key, and no database, callbacks or access log."""
    program = installed("litellm") / "litellm"
    model = {"model": f"openai/{MODEL}", "api_base": model_url, "api_key": "unchecked"}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "litellm_settings": {"telemetry": False, "disable_hf_tokenizer_download": True},
        "general_settings": {"master_key": KEY, "disable_spend_logs": True},
    }
    logging = {"version": 1, "loggers": {"uvicorn.access": {"level": "ERROR"}}}
    with TemporaryDirectory(prefix="pooka-benchmark-") as folder:
        port = _free_port()
        Path(folder, "config.yaml").write_text(json.dumps(settings))
        Path(folder, "logging.json").write_text(json.dumps(logging))
        command = [str(program), "--host", "127.0.0.1", "--port", str(port)]
        command += ["--config", "config.yaml", "--log_config", "logging.json"]
        environment = {
            "HOME": folder,
            "LITELLM_MODE": "PRODUCTION",
            "LITELLM_LOG": "ERROR",
            # These would otherwise be fetched at start.
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
            "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
            "LITELLM_LOCAL_BLOG_POSTS": "True",
            "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
            "HF_HUB_OFFLINE": "1",
        }
        with _listening(command, environment, folder, port) as pid:
            yield Target("LiteLLM", pid, port, GATEWAY, [KEY])


@dataclass
class LangGraph:
    process: subprocess.Popen[str]

    def run(self, prompt: str, runs: int) -> list[str]:
        """Gives the answers. Each run is in a new thread."""
        return self._order(prompt=prompt, runs=runs)

    def stored_roles(self) -> list[str]:
        """Of the latest run."""
        return self._order()

    def _order(self, **fields: object) -> list[str]:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(fields), file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        require(reply, "the LangGraph agent ended early")
        return list(json.loads(reply))


@contextmanager
def langgraph(model_url: str) -> Iterator[LangGraph]:
    python = installed("langgraph") / "python"
    with (
        TemporaryDirectory(prefix="pooka-benchmark-") as folder,
        subprocess.Popen(
            [python, PEERS / "langgraph_agent.py", model_url, MODEL, f"{folder}/checkpoints.db"],
            # Nothing is inherited, so that no tracing service or proxy is used.
            env={"HOME": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        yield LangGraph(process)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _listening(
    command: Sequence[str], environment: Mapping[str, str], folder: str, port: int
) -> Iterator[int]:
    log = Path(folder, "log")
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=environment, cwd=folder, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 180
        while not _accepts(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield process.pid
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
