"""Runs tool calls on the Extism runtime, for comparison with Pooka's results.

Usage: python extism_reference.py FILE.wasm

Reads {"config": {}, "allowed_hosts": [], "calls": [{"name", "arguments"}]} from
standard input, makes the calls in order on one plugin, and prints a list of
{"content", "is_error"}.
"""

import json
import sys
from pathlib import Path

import extism

# So that a tool that loops ends in an error.
TIMEOUT_MS = 5000


def host_functions():
    """The functions of hyper-mcp that the fixtures import. None does anything."""
    handle = [extism.ValType.I64]

    def ignore(_plugin, _parameters, _results):
        pass

    signatures = {
        "notify_progress": (handle, []),
        "notify_logging_message": (handle, []),
        "notify_tool_list_changed": ([], []),
        "list_roots": ([], handle),
    }
    return [
        extism.host_fn(name=name, signature=signature)(ignore)
        for name, signature in signatures.items()
    ]


def call_tool(plugin, call):
    if plugin.function_exists("describe") and plugin.function_exists("call"):
        export, request = "call", {"params": call}
    else:
        context = {"id": "1", "_meta": {}}
        export, request = "call_tool", {"request": call, "context": context}
    try:
        answer = json.loads(plugin.call(export, json.dumps(request)))
    except extism.Error as error:
        return {"content": str(error), "is_error": True}
    texts = [item["text"] for item in answer["content"] if item["type"] == "text"]
    if not texts and "structuredContent" in answer:
        structured = answer["structuredContent"]
        texts = [json.dumps(structured, separators=(",", ":"), ensure_ascii=False)]
    return {"content": "\n".join(texts), "is_error": bool(answer.get("isError"))}


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    job = json.load(sys.stdin)
    manifest = {
        "wasm": [{"data": Path(sys.argv[1]).read_bytes()}],
        "config": job.get("config", {}),
        "allowed_hosts": job.get("allowed_hosts", []),
        "timeout_ms": TIMEOUT_MS,
    }
    with extism.Plugin(manifest, wasi=True, functions=host_functions()) as plugin:
        print(json.dumps([call_tool(plugin, call) for call in job["calls"]]))


if __name__ == "__main__":
    main()
