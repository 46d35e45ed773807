"""Reads lines of `[kind, value]`, and answers each with `valid` or with what the vendor's SDK types object to."""

import collections.abc
import functools
import json
import sys
import types
import typing

import pydantic
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

REQUESTS = {
    "ChatCompletions": CompletionCreateParamsStreaming,
    "Responses": ResponseCreateParamsStreaming,
    "Messages": MessageCreateParamsStreaming,
}


@functools.cache
def fields_of(typed_dict):
    return typing_extensions.get_type_hints(typed_dict, include_extras=True)


def flaw(value, expected, path):
    """Where `value` departs from the type, or None. pydantic would pass unknown fields, and check `Iterable`s lazily."""
    origin, args = typing.get_origin(expected), typing.get_args(expected)
    if origin in (typing_extensions.Required, typing_extensions.NotRequired, typing.Annotated):
        return flaw(value, args[0], path)
    if origin in (typing.Union, types.UnionType):
        flaws = [flaw(value, choice, path) for choice in args]
        return max(flaws, key=len) if all(flaws) else None
    if origin in (typing.Literal, typing_extensions.Literal):
        return None if value in args else path
    if origin is dict:
        return None if isinstance(value, dict) else path
    if origin is not None and (issubclass(origin, collections.abc.Iterable) or origin.__name__ == "SequenceNotStr"):
        if not isinstance(value, list):
            return path
        return next(filter(None, (flaw(item, args[0], f"{path}[{n}]") for n, item in enumerate(value))), None)
    if typing_extensions.is_typeddict(expected):
        return object_flaw(value, fields_of(expected), path) if isinstance(value, dict) else path
    return None if isinstance(value, (int, float) if expected is float else origin or expected) else path


def object_flaw(value, fields, path):
    required = {name for name, hint in fields.items() if typing.get_origin(hint) is typing_extensions.Required}
    if odd := (value.keys() - fields.keys()) | (required - value.keys()):
        return f"{path}.{min(odd)}"
    return next(filter(None, (flaw(item, fields[name], f"{path}.{name}") for name, item in value.items())), None)


def verdict(kind, value):
    if kind in REQUESTS:
        found = flaw(value, REQUESTS[kind], "body")
        return f"{found} is wrong" if found else "valid"
    try:
        pydantic.TypeAdapter(ResponseStreamEvent).validate_python(value)
    except pydantic.ValidationError as error:
        return repr(error.errors()[:3])
    return "valid"


for line in sys.stdin.buffer:
    print(verdict(*json.loads(line)), flush=True)
