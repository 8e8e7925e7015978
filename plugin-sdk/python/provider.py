"""Reads a provider's response.

componentize-py finds the `decoder` resource by these very names: `Decoder`, in `provider`.
"""

from collections.abc import Callable, Iterable

from pooka_provider import failure, status_failure
from pooka_sse import Event, Parser
from wit_world.exports import provider as wit

# Enough for any provider's explanation, and not for a proxy's whole error page.
_MAX_ERROR_BYTES = 4096


class Decoder(wit.Decoder):
    """Hands each event of a stream to `read_event`, and the body of an error to `read_error`.

    For a response that is not an event stream, subclass it and override `feed` and `finish`.
    """

    def __init__(
        self,
        read_event: Callable[[Event], Iterable[wit.Delta]],
        read_error: Callable[[int, str], wit.Delta] = status_failure,
    ) -> None:
        self._read_event = read_event
        self._read_error = read_error
        self._parser = Parser()
        self._error_status: int | None = None
        self._error_body = b""

    def start(self, status: int, headers: list[tuple[str, str]]) -> None:
        self._error_status = None if 200 <= status < 300 else status

    def feed(self, bytes: bytes) -> list[wit.Delta]:
        if self._error_status is None:
            return self._deltas(lambda: self._parser.feed(bytes))
        self._error_body = (self._error_body + bytes)[:_MAX_ERROR_BYTES]
        return []

    def finish(self) -> list[wit.Delta]:
        if self._error_status is None:
            return self._deltas(self._parser.finish)
        return [self._read_error(self._error_status, self._error_body.decode(errors="replace"))]

    def _deltas(self, events: Callable[[], list[Event]]) -> list[wit.Delta]:
        deltas: list[wit.Delta] = []
        try:
            for event in events():
                deltas.extend(self._read_event(event))
        except Exception as error:  # noqa: BLE001 - one that escaped would trap, with no reason given
            deltas.append(failure("other", f"cannot read the response: {error!r}"))
        return deltas
