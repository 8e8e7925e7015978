"""A small blocking HTTP client.

The host checks each request against the plugin's grants, follows redirects and adds secrets.
A plugin has no sockets, so `urllib.request` and `requests` cannot work.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from json import dumps, loads
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as wasi

# The most that WASI takes in one blocking write.
_WRITE_BYTES = 4096
_READ_BYTES = 64 * 1024
_URL_PUNCTUATION = "%/?:@!$&'()*+,;="


class HttpError(Exception):
    """No whole response arrived. A status such as 404 is a response."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def header(self, name: str) -> str | None:
        """The first header of this name, in any letter case."""
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)

    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        return loads(self.text())


def request(
    method: str,
    url: str,
    *,
    query: Mapping[str, str | int | float] | None = None,
    headers: Mapping[str, str] | None = None,
    body: bytes = b"",
    json: object = None,
) -> Response:
    """Sends a request and waits for all of the response. `json`, if given, becomes the body."""
    fields = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = dumps(json, ensure_ascii=False).encode()
        fields.setdefault("content-type", "application/json")
    outgoing = _head(method, url, urlencode(query or {}), fields)
    try:
        outgoing_body = outgoing.body()
        with outgoing_handler.handle(outgoing, None) as pending:
            _write(outgoing_body, body)
            return _receive(pending)
    except Err as failure:
        raise HttpError(_explain(failure.value)) from None


def _head(method: str, url: str, query: str, headers: Mapping[str, str]) -> wasi.OutgoingRequest:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise HttpError(f"`{url}` is not an http or https URL")
    query = "&".join(filter(None, [parts.query, query]))
    target = (parts.path or "/") + (f"?{query}" if query else "")
    try:
        fields = wasi.Fields()
        for name, value in headers.items():
            fields.append(name, value.encode())
        outgoing = wasi.OutgoingRequest(fields)
        outgoing.set_method(wasi.Method_Other(method.upper()))
        outgoing.set_scheme(wasi.Scheme_Http() if parts.scheme == "http" else wasi.Scheme_Https())
        outgoing.set_authority(parts.netloc)
        outgoing.set_path_with_query(quote(target, safe=_URL_PUNCTUATION))
    except Err:
        raise HttpError(f"cannot send {method} `{url}`; check the URL and the headers") from None
    return outgoing


def _write(outgoing: wasi.OutgoingBody, body: bytes) -> None:
    # A refused request breaks these too, and the response says why.
    with suppress(Err), outgoing.write() as stream:
        for start in range(0, len(body), _WRITE_BYTES):
            stream.blocking_write_and_flush(body[start : start + _WRITE_BYTES])
    with suppress(Err):
        wasi.OutgoingBody.finish(outgoing, None)


def _receive(pending: wasi.FutureIncomingResponse) -> Response:
    with pending.subscribe() as ready:
        ready.block()
    outcome = pending.get()
    if not isinstance(outcome, Ok):
        raise HttpError("no response arrived")
    if isinstance(outcome.value, Err):
        raise HttpError(_explain(outcome.value.value))
    # WASI traps if a resource is dropped before one that came from it, hence each `with`.
    with outcome.value.value as response:
        with response.headers() as fields:
            headers = [(name, value.decode(errors="replace")) for name, value in fields.entries()]
        with response.consume() as incoming, incoming.stream() as stream:
            return Response(response.status(), headers, _read(stream))


def _read(stream: streams.InputStream) -> bytes:
    body = bytearray()
    try:
        while True:
            body += stream.blocking_read(_READ_BYTES)
    except Err as end:
        if isinstance(end.value, streams.StreamError_LastOperationFailed):
            with end.value.value as cause:
                raise HttpError(f"the response broke off: {cause.to_debug_string()}") from None
    return bytes(body)


def _explain(code: object) -> str:
    if isinstance(code, wasi.ErrorCode_InternalError) and code.value:
        return code.value
    if isinstance(code, wasi.ErrorCode_HttpRequestDenied):
        return "the request was denied"
    return f"the request failed: {type(code).__name__.removeprefix('ErrorCode_')}"
