"""An MCP server on the official SDK, for Pooka to use. Arguments: TRANSPORT [PORT].

TRANSPORT is stdio, http, http-2025 (which knows only the revisions with sessions) or sse. All but
stdio listen on 127.0.0.1 and print their URL as the first line.
"""

import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

STATELESS = "2026-07-28"
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)
server = MCPServer("peer", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def append(path: str, text: str) -> str:
    """Appends a line to a file."""
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")
    return "appended"


@server.tool()
def append_then_die(path: str) -> str:
    """Appends a line to a file, then exits without answering."""
    append(path, "ran")
    os._exit(1)


@server.tool()
async def sleep(seconds: float, context: Context, path: str = os.devnull) -> str:
    """Waits. If given a file, notes there when it starts and when it is cancelled."""
    try:
        append(path, "started")
        await context.report_progress(1, 4, "dozing")
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        append(path, "cancelled")
        raise
    return "awake"


@server.tool()
def fail() -> str:
    """Always fails."""
    raise ToolError("the lamp is out")


@server.tool()
def picture() -> Image:
    """Returns one red pixel."""
    return Image(data=PIXEL, format="png")


@server.tool()
def whoami(context: Context) -> str:
    """Returns the Authorization header, or else the variable TOKEN."""
    return (context.headers or {}).get("authorization") or os.environ.get("TOKEN", "nobody")


def extra() -> str:
    """Exists only after a call to grow."""
    return "grown"


@server.tool()
async def grow(context: Context) -> str:
    """Adds the tool extra."""
    server.add_tool(extra)
    if context.protocol_version == STATELESS:
        await context.notify_tools_changed()
    else:
        await context.session.send_tool_list_changed()
    return "added"


@server.tool(name="notes.search")
def search_notes(query: str = "") -> str:
    """Has a dot in its name."""
    return f"no notes about {query}"


def without_stateless(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        stateless = (b"mcp-protocol-version", STATELESS.encode()) in scope.get("headers", [])
        refusal = PlainTextResponse("Missing session ID", status_code=400)
        await (refusal if stateless else app)(scope, receive, send)

    return guarded


def listen(app: ASGIApp, path: str, port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", flush=True)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def main(transport: str = "", port: str = "0") -> None:
    match transport:
        case "stdio":
            server.run()
        case "http":
            listen(server.streamable_http_app(), "/mcp", int(port))
        case "http-2025":
            listen(without_stateless(server.streamable_http_app()), "/mcp", int(port))
        case "sse":
            listen(server.sse_app(), "/sse", int(port))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
