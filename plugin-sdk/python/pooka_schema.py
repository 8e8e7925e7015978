"""Turns type hints into JSON Schema, without `$ref`, which several providers refuse."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

Schema = dict[str, Any]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def arguments_schema(function: Callable[..., object]) -> Schema:
    """A parameter is required unless it has a default. `Annotated[T, "text"]` describes it."""
    hints = get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if name not in hints or not by_name:
            raise TypeError(f"make `{name}` of `{function.__name__}` a named parameter with a type")
    required = [name for name, it in parameters.items() if it.default is it.empty]
    return _object({name: hints[name] for name in parameters}, required)


def _object(hints: Mapping[str, Any], required: Iterable[str]) -> Schema:
    return {
        "type": "object",
        "properties": {name: _schema(hint) for name, hint in hints.items()},
        "required": sorted(required),
        "additionalProperties": False,
    }


def _schema(hint: Any) -> Schema:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        notes = [note for note in arguments[1:] if isinstance(note, str)]
        return _schema(arguments[0]) | ({"description": " ".join(notes)} if notes else {})
    if origin in (Required, NotRequired):
        return _schema(arguments[0])
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(option) for option in arguments]}
    if origin is Literal:
        kinds = {_SCALARS[type(value)] for value in arguments}
        return ({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": list(arguments)}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0]) if arguments else {}}
    if origin is dict:
        values = _schema(arguments[1]) if arguments else {}
        return {"type": "object", "additionalProperties": values}
    if is_typeddict(hint):
        return _object(get_type_hints(hint, include_extras=True), hint.__required_keys__)
    if hint is Any:
        return {}
    if hint in _SCALARS:
        return {"type": _SCALARS[hint]}
    raise TypeError(
        f"a tool's argument cannot be {hint}; "
        "use str, int, float, bool, list, dict, Literal, TypedDict or a union of them"
    )
