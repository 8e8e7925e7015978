"""An adapter for a chat server that streams as OpenAI does.

The host sends the request and adds the key; `.pooka/wit/provider.wit` documents each type.
It carries text alone: the model is offered no tools and shown no images.
"""

import json
from collections.abc import Iterator

import pooka_provider as kit
from pooka_manifest import manifest
from pooka_sse import Event
from provider import Decoder
from wit_world import exports
from wit_world.exports import provider as wit

Metadata = manifest("{{name}}", "0.1.0", "An adapter for an OpenAI-style chat server")

# Options that are not for the server, or that it refuses in a request without tools.
UNSENT_OPTIONS = {"adapter", "tool_choice", "parallel_tool_calls"}

SAMPLE_REPLY = """\
data: {"choices":[{"delta":{"content":"你好"}}]}

data: {"choices":[{"delta":{},"finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":1}}

data: [DONE]

"""


class Provider(exports.Provider):
    def describe(self) -> wit.Description:
        return kit.description("https://api.example.com/v1", "EXAMPLE_API_KEY")

    def encode(self, request: wit.Request) -> tuple[wit.HttpRequest, wit.Decoder]:
        if not isinstance(request.task, wit.Task_Chat):
            raise kit.refusal("this adapter serves only chat models")
        options = json.loads(request.options)
        body = {key: value for key, value in options.items() if key not in UNSENT_OPTIONS} | {
            "model": request.model,
            "messages": [encode_message(message) for message in request.task.value.messages],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        return kit.json_request("chat/completions", body), Decoder(read_event)

    def samples(self) -> list[wit.Sample]:
        return [kit.stream_sample("text", "example", "Say hello in Chinese.", SAMPLE_REPLY)]


def encode_message(message: wit.Message) -> dict[str, str]:
    texts = []
    for part in message.parts:
        if isinstance(part.content, wit.Content_Text):
            texts.append(part.content.value)
        elif isinstance(part.content, wit.Content_ToolResult):
            texts.append(part.content.value.text)
    role = "user" if message.role is wit.Role.TOOL else message.role.name.lower()
    return {"role": role, "content": "\n".join(texts)}


def read_event(event: Event) -> Iterator[wit.Delta]:
    if event.data == "[DONE]":
        return
    if event.name == "error" or (chunk := json.loads(event.data)).get("error"):
        yield kit.failure("other", event.data)
        return
    choice = (chunk.get("choices") or [{}])[0]
    if text := (choice.get("delta") or {}).get("content"):
        yield kit.text(text)
    if usage := chunk.get("usage"):
        yield kit.usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)
    if reason := choice.get("finish_reason"):
        yield kit.finish(reason)
