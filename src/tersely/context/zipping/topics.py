"""Ask a model which topics could be loaded on demand, and keep those whose triggers can work."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from pydantic import BaseModel

from tersely.context.disk import Place
from tersely.context.zipping.globs import is_well_formed, matches_a_file
from tersely.models import Model, load_prompt
from tersely.skills.assisted.audit import join_paragraphs, prompt_section
from tersely.skills.parse.inline import squeezed

_MOST_TOPICS = 12
_MOST_FOLDERS_SHOWN = 150
_MOST_ENDINGS_SHOWN = 5  # for each folder
_DOCUMENT_SHOWN = 4000  # characters from its start
_LONGEST_NAME = 50  # characters
_LONGEST_DESCRIPTION = 400  # characters
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_MARKUP = re.compile(r"[<>@`]")  # would end a comment or start an import


class Topic(BaseModel):
    name: str
    paths: list[str]
    description: str


class DocumentUse(BaseModel):
    file: str
    description: str


class Plan(BaseModel):
    places: list[Topic]
    documents: list[DocumentUse]


def ask_plan(
    texts: Mapping[str, str], documents: Mapping[str, str], limits: Collection[str], place: Place, model: Model
) -> Plan:
    """The usable part of the model's plan for these files and imported documents. `limits` are sentences for it."""
    parts = [load_prompt("context_plan"), *limits, prompt_section("folders", folder_listing(place))]
    parts += [prompt_section("source", f"File: {name}\n\n{text}") for name, text in texts.items()]
    parts += [prompt_section("document", f"File: {name}\n\n{_outline(text)}") for name, text in documents.items()]
    plan = model.ask(join_paragraphs(parts), Plan)
    topics = {}
    for topic in plan.places[:_MOST_TOPICS]:
        topic.description = as_plain_line(topic.description)
        if _is_usable(topic, place):
            topic.paths = list(filter(is_well_formed, topic.paths))  # the audit judges the trigger that is left
            topics[topic.name] = topic
    uses = {}
    for use in plan.documents:
        use.description = as_plain_line(use.description)
        if use.file in documents and 0 < len(use.description) <= _LONGEST_DESCRIPTION:
            uses[use.file] = use
    return Plan(places=list(topics.values()), documents=list(uses.values()))


def as_plain_line(text: str) -> str:
    """A model's words as one line that is safe in front matter, in a comment and in an instruction file."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return squeezed(_MARKUP.sub("", printable))


def folder_listing(place: Place) -> str:
    """The project's nearest folders, each with the commonest endings of its files."""
    nearest = list(place.tree.names)[:_MOST_FOLDERS_SHOWN]
    return "\n".join(" ".join([folder or "./", *_endings(place.tree.names[folder])]) for folder in sorted(nearest))


def _endings(names: list[str]) -> Iterator[str]:
    """Globs for the commonest endings among these file names, such as `*.test.ts`."""
    with_ending = [name for name in names if "." in name.removeprefix(".")]
    endings = Counter(sorted(name.partition(".")[2] for name in with_ending))
    for ending, _ in endings.most_common(_MOST_ENDINGS_SHOWN):
        yield f"*.{ending}"


def _outline(text: str) -> str:
    """The start of a document, and the headings of the rest."""
    if len(text) <= _DOCUMENT_SHOWN:
        return text
    headings = [line for line in text[_DOCUMENT_SHOWN:].split("\n") if line.startswith("#")]
    return "\n".join([text[:_DOCUMENT_SHOWN], "[cut; the later headings follow]", *headings])


def _is_usable(topic: Topic, place: Place) -> bool:
    """Whether a file can have the topic's name, and its trigger can fire at all."""
    is_well_named = bool(_NAME.fullmatch(topic.name)) and len(topic.name) <= _LONGEST_NAME
    if not is_well_named or len(topic.description) > _LONGEST_DESCRIPTION:
        return False
    if not topic.paths:
        return bool(topic.description)
    return any(is_well_formed(glob) and matches_a_file(glob, place) for glob in topic.paths)
