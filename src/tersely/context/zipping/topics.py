"""Ask a model which topics could be loaded on demand, and keep those whose triggers can work."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping

from pydantic import BaseModel

from tersely.context.disk import Workspace
from tersely.context.zipping.globs import is_well_formed, matches_a_file
from tersely.models import Model, load_prompt
from tersely.skills.assisted.audit import join_paragraphs, prompt_section
from tersely.skills.parse.inline import squeezed

_MOST_TOPICS = 12
_MOST_FOLDERS_SHOWN = 150
_MOST_EXTENSIONS_SHOWN = 5  # for each folder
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
    texts: Mapping[str, str], documents: Mapping[str, str], limits: Collection[str], workspace: Workspace, model: Model
) -> Plan:
    """Ask the model what could be loaded on demand, and return the usable part of its plan.

    `texts` and `documents` map the names of instruction files and imported documents to their text. `limits` are
    extra sentences for the prompt.
    """
    parts = [load_prompt("context_plan"), *limits, prompt_section("folders", folder_listing(workspace))]
    parts += [prompt_section("source", f"File: {name}\n\n{text}") for name, text in texts.items()]
    parts += [prompt_section("document", f"File: {name}\n\n{_outline(text)}") for name, text in documents.items()]
    plan = model.ask(join_paragraphs(parts), Plan)
    topics = _usable_topics(plan.places, workspace)
    document_uses = _usable_document_uses(plan.documents, documents)
    return Plan(places=topics, documents=document_uses)


def _usable_topics(topics: list[Topic], workspace: Workspace) -> list[Topic]:
    """Clean up the model's topics, and return those that can work, one for each name."""
    by_name = {}
    for topic in topics[:_MOST_TOPICS]:
        topic.description = as_plain_line(topic.description)
        if _is_usable(topic, workspace):
            # Dropping a bad glob is safe, because the audit later checks that the others are enough.
            topic.paths = [glob for glob in topic.paths if is_well_formed(glob)]
            by_name[topic.name] = topic
    return list(by_name.values())


def _usable_document_uses(uses: list[DocumentUse], known_documents: Collection[str]) -> list[DocumentUse]:
    """Clean up the model's descriptions of when to read each document, and return at most one for each."""
    by_file = {}
    for use in uses:
        use.description = as_plain_line(use.description)
        if use.file in known_documents and 0 < len(use.description) <= _LONGEST_DESCRIPTION:
            by_file[use.file] = use
    return list(by_file.values())


def as_plain_line(text: str) -> str:
    """Reduce a model's text to one line that is safe in front matter, in a comment and in an instruction file."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return squeezed(_MARKUP.sub("", printable))


def folder_listing(workspace: Workspace) -> str:
    """List the project's shallowest folders for a prompt, one a line, as in `api/ *.py *.sql`."""
    shallowest = list(workspace.tree.names)[:_MOST_FOLDERS_SHOWN]  # the tree is in breadth-first order
    lines = []
    for folder in sorted(shallowest):
        extensions = _common_extensions(workspace.tree.names[folder])
        lines.append(" ".join([folder or "./", *extensions]))
    return "\n".join(lines)


def _common_extensions(names: list[str]) -> list[str]:
    """Return globs for the commonest extensions among these file names, such as `*.test.ts`."""
    with_extension = [name for name in names if "." in name.removeprefix(".")]
    extensions = [name.partition(".")[2] for name in with_extension]
    counts = Counter(sorted(extensions))  # sorted, so that ties don't depend on the order on disk
    return [f"*.{extension}" for extension, _ in counts.most_common(_MOST_EXTENSIONS_SHOWN)]


def _outline(text: str) -> str:
    """Shorten a long document for a prompt: keep its start, and only the headings of the rest."""
    if len(text) <= _DOCUMENT_SHOWN:
        return text
    headings = [line for line in text[_DOCUMENT_SHOWN:].split("\n") if line.startswith("#")]
    return "\n".join([text[:_DOCUMENT_SHOWN], "[cut; the later headings follow]", *headings])


def _is_usable(topic: Topic, workspace: Workspace) -> bool:
    """Return whether the topic has a valid name, and a description or a glob that could get it loaded."""
    is_well_named = bool(_NAME.fullmatch(topic.name)) and len(topic.name) <= _LONGEST_NAME
    if not is_well_named or len(topic.description) > _LONGEST_DESCRIPTION:
        return False
    if not topic.paths:
        return bool(topic.description)
    return any(is_well_formed(glob) and matches_a_file(glob, workspace) for glob in topic.paths)
