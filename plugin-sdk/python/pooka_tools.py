"""Makes tools of plain functions. `plugin.py` must import `Tools` for the host to find them."""

import inspect
import json
import traceback
from collections.abc import Callable
from typing import TypeVar

from componentize_py_types import Err
from pooka_log import log
from pooka_schema import arguments_schema
from wit_world import exports
from wit_world.exports import tools as wit
from wit_world.imports.pooka_plugin_types import Media, MediaSource_Data

Function = TypeVar("Function", bound=Callable[..., object])

_tools: dict[str, tuple[wit.Tool, Callable[..., object]]] = {}


def tool(*, name: str | None = None, read_only: bool = False) -> Callable[[Function], Function]:
    """Offers a function to the model, which sees its docstring and its parameters' types.

    It may return text, `media(...)`, or anything that JSON can hold. The model reads the message
    of an exception, so that should say what to do differently.
    """

    def register(function: Function) -> Function:
        known_as = name or function.__name__
        description = inspect.getdoc(function)
        if not description:
            raise TypeError(f"give `{known_as}` a docstring: the model chooses tools by it")
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"`{known_as}` cannot be async; its host calls just block")
        if known_as in _tools:
            raise TypeError(f"two tools are named `{known_as}`; rename one")
        schema = json.dumps(arguments_schema(function), ensure_ascii=False)
        _tools[known_as] = (wit.Tool(known_as, description, schema, read_only, "{}"), function)
        return function

    return register


def media(media_type: str, data: bytes) -> Media:
    """An image or other file for a tool to return, such as `media("image/png", data)`."""
    return Media(media_type, MediaSource_Data(data))


class Tools(exports.Tools):
    """Every function marked with `@tool()`."""

    def list_tools(self) -> list[wit.Tool]:
        return [described for described, _ in _tools.values()]

    def call_tool(self, name: str, arguments: str) -> list[wit.Content]:
        if name not in _tools:
            raise Err(f"this plugin has no tool named `{name}`")
        _, function = _tools[name]
        try:
            return _contents(function(**json.loads(arguments)))
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            # Formatting a whole traceback imports modules, which a built plugin cannot do.
            frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
            log("error", f"{frame.f_code.co_filename}, line {line}: {message}")
            raise Err(message) from error


def _contents(value: object) -> list[wit.Content]:
    if isinstance(value, str):
        return [wit.Content_Text(value)]
    if isinstance(value, Media):
        return [wit.Content_Media(value)]
    if isinstance(value, list) and any(isinstance(item, Media) for item in value):
        return [content for item in value for content in _contents(item)]
    return [wit.Content_Json(json.dumps(value, ensure_ascii=False, allow_nan=False))]
