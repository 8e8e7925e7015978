"""Server-sent events, as model servers really send them.

Bytes may be split anywhere. Beyond the standard, an `error:` line is an event named `error`, and
an event that the stream ends on is still delivered.
"""

import re
from dataclasses import dataclass

# One image in a reply can take several MiB.
MAX_EVENT_BYTES = 16 << 20

_LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass(frozen=True)
class Event:
    name: str
    data: str


class Parser:
    def __init__(self) -> None:
        self._line = bytearray()
        self._after_carriage_return = False
        self._name = ""
        self._data: list[str] = []
        self._data_bytes = 0

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that these bytes complete."""
        if not chunk:
            return []
        if self._after_carriage_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_carriage_return = chunk.endswith(b"\r")
        *ended, unfinished = _LINE_END.split(chunk)
        events = []
        for piece in ended:
            self._extend(piece)
            events += self._end_line()
        self._extend(unfinished)
        return events

    def finish(self) -> list[Event]:
        """The event that the stream ended on without a blank line, if any. It may be cut short."""
        return self._end_line() + self._end_line()

    def _extend(self, piece: bytes) -> None:
        self._line += piece
        if len(self._line) + self._data_bytes > MAX_EVENT_BYTES:
            raise ValueError(f"a streamed event is larger than {MAX_EVENT_BYTES >> 20} MiB")

    def _end_line(self) -> list[Event]:
        line, self._line = self._line, bytearray()
        if not line:
            events = [Event(self._name, "\n".join(self._data))] if self._data else []
            self._name, self._data, self._data_bytes = "", [], 0
            return events
        field, _, value = line.decode(errors="replace").removeprefix("\ufeff").partition(":")
        value = value.removeprefix(" ")
        if field == "data":
            self._data.append(value)
            self._data_bytes += len(line)
        elif field == "event":
            self._name = value
        elif field == "error":
            return [Event("error", value)]
        return []
