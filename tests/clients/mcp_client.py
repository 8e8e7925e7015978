"""Uses Pooka through the official MCP client, and prints what it saw as one JSON object.

Arguments: [--legacy] (http URL [KEY] | stdio COMMAND ARGS...). With --legacy it speaks the
revision 2025-11-25 instead of the newest that the server knows.
"""

import json
import os
import sys
from contextlib import AsyncExitStack
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

TIMEOUT_SECONDS = 120


def refusal(error: MCPError) -> dict[str, Any]:
    return {"code": error.error.code, "message": error.error.message}


async def call(client: Client, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        result = await client.call_tool(tool, arguments)
    except MCPError as error:
        return refusal(error)
    texts = [block.text for block in result.content if isinstance(block, TextContent)]
    return {"is_error": result.is_error, "text": "\n".join(texts)}


async def get_prompt(client: Client, name: str) -> dict[str, Any]:
    try:
        result = await client.get_prompt(name)
    except MCPError as error:
        return refusal(error)
    blocks = [message.content for message in result.messages]
    return {"text": "\n".join(block.text for block in blocks if isinstance(block, TextContent))}


async def explore(client: Client) -> dict[str, Any]:
    tools = (await client.list_tools()).tools
    names = [tool.name for tool in tools]
    search = None
    if "search_knowledge" in names:
        search = await call(client, "search_knowledge", {"query": "lighthouse"})
    return {
        "protocol": client.protocol_version,
        "server": client.server_info and client.server_info.name,
        "tools": names,
        "read_only": [t.name for t in tools if t.annotations and t.annotations.read_only_hint],
        "prompts": [prompt.name for prompt in (await client.list_prompts()).prompts],
        "calculator": await call(client, "calculator", {"expression": "1234 * 5678"}),
        "bad_arguments": await call(client, "calculator", {"expression": 7}),
        "unknown_tool": await call(client, "no_such_tool", {}),
        "search_knowledge": search,
        "prompt": await get_prompt(client, "commit-message-writer"),
    }


async def main(arguments: list[str]) -> None:
    legacy = arguments[:1] == ["--legacy"]
    async with AsyncExitStack() as stack:
        match arguments[legacy:]:
            case ["http", url, *key]:
                headers = {"Authorization": f"Bearer {key[0]}"} if key else {}
                http = httpx2.AsyncClient(headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False)
                await stack.enter_async_context(http)
                transport = streamable_http_client(url, http_client=http)
            case ["stdio", command, *args]:
                program = StdioServerParameters(command=command, args=args, env=dict(os.environ))
                transport = stdio_client(program)
            case _:
                sys.exit(__doc__)
        mode = "legacy" if legacy else "auto"
        client = Client(transport, mode=mode, read_timeout_seconds=TIMEOUT_SECONDS)
        print(json.dumps(await explore(await stack.enter_async_context(client))))


if __name__ == "__main__":
    anyio.run(main, sys.argv[1:])
