"""Find the JSON answer in a reply and check it against the schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

T = TypeVar("T", bound=BaseModel)

_SHOWN_FAULTS = 5
_OBJECT_START = re.compile(r'\{\s*+"')
_EMPTY_OBJECT = re.compile(r"(?:```\w*+)?\s*+\{\s*+\}\s*+(?:```)?")  # {}, perhaps in a code fence
_REASONING_END = re.compile(r"</think>(?=\s*\n|\s*\{\s*\")")  # before a line break or an object, so not merely quoted


def parse_answer(reply: str, schema: type[T]) -> T:
    """Return the answer in a reply.

    Raises ValueError, saying what is wrong in words that the model or the user can act on.
    """
    fields = {field.alias or name for name, field in schema.model_fields.items()}
    answer = _single_answer_object(_after_reasoning(reply), fields)
    try:
        return schema.model_validate_json(json.dumps(answer))
    except ValidationError as error:
        raise ValueError(f"the answer does not fit the schema ({_describe_errors(error)})") from None


def _single_answer_object(reply: str, fields: set[str]) -> dict[str, Any]:
    """Return the one JSON object in the reply that has any of the `fields`. Raises ValueError for none or several.

    This is strict because a schema whose fields all have defaults fits any object, and an empty answer often means
    "nothing was lost". So `{}` counts only if it is the whole reply.
    """
    if _EMPTY_OBJECT.fullmatch(reply.strip()):
        return {}
    found = [data for data in _json_objects(reply) if fields & data.keys()]
    if not found:
        raise ValueError(f"the answer holds no JSON object with the fields {', '.join(sorted(fields))}")
    if any(data != found[0] for data in found):
        raise ValueError("the answer holds several different JSON objects; give one")
    return found[0]


def _describe_errors(error: ValidationError) -> str:
    """Return the first few faults, each after the path of its field."""
    faults = []
    for fault in error.errors()[:_SHOWN_FAULTS]:
        path = ".".join(map(str, fault["loc"])) or "answer"
        faults.append(f"{path}: {fault['msg']}")
    return "; ".join(faults)


def _after_reasoning(reply: str) -> str:
    """Return the reply without the model's `<think>...</think>` reasoning at its start."""
    if reply.lstrip().startswith("<think>"):
        return reply.partition("</think>")[2]
    # Some chat templates put `<think>` into the prompt, so that the reply has only the closing tag.
    return _REASONING_END.split(reply, maxsplit=1)[-1]


def _json_objects(reply: str) -> Iterator[dict[str, Any]]:
    """Yield the outermost JSON objects, whatever stands between them. Raises ValueError at one that is broken."""
    decoder = json.JSONDecoder(strict=False)
    position = 0
    while opening := _OBJECT_START.search(reply, position):
        try:
            data, position = decoder.raw_decode(reply, opening.start())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the answer is not valid JSON ({error})") from None
        yield data
