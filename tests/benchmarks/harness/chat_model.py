"""A stand-in chat model. It answers with when the prompt arrived and how many messages it had."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from harness.stand_in import Handler, launched, serve

# A message that is answered with a token at every tick instead.
PACED = "Answer slowly."
PACE_SECONDS = 0.02
PACED_TOKENS = 100

BACKGROUND_ANSWERS = {
    "Write a title": "A long talk",
    "Write a summary": "The user asked about the plan for each day, and was answered. " * 10,
    "Keep a memory": "[]",
}


def event(delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


class ChatModel(Handler):
    def do_POST(self) -> None:
        messages = self.read_request()["messages"]
        # This clock is the same in every process.
        tokens = [json.dumps({"arrived": time.monotonic(), "messages": len(messages)})]
        if PACED in messages[-1]["content"]:
            tokens = ["word "] * PACED_TOKENS
        for start, answer in BACKGROUND_ANSWERS.items():
            if messages[0]["content"].startswith(start):
                tokens = [answer]
        events = [event({"content": token}) for token in tokens]
        events[-1] += event({}, "stop") + b"data: [DONE]\n\n"
        self.begin_answer("text/event-stream", sum(map(len, events)))
        for paced in events[:-1]:
            self.wfile.write(paced)
            self.wfile.flush()
            time.sleep(PACE_SECONDS)
        self.wfile.write(events[-1])


@contextmanager
def chat_model() -> Iterator[str]:
    """Gives its table for pooka.toml."""
    with launched(__name__) as url:
        yield f'[models.chat]\nbase_url = "{url}"\ndefault = true\n'


if __name__ == "__main__":
    serve(ChatModel)
