"""Short ways to make a provider adapter's values. `wit/provider.wit` documents each type."""

import json
from collections.abc import Sequence
from typing import Literal

from componentize_py_types import Err
from wit_world.exports import provider as wit

_FINISH_REASONS: dict[str, wit.FinishReason] = {
    "stop": wit.FinishReason_Stop(),
    "length": wit.FinishReason_Length(),
    "tool_calls": wit.FinishReason_ToolCalls(),
    "content_filter": wit.FinishReason_Filtered(),
}
_FAILURE_KINDS: dict[str, wit.FailureKind] = {
    "retry": wit.FailureKind_Retry(None),
    "auth": wit.FailureKind_Auth(),
    "quota": wit.FailureKind_Quota(),
    "context-too-long": wit.FailureKind_ContextTooLong(),
    "filtered": wit.FailureKind_Filtered(),
    "other": wit.FailureKind_Other(),
}
FailureKind = Literal["retry", "auth", "quota", "context-too-long", "filtered", "other"]


def description(
    default_base_url: str, key_variable: str, chat_models: Sequence[str] = ()
) -> wit.Description:
    """A provider that takes its key as a bearer token."""
    models = [wit.Model(it, [], it, wit.ModelKind.CHAT, None, None, "{}") for it in chat_models]
    credential = wit.Credential("authorization", "Bearer ")
    batch = wit.BatchLimits(16, None)
    return wit.Description(default_base_url, key_variable, credential, models, batch, "{}")


def json_request(path: str, body: object) -> wit.HttpRequest:
    encoded = json.dumps(body, ensure_ascii=False).encode()
    return wit.HttpRequest(path, [("content-type", "application/json")], encoded, None)


def refusal(message: str) -> Err[wit.Failure]:
    """For `encode` to raise when it cannot serve a request."""
    return Err(wit.Failure(wit.FailureKind_Other(), message))


def stream_sample(name: str, model: str, prompt: str, body: str) -> wit.Sample:
    """One user message, answered with status 200 and an event stream."""
    message = wit.Message(wit.Role.USER, [wit.Part(wit.Content_Text(prompt), None)])
    request = wit.Request("", model, wit.Task_Chat(wit.Chat([message], [])), "{}")
    return wit.Sample(name, request, 200, [("content-type", "text/event-stream")], body.encode())


def text(piece: str) -> wit.Delta:
    return wit.Delta_Text(piece)


def reasoning(piece: str) -> wit.Delta:
    return wit.Delta_Reasoning(piece)


def tool_call(name: str, call_id: str | None = None) -> wit.Delta:
    """Opens the next tool call. Calls are numbered from 0 in the order they open."""
    return wit.Delta_ToolCall(wit.ToolCallStart(call_id, name))


def tool_arguments(call: int, piece: str) -> wit.Delta:
    return wit.Delta_ToolArguments(wit.ToolArguments(call, piece))


def usage(input_tokens: int, output_tokens: int, cached: int = 0, reasoned: int = 0) -> wit.Delta:
    """The totals so far. `cached` is part of the input, and `reasoned` of the output."""
    return wit.Delta_Usage(wit.Usage(input_tokens, output_tokens, cached, reasoned))


def embedding(index: int, vector: Sequence[float]) -> wit.Delta:
    return wit.Delta_Embedding(wit.Embedding(index, [float(value) for value in vector]))


def finish(reason: str) -> wit.Delta:
    """Says that the reply is whole. `reason` is in OpenAI's words, such as `stop` or `length`."""
    return wit.Delta_Finish(_FINISH_REASONS.get(reason, wit.FinishReason_Other(reason)))


def failure(kind: FailureKind, message: str) -> wit.Delta:
    return wit.Delta_Failure(wit.Failure(_FAILURE_KINDS[kind], message))


def status_failure(status: int, body: str) -> wit.Delta:
    """The failure that an HTTP status usually means."""
    kind: FailureKind = "other"
    if status in (401, 403):
        kind = "auth"
    elif status == 402:
        kind = "quota"
    elif status in (408, 429) or status >= 500:
        kind = "retry"
    return failure(kind, f"status {status}: {body}")
