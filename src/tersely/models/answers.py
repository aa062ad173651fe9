"""Find the JSON answer in a reply and check it against the schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

T = TypeVar("T", bound=BaseModel)


def parse_answer(reply: str, schema: type[T]) -> T:
    """Raises ValueError, saying what is wrong in words that the model or the user can act on.

    A schema whose fields all have defaults fits any object, and such an answer often means "nothing was lost". So a
    part of a broken object, an object with none of the fields, and one of two different answers never count.
    """
    reply = _after_reasoning(reply)
    fields = {field.alias or name for name, field in schema.model_fields.items()}
    found = [data for data in _objects(reply) if fields & data.keys()]
    if not found and not re.fullmatch(r"(?:```\w*+)?\s*+\{\s*+\}\s*+(?:```)?", reply.strip()):
        raise ValueError(f"the answer holds no JSON object with the fields {', '.join(sorted(fields))}")
    if any(data != found[0] for data in found):
        raise ValueError("the answer holds several different JSON objects; give one")
    try:
        return schema.model_validate_json(json.dumps(found[0] if found else {}))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'answer'}: {fault['msg']}" for fault in error.errors()[:5])
        raise ValueError(f"the answer does not fit the schema ({'; '.join(faults)})") from None


def _after_reasoning(reply: str) -> str:
    """Some chat templates put `<think>` into the prompt. Its end then stands before a line break or the answer."""
    if reply.lstrip().startswith("<think>"):
        return reply.partition("</think>")[2]
    return re.split(r"</think>(?=\s*\n|\s*\{\s*\")", reply, maxsplit=1)[-1]


def _objects(reply: str) -> Iterator[dict[str, Any]]:
    """The outermost JSON objects, whatever stands between them."""
    decoder = json.JSONDecoder(strict=False)
    opening = re.compile(r'\{\s*+"')
    end = 0
    while start := opening.search(reply, end):
        try:
            data, end = decoder.raw_decode(reply, start.start())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the answer is not valid JSON ({error})") from None
        yield data
