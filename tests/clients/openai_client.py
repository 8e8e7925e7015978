"""Uses Pooka through the official OpenAI client. Arguments: base URL and key."""

import json
import sys

import openai

base_url, key = sys.argv[1:]
client = openai.OpenAI(base_url=base_url, api_key=key, max_retries=0)
WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
    },
}


def user(text):
    return [{"role": "user", "content": text}]


def chat(text, model="scripted", **options):
    return client.chat.completions.create(model=model, messages=user(text), **options)


def refusal(kind, request):
    try:
        request()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


assert {"scripted", "embedder", "agent:assistant"} <= {model.id for model in client.models.list()}
assert client.models.retrieve("scripted").id == "scripted"

whole = chat("你好")
assert (whole.choices[0].message.content, whole.usage.total_tokens) == ("You said: 你好", 15)

*chunks, last = chat(" a\n", stream=True, stream_options={"include_usage": True})
assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "You said:  a\n"
assert (chunks[-1].choices[0].finish_reason, last.choices, last.usage.total_tokens) == ("stop", [], 15)

with client.chat.completions.stream(model="scripted", messages=user("weather"), tools=[WEATHER]) as stream:
    streamed = stream.get_final_completion()
for completion in [streamed, chat("weather", tools=[WEATHER])]:
    message = completion.choices[0].message
    [call] = message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "北京"})
    result = {"role": "tool", "tool_call_id": call.id, "content": "sunny"}
    answer = client.chat.completions.create(model="scripted", messages=[*user("weather"), message, result])
    assert answer.choices[0].message.content == "You said: sunny"

assert chat("sum", model="agent:assistant").choices[0].message.content == "You said: 6*7 = 42"

for options in [{}, {"encoding_format": "float"}]:
    embedded = client.embeddings.create(model="embedder", input=["a", "bcd"], **options)
    assert [item.embedding for item in embedded.data] == [[1, 0.5], [3, 0.5]]

assert refusal(openai.NotFoundError, lambda: chat("hi", model="nope")).code == "model_not_found"
assert refusal(openai.BadRequestError, lambda: chat("long")).code == "context_length_exceeded"
assert refusal(openai.RateLimitError, lambda: chat("limit", stream=True)).response.headers["retry-after"] == "7"
assert refusal(openai.APIError, lambda: list(chat("cut", stream=True))).code == "stream_cut"
stranger = client.with_options(api_key="pk_wrong")
assert refusal(openai.AuthenticationError, stranger.models.list).code == "invalid_key"
print("ok")
