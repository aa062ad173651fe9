"""A prompt and a schema in, validated data out, from whichever model the user names."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path

from tersely.models.agents import AGENTS, Agent
from tersely.models.cache import Cache
from tersely.models.command import Command, split_words
from tersely.models.endpoint import Endpoint
from tersely.models.folder import Folder
from tersely.models.model import Model, Usage
from tersely.models.transport import Reply, Request, Transport
from tersely.support.errors import ModelError
from tersely.support.secrets import mask
from tersely.support.settings import Settings

__all__ = ["Model", "Reply", "Request", "Transport", "Usage", "ask_folder", "load_prompt", "open_model"]

SPEC_FORMS = "claude, codex, gemini, openai:NAME, openai:NAME@URL, command:PROGRAM ARGS or ask:DIR"


def open_model(spec: str, *, home: str | os.PathLike[str] | None = None, timeout: float = 600) -> Model:
    """Return the model that `spec` names, such as `claude` or `openai:NAME@URL`. Nothing is contacted yet."""
    kind, _, rest = spec.partition(":")
    kind = kind.strip()
    rest = rest.strip()
    if kind == "ask" and rest:
        return ask_folder(rest)
    transport: Transport
    if kind in AGENTS:
        transport = Agent(kind, rest, timeout)
    elif kind == "openai" and rest:
        transport = Endpoint(rest, timeout)
    elif kind == "command" and rest:
        transport = Command(split_words(rest), timeout)
    else:
        raise ModelError(f"{mask(spec)!r} names no model; write {SPEC_FORMS}")
    return Model(transport, Cache(Path(Settings(home).home)))


def ask_folder(dir: str | os.PathLike[str]) -> Model:
    """Return a model that writes each request as a file in `dir`, for a person or an agent to answer there."""
    return Model(Folder(Path(dir).expanduser().absolute()), attempts=1)


def load_prompt(name: str) -> str:
    """Return the text of one of the bundled prompts."""
    return (files(__name__) / "prompts" / f"{name}.txt").read_text(encoding="utf-8")
