"""The real Model over a transport that answers from a script."""

import json

from pydantic import BaseModel

from tersely.models import Model, Reply
from tersely.support.errors import ModelError


class ScriptedModel(Model):
    """`ScriptedModel([first, second])` or `ScriptedModel(lambda prompt: answer)`.

    An answer is a dict, a pydantic object, the raw text of a reply, or an exception to raise. After an invalid answer
    the model asks once more, which takes the next one; past the end of the list it raises ModelError.
    `prompts` holds what was sent, secrets masked, and `schemas` the title of each request's schema.
    """

    def __init__(self, answers, cache=None):
        script = _Script(answers)
        self.prompts, self.schemas = script.prompts, script.schemas
        super().__init__(script, cache)


class _Script:
    name = "scripted"

    def __init__(self, answers):
        self.answers = answers if callable(answers) else list(answers)
        self.prompts, self.schemas = [], []

    def send(self, request):
        self.prompts.append(request.prompt)
        self.schemas.append(request.schema["title"])
        if not self.answers:
            raise ModelError("the script has no more answers")
        answer = self.answers(request.prompt) if callable(self.answers) else self.answers.pop(0)
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, BaseModel):
            answer = answer.model_dump_json(by_alias=True)
        text = answer if isinstance(answer, str) else json.dumps(answer)
        return Reply(text, tokens=(len(request.text) // 4, len(text) // 4))  # spares tests the tokenizer's load time
